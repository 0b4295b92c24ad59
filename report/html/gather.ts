/** Reads from a store all that the page shows. */
import { groupBy } from "../../enrich/group-by.ts";
import { formatCount } from "../../enrich/wording.ts";
import { is } from "../../index-templates/filter.ts";
import manifest from "../../package.json" with { type: "json" };
import { stackRows } from "../../store/post-mortem.ts";
import { countStacks, type StackCount, total } from "../../store/stack-counts.ts";
import { findAll, type Store } from "../../store/store.ts";
import type { Verdict } from "../../store/verdicts.ts";
import { MAX_DETAIL_BYTES, MAX_DETAILED_RUNS, MAX_GRID_ROWS, MAX_RUNS, ONE_OF_MANY, ONLY_RUN } from "./limits.ts";
import type { GridRow, Overview, RunSummary } from "./model.ts";
import { pack } from "./pack.ts";
import { gatherRun } from "./run-detail.ts";
import { summarise } from "./summary.ts";

export interface Gathered {
  overview: Overview;
  /** Packed, by the ID of the element that will hold each. */
  details: Map<string, string>;
}

/** Trends and first sightings take in all the runs, though only the latest get a column. */
async function gatherGrid(store: Store, verdicts: readonly Verdict[], counts: StackCount[]): Promise<GridRow[]> {
  const runs = verdicts.map(({ run }) => run);
  const hidden = Math.max(0, runs.length - MAX_RUNS);
  const byFingerprint = groupBy(counts, ({ fingerprint }) => fingerprint);
  return (await stackRows(store, counts, runs, MAX_GRID_ROWS)).map((row) => {
    const byRun = new Map(byFingerprint.get(row["stack.fingerprint"]!)!.map(({ run, count }) => [run, count]));
    const inRuns = runs.map((run) => byRun.get(run["event.id"]) ?? 0);
    const began = inRuns.findIndex((count) => count > 0) - hidden;
    return { ...row, counts: inRuns.slice(hidden), began: Math.max(-1, began) };
  });
}

/** `verdicts` are oldest first. */
export async function gather(store: Store, verdicts: readonly Verdict[], now: number): Promise<Gathered> {
  const isOnly = verdicts.length === 1;
  const counts = await countStacks(store, is("spark.run.id", ...verdicts.map(({ run }) => run["event.id"])));
  const exceptions = groupBy(
    counts.filter(({ kind }) => kind === "exception"),
    ({ run }) => run,
  );
  const shown: { verdict: Verdict; errors: StackCount[]; summary: RunSummary }[] = [];
  for (const verdict of verdicts.slice(-MAX_RUNS)) {
    const id = verdict.run["event.id"];
    const errors = exceptions.get(id) ?? [];
    const [anyEvent] = await findAll(store, "events", {
      where: is("spark.run.id", id),
      sort: ["@timestamp"],
      limit: 1,
    });
    shown.push({ verdict, errors, summary: summarise(verdict, anyEvent && total(errors), now) });
  }

  const details = new Map<string, string>();
  let bytes = 0;
  const troubledFirst = shown
    .toReversed()
    .sort((a, b) => Number(a.summary.health === "healthy") - Number(b.summary.health === "healthy"));
  for (const { verdict, errors, summary } of troubledFirst.slice(0, MAX_DETAILED_RUNS)) {
    const packed = pack(await gatherRun(store, verdict, errors, isOnly ? ONLY_RUN : ONE_OF_MANY));
    if ((bytes += packed.length) > MAX_DETAIL_BYTES && details.size > 0) break;
    details.set((summary.detail = `run-${details.size}`), packed);
  }

  const fingerprints = new Set(counts.map(({ fingerprint }) => fingerprint)).size;
  const notes = [
    verdicts.length > shown.length && `Shows the latest ${shown.length} of ${formatCount(verdicts.length)} runs.`,
    details.size < shown.length &&
      `${details.size} runs are here in detail, the latest with trouble first. The others have only their verdict.`,
    fingerprints > MAX_GRID_ROWS &&
      `The grid has ${MAX_GRID_ROWS} of ${formatCount(fingerprints)} fingerprints: failures first, then the most widespread.`,
  ].filter((note) => note !== false);
  const grid = isOnly ? [] : await gatherGrid(store, verdicts, counts);
  const runs = shown.map(({ summary }) => summary);
  return { overview: { version: manifest.version, written: now, runs, grid, notes }, details };
}
