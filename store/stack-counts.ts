/** Counts fingerprints by run, in the store. */
import { groupBy } from "../enrich/group-by.ts";
import type { Doc } from "../index-templates/fields.ts";
import { all, type Filter, is } from "../index-templates/filter.ts";
import { BUSY_THREADS, FAILURES } from "../index-templates/queries.ts";
import { findAll, type Group, type Store } from "./store.ts";

export interface StackCount {
  fingerprint: string;
  run: string;
  kind: "exception" | "dump";
  /** Failures, or dumps. */
  count: number;
  first: string;
  last: string;
}

type Copies = Pick<Group, "count" | "first" | "last"> & { role: unknown; tid: unknown };

/**
 * One run's copies of an exception, as distinct failures. Executor and driver both log a task's failure, and the
 * driver's script may then print it again without the task.
 */
export function distinctFailures<T extends Copies>(copies: readonly T[]): T[] {
  const byTask = new Map(copies.filter(({ tid }) => tid !== null).map((copy) => [copy.tid, { ...copy, count: 1 }]));
  const inWorkers = [...byTask.values(), ...copies.filter(({ tid, role }) => tid === null && role !== "driver")];
  return inWorkers.length > 0 ? inWorkers : [...copies];
}

export const total = (items: readonly { count: number }[]): number => items.reduce((sum, { count }) => sum + count, 0);
export const earliest = (items: readonly { first: string }[]): string =>
  items.reduce((a, b) => (b.first < a.first ? b : a)).first;
export const latest = (items: readonly { last: string }[]): string =>
  items.reduce((a, b) => (b.last > a.last ? b : a)).last;

/** Idle threads are left out. */
export async function countStacks(
  store: Store,
  where?: Filter<"events">,
  kind?: StackCount["kind"],
): Promise<StackCount[]> {
  const dumps =
    kind === "exception"
      ? []
      : await store.group("events", ["stack.fingerprint", "spark.run.id"], all(BUSY_THREADS, where));
  const copies =
    kind === "dump"
      ? []
      : await store.group(
          "events",
          ["stack.fingerprint", "spark.run.id", "spark.role", "spark.task.id"],
          all(FAILURES, where),
        );
  const ids = ([fingerprint, run]: Group["key"]): Pick<StackCount, "fingerprint" | "run"> => ({
    fingerprint: String(fingerprint),
    run: String(run),
  });
  return [
    ...[...groupBy(copies, ({ key }) => `${key[0]} ${key[1]}`).values()].map((groups): StackCount => ({
      ...ids(groups[0]!.key),
      kind: "exception",
      count: total(distinctFailures(groups.map((group) => ({ ...group, role: group.key[2], tid: group.key[3] })))),
      first: earliest(groups),
      last: latest(groups),
    })),
    ...dumps.map(({ key, ...group }): StackCount => ({ ...ids(key), kind: "dump", ...group })),
  ];
}

/** The latest event with the fingerprint in that run. An executor's copy is the plainest. */
export async function exampleOf(
  store: Store,
  { fingerprint, run }: Pick<StackCount, "fingerprint" | "run">,
): Promise<Doc<"events">> {
  const where = all<"events">(is("stack.fingerprint", fingerprint), is("spark.run.id", run));
  const [example] = await findAll(store, "events", {
    where,
    sort: ["spark.role", "@timestamp"],
    descending: true,
    limit: 1,
  });
  return example!;
}
