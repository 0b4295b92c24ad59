import { all, is } from "../../index-templates/filter.ts";
import type { StackCount } from "../../store/stack-counts.ts";
import type { Store } from "../../store/store.ts";
import type { Verdict } from "../../store/verdicts.ts";
import { toColumns } from "./columns.ts";
import { gatherDumps } from "./dumps.ts";
import { Excerpts } from "./excerpts.ts";
import { gatherFailures } from "./failures.ts";
import { gatherFindings } from "./findings.ts";
import type { RunLimits } from "./limits.ts";
import type { RunDetail } from "./model.ts";
import { gatherTaskLogs } from "./task-logs.ts";
import { gatherTasks } from "./tasks.ts";

/** `counts` are the run's exceptions. */
export async function gatherRun(
  store: Store,
  verdict: Verdict,
  counts: readonly StackCount[],
  limits: RunLimits,
): Promise<RunDetail> {
  const ofRun = is<"events">("spark.run.id", verdict.run["event.id"]);
  const excerpts = new Excerpts();
  const { tasks, stages, notes: taskNotes } = await gatherTasks(store, verdict, limits.tasks);
  const found = await gatherFindings(store, verdict.incidents, excerpts, limits.findings);
  const failed = await gatherFailures(store, ofRun, { counts, tasks }, excerpts, limits.failures);
  const { samples, dumpTimes, notes: dumpNotes } = await gatherDumps(store, ofRun, excerpts, limits);
  // Last, as they take whatever room is left.
  const { logs, notes: logNotes } = await gatherTaskLogs(store, ofRun, tasks, excerpts, limits);
  const conditions = await store.group(
    "events",
    ["spark.condition"],
    all(ofRun, { field: "spark.condition", exists: true }),
  );
  return {
    findings: found.findings,
    failures: failed.failures,
    conditions: Object.fromEntries(conditions.map(({ key, count }) => [key[0], count])),
    tasks: toColumns(tasks.sort((a, b) => a.tid - b.tid)),
    stages,
    logs,
    samples,
    dumpTimes,
    excerpts: excerpts.events.values,
    stacks: excerpts.stacks.values,
    frames: excerpts.frames.values,
    notes: { findings: found.notes, timeline: [...taskNotes, ...logNotes], flame: dumpNotes, failures: failed.notes },
  };
}
