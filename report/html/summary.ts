/** A run's health, in a word and in a sentence. */
import { formatDuration, plural, stackName } from "../../enrich/wording.ts";
import type { Doc } from "../../index-templates/fields.ts";
import type { Verdict } from "../../store/verdicts.ts";
import { doubtsOf } from "../verdict-text.ts";
import { worstFirst } from "./findings.ts";
import type { Health, RunSummary } from "./model.ts";

const NO_END = "No log shows the application ending. That is in the driver's log, at INFO.";
const NO_EVENTS =
  "The store no longer has this run's events, so its errors and stacks are unknown. Ingest its logs into a new store.";

function incidentHeadline(worst: Doc<"incidents">, incidents: readonly Doc<"incidents">[]): string {
  const count = incidents.filter(({ verdict }) => verdict === worst.verdict).length;
  const hasTask = worst["spark.task.id"] !== undefined;
  const who = count > 1 ? plural(count, hasTask ? "task" : "thread") : hasTask ? "A task" : "A thread";
  const lasted = `${count > 1 ? "up to " : ""}${formatDuration(worst.duration_ms!)}`;
  if (worst.verdict === "stuck") return `${who} hung for ${lasted}`;
  return hasTask ? `${who} ran suspiciously long, for ${lasted}` : `${who} waited for ${lasted} and may have hung`;
}

function judge({ run, incidents }: Verdict, errors: number, doubts: readonly string[]): [Health, string] {
  const [worst] = worstFirst(incidents);
  const failed = run["tasks.failed"]!;
  const troubles = failed > 0 ? plural(failed, "failed task") : errors > 0 ? plural(errors, "logged error") : "";
  if (worst?.verdict === "stuck") return ["stuck", incidentHeadline(worst, incidents)];
  if (run.outcome === "failed") return ["failed", `The run failed${troubles && `, with ${troubles}`}`];
  if (worst) return ["suspect", incidentHeadline(worst, incidents)];
  if (troubles) return ["errors", `The run ${run.outcome === "succeeded" ? "succeeded, with" : "has"} ${troubles}`];
  if (doubts.length > 0) return ["unknown", "Cannot tell whether this run is healthy"];
  if (run.outcome === "running") return ["running", "Still running, with no hang or failure so far"];
  return ["healthy", "This run is healthy"];
}

/** `errors` is how many exceptions its logs have; undefined if retention has deleted its events. */
export function summarise(verdict: Verdict, errors: number | undefined, now: number): RunSummary {
  const { run, incidents } = verdict;
  const doubts = doubtsOf(verdict, now);
  if (run.outcome === "unknown" && incidents.length === 0 && doubts.length === 0) doubts.push(NO_END);
  if (errors === undefined) doubts.push(NO_EVENTS);
  const [health, headline] = judge(verdict, errors ?? 0, doubts);
  const worst = health === "failed" ? undefined : worstFirst(incidents)[0];
  const where = worst?.["stack.site.function"] && stackName(worst, worst["stack.wait"], "seen");
  return { run, health, headline, where, doubts };
}
