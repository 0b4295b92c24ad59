// The real pipeline in this process, for tests that run it many times.
import { mkdirSync, utimesSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { Traces } from "../../enrich/traces.ts";
import { Heads } from "../../ingest/heads.ts";
import { findStreams, readOnce } from "../../ingest/read-once.ts";
import { ReadTally } from "../../ingest/reading.ts";
import { Redactor } from "../../ingest/redact.ts";
import { Diagnoser } from "../../store/diagnoser.ts";
import { Indexer } from "../../store/indexer.ts";
import { SqliteStore } from "../../store/sqlite.ts";
import { findAll } from "../../store/store.ts";
import { scratch } from "./cli.mjs";

export { treeOf } from "./cli.mjs";

export const memoryStore = () => new SqliteStore(":memory:", true);

export function pipelineOf(
  store,
  { pattern, userCode = [], libraries = [], stuckAfter = 20_000, following = false, ...settings } = {} as Record<
    string,
    never
  >,
) {
  const indexer = new Indexer(
    store,
    { heads: new Heads(pattern), traces: new Traces({ userCode, libraries }), ...settings },
    store.find && new Diagnoser(store, stuckAfter),
  );
  const failures = [];
  const reading = {
    outlet: indexer,
    redactor: new Redactor(),
    tally: new ReadTally(),
    signal: new AbortController().signal,
    following,
    fail: (path, error) => failures.push(`${path}: ${error.message}`),
  };
  return { indexer, reading, failures };
}

export async function ingest(store, paths, settings?) {
  const { indexer, reading, failures } = pipelineOf(store, settings);
  await readOnce(await findStreams([paths].flat(), reading), reading);
  await indexer.finish();
  return { failures, read: reading.tally, stored: indexer.tally };
}

/** All that a user can query, without what differs between two copies of the same logs. */
export async function contents(store) {
  await store.refresh("events", "tasks", "incidents", "runs");
  const all = async (collection, ...sort) =>
    (await findAll(store, collection, { sort })).map(({ "event.ingested": _, "log.file.path": __, ...doc }) => doc);
  return {
    events: await all("events", "spark.session", "event.sequence"),
    tasks: await all("tasks", "spark.run.id", "spark.task.id"),
    incidents: await all("incidents", "spark.task.id"),
    runs: await all("runs", "@timestamp"),
  };
}

/** Writes `{path: content}` into a folder, a new one by default. */
export function writeTree(files, folder = scratch()) {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, path)), { recursive: true });
    writeFileSync(join(folder, path), content);
    // It dates the lines of a stream that has no times.
    utimesSync(join(folder, path), 1_750_000_000, 1_750_000_000);
  }
  return folder;
}

export async function readTree(files, settings?) {
  const store = memoryStore();
  const result = await ingest(store, writeTree(files), settings);
  return { ...(await contents(store)), ...result };
}

export const eventsOf = async (text, settings?) => (await readTree({ "some.log": text }, settings)).events;

/** What has to be the same however a run's logs are wrapped. */
export function findings({ events, incidents, tasks }) {
  const fingerprints = {};
  for (const { "stack.fingerprint": print } of events) if (print) fingerprints[print] = (fingerprints[print] ?? 0) + 1;
  const pick = (doc, ...fields) => fields.map((field) => doc[field]).join(" ");
  return {
    fingerprints,
    verdicts: incidents.map((each) =>
      pick(
        each,
        "verdict",
        "spark.task.id",
        "spark.executor.id",
        "stack.site.function",
        "stack.site.line",
        "stack.wait",
        "stack.fingerprint",
      ),
    ),
    tasks: tasks.map((each) => pick(each, "spark.task.id", "spark.stage.id", "spark.executor.id", "state")),
  };
}
