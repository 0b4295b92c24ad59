/** Each saved query, once. `search --saved`, both stores and Kibana all take it from here. */
import type { Doc } from "./fields.ts";
import { all, type Filter, is } from "./filter.ts";

type Events = Filter<"events">;

const waits = (wait: string): Events => all(is("stack.kind", "dump"), is("stack.wait", wait));
const condition = (name: string): Events => is("spark.condition", name);
const errors = (runtime: string): Events =>
  all(is("stack.kind", "exception"), is("stack.runtime", runtime), { not: condition("worker-crash") });

export const SAVED_QUERIES = {
  "thread-dump-headers": {
    about: "The header of each Python and JVM dump",
    where: is<"events">("stack.kind", "dump-header"),
  },
  "socket-waits": {
    about: "Threads waiting on a socket, without idle workers or the JVM's housekeeping",
    where: waits("socket"),
  },
  "jvm-waiting-on-python": { about: "JVM task threads waiting for their Python worker", where: waits("python-worker") },
  "lock-waits": { about: "Threads waiting on a lock, a queue or a future", where: waits("lock") },
  "python-errors": { about: "Python tracebacks, alone or inside a JVM exception", where: errors("python") },
  "jvm-errors": { about: "JVM exceptions that carry no Python error", where: errors("jvm") },
  "worker-crashes": { about: "Python workers that died", where: condition("worker-crash") },
  "idle-timeouts": { about: "Spark's warnings that a Python worker has gone silent", where: condition("idle-timeout") },
  "out-of-memory": {
    about: "Memory errors, and containers killed for their memory",
    where: condition("out-of-memory"),
  },
  "lost-executors": { about: "Executors that the driver lost, and their tasks", where: condition("lost-executor") },
  "arrow-fallbacks": { about: "Conversions that fell back from Arrow", where: condition("arrow-fallback") },
  deadlocks: { about: "The JVM's deadlock reports", where: condition("deadlock") },
  "torn-stacks": {
    about: "Stacks that are cut, or mixed with another writer's",
    where: is<"events">("stack.torn", true),
  },
} satisfies Record<string, { about: string; where: Events }>;

export type SavedName = keyof typeof SAVED_QUERIES;

const hasFingerprint: Events = { field: "stack.fingerprint", exists: true };

/** Exceptions that count as failures. At DEBUG, libraries print some that they expect and handle. */
export const FAILURES: Events = all(hasFingerprint, is("stack.kind", "exception"), {
  not: is("log.level", "DEBUG", "TRACE"),
});

/** Whole threads that are doing something. */
export const BUSY_THREADS: Events = all(hasFingerprint, is("stack.kind", "dump"), { not: is("stack.wait", "idle") });

/** The events that name a task, and the stacks that may be its. */
export const ofTask = (tid: number): Events => ({ any: [is("spark.task.id", tid), is("spark.task.candidates", tid)] });

export function dumpsOf(incident: Doc<"incidents">): Events {
  const {
    "spark.run.id": run = "",
    "spark.task.id": tid,
    "stack.fingerprint": print,
    "spark.executor.id": executor,
  } = incident;
  // A worker's dumps have no candidates where its executor logs no tasks.
  const alike =
    print !== undefined &&
    all<"events">(is("stack.fingerprint", print), executor !== undefined && is("spark.executor.id", executor), {
      not: { field: "spark.task.candidates", exists: true },
    });
  return all(is("spark.run.id", run), is("stack.kind", "dump"), {
    any: [...(tid === undefined ? [] : [is<"events">("spark.task.candidates", tid)]), ...(alike ? [alike] : [])],
  });
}
