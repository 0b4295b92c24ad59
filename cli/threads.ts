/** Spreads stored streams over threads. Each writes to the store itself, and the main thread then judges the runs. */
import { setMaxListeners } from "node:events";
import { Worker } from "node:worker_threads";
import type { Found } from "../ingest/discovery.ts";
import { UserError } from "../ingest/errors.ts";
import { type readOnce, sizesOf } from "../ingest/read-once.ts";
import type { Reading, ReadTally } from "../ingest/reading.ts";
import type { EventTally } from "../store/indexer.ts";
import type { Indexing, IndexingOptions } from "./indexing.ts";
import type { SourceOptions } from "./sources.ts";

export interface Share {
  options: IndexingOptions & SourceOptions;
  streams: Found[];
  /** Bytes on disk that all threads have read. */
  progress: BigInt64Array;
}

export type Outcome = { error: string } | { read: ReadTally; events: EventTally; deadLetters: number; runs: string[] };

const PROGRESS_MS = 200;

export const inThreads =
  (count: number, options: Share["options"], indexing: Indexing): typeof readOnce =>
  async (streams, reading) => {
    setMaxListeners(count + 10, reading.signal);
    const progress = new BigInt64Array(new SharedArrayBuffer(8));
    const timer = setInterval(() => {
      reading.tally.progress = Number(Atomics.load(progress, 0));
      reading.onProgress?.();
    }, PROGRESS_MS);
    const threads = divide(streams, count).map(async (share) => {
      const outcome = await runThread({ options, streams: share, progress }, reading);
      if ("error" in outcome) throw new UserError(outcome.error);
      addUp(reading.tally, outcome.read);
      addUp(indexing.indexer.tally, outcome.events);
      indexing.deadLetters.count += outcome.deadLetters;
      for (const run of outcome.runs) indexing.diagnoser?.touch(run);
    });
    await Promise.all(threads).finally(() => clearInterval(timer));
  };

/** The largest stream goes first, each to the share that has least so far. */
function divide(streams: readonly Found[], count: number): Found[][] {
  const sizes = sizesOf(streams);
  const shares = Array.from({ length: Math.min(count, streams.length) }, () => ({ bytes: 0, own: new Set<number>() }));
  for (const index of [...sizes.keys()].sort((a, b) => sizes[b]! - sizes[a]!)) {
    const least = shares.reduce((a, b) => (b.bytes < a.bytes ? b : a));
    least.bytes += sizes[index]!;
    least.own.add(index);
  }
  // In their own order, so that a run's streams are read together.
  return shares.map(({ own }) => streams.filter((_, index) => own.has(index)));
}

function runThread(share: Share, { signal }: Reading): Promise<Outcome> {
  const worker = new Worker(new URL("ingest-thread.js", import.meta.url), { workerData: share });
  const stop = (): void => worker.postMessage("stop");
  if (signal.aborted) stop();
  else signal.addEventListener("abort", stop);
  return new Promise((resolve, reject) => worker.once("message", resolve).once("error", reject));
}

/** Tallies are counts, and sets or maps by path. No two threads have one path. */
function addUp<Tally extends object>(total: Tally, part: Tally): void {
  for (const key in part) {
    const [sum, more] = [total[key], part[key]];
    if (typeof more === "number") (total[key] as number) += more;
    else if (more instanceof Set) for (const path of more) (sum as Set<string>).add(path);
    else if (more instanceof Map) for (const [path, value] of more) (sum as Map<string, unknown>).set(path, value);
  }
}
