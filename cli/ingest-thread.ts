/** One thread of `ingest --threads`. */
import { parentPort, workerData } from "node:worker_threads";
import { UserError } from "../ingest/errors.ts";
import { readOnce } from "../ingest/read-once.ts";
import { Indexing } from "./indexing.ts";
import { Lifetime } from "./lifetime.ts";
import { Sources } from "./sources.ts";
import type { Outcome, Share } from "./threads.ts";

async function ingest({ options, streams, progress }: Share): Promise<Outcome> {
  const lifetime = new Lifetime(options);
  parentPort!.once("message", () => lifetime.stopping.abort()).unref();
  const sources = new Sources(options, lifetime);
  const { indexer, sink, deadLetters, diagnoser } = await Indexing.open(options, lifetime, false);
  // Other threads may have the rest of a run.
  if (diagnoser) diagnoser.deferring = true;
  const { tally } = sources;
  let reported = 0;
  const onProgress = (): void => {
    Atomics.add(progress, 0, BigInt(tally.progress - reported));
    reported = tally.progress;
  };
  await readOnce(streams, { ...sources.readingInto(indexer), onProgress });
  await indexer.finish();
  await sink.close();
  return { read: tally, events: indexer.tally, deadLetters: deadLetters.count, runs: [...(diagnoser?.dirty ?? [])] };
}

parentPort!.postMessage(
  await ingest(workerData as Share).catch((error: unknown): Outcome => {
    if (error instanceof UserError) return { error: error.message };
    throw error;
  }),
);
