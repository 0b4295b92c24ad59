/** Fingerprints across runs: their totals and trends, and what changed between two runs. */
import { groupBy } from "../enrich/group-by.ts";
import type { Doc, Fields } from "../index-templates/fields.ts";
import { earliest, exampleOf, latest, type StackCount, total } from "./stack-counts.ts";
import type { Store } from "./store.ts";

export type StackDescription = Pick<Fields<"events">, (typeof DESCRIBING)[number]>;

const DESCRIBING = [
  "stack.fingerprint",
  "stack.kind",
  "stack.runtime",
  "stack.wait",
  "stack.site.function",
  "stack.site.file",
  "stack.site.line",
  "stack.through",
  "error.type",
  "error.message",
  "spark.condition",
] as const;

export type Trend = "new" | "gone" | "rising" | "falling" | "steady" | "unknown";

export interface StackRow extends StackDescription {
  count: number;
  runs: number;
  first_seen: string;
  last_seen: string;
  trend: Trend;
  jobs: string[];
}

export interface DiffRow extends StackDescription {
  change: "new" | "gone" | "more" | "fewer";
  before: number;
  after: number;
}

async function describe(store: Store, counts: readonly StackCount[]): Promise<StackDescription> {
  const example = await exampleOf(
    store,
    counts.reduce((a, b) => (b.last > a.last ? b : a)),
  );
  return Object.fromEntries(DESCRIBING.map((field) => [field, example[field]]));
}

const isMuchMore = (count: number, than: number): boolean => count >= 1.5 * than && count - than >= 1;

/** `counts` has one number for each run of the job, oldest first. */
function trendOf(counts: readonly number[]): Trend {
  if (counts.length < 2) return "unknown";
  const half = counts.length >> 1;
  const mean = (some: readonly number[]): number => some.reduce((sum, count) => sum + count, 0) / some.length;
  const [earlier, later] = [mean(counts.slice(0, half)), mean(counts.slice(half))];
  if (later === 0) return "gone";
  if (earlier === 0) return "new";
  return later >= 1.5 * earlier ? "rising" : earlier >= 1.5 * later ? "falling" : "steady";
}

/** `runs` are oldest first. Failures come before dumps, and the widest spread first. */
export async function stackRows(
  store: Store,
  counts: readonly StackCount[],
  runs: readonly Doc<"runs">[],
  limit: number,
): Promise<StackRow[]> {
  const names = new Map(runs.map((run) => [run["event.id"], run["spark.app.name"]]));
  const groups = [...groupBy(counts, ({ fingerprint }) => fingerprint).values()];
  groups.sort(
    (a, b) =>
      Number(a[0]!.kind === "dump") - Number(b[0]!.kind === "dump") ||
      b.length - a.length ||
      total(b) - total(a) ||
      (a[0]!.fingerprint < b[0]!.fingerprint ? -1 : 1),
  );
  const rows: StackRow[] = [];
  for (const group of groups.slice(0, limit)) {
    const jobs = new Set(group.map(({ run }) => names.get(run)));
    const byRun = new Map(group.map(({ run, count }) => [run, count]));
    rows.push({
      ...(await describe(store, group)),
      count: total(group),
      runs: group.length,
      first_seen: earliest(group),
      last_seen: latest(group),
      trend: trendOf([...names].filter(([, name]) => jobs.has(name)).map(([run]) => byRun.get(run) ?? 0)),
      jobs: [...jobs].filter((name) => name !== undefined).sort(),
    });
  }
  return rows;
}

export async function diffRows(
  store: Store,
  counts: readonly StackCount[],
  earlier: string,
  later: string,
): Promise<DiffRow[]> {
  const rows: DiffRow[] = [];
  for (const group of groupBy(counts, ({ fingerprint }) => fingerprint).values()) {
    const [before = 0, after = 0] = [earlier, later].map((id) => group.find(({ run }) => run === id)?.count);
    const change =
      before === 0
        ? "new"
        : after === 0
          ? "gone"
          : isMuchMore(after, before)
            ? "more"
            : isMuchMore(before, after)
              ? "fewer"
              : undefined;
    if (change) rows.push({ ...(await describe(store, group)), change, before, after });
  }
  const order = ["new", "more", "gone", "fewer"];
  return rows.sort(
    (a, b) => order.indexOf(a.change) - order.indexOf(b.change) || b.after + b.before - a.after - a.before,
  );
}
