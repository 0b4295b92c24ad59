/** A run's tasks and stages, for the timeline. */
import { stageKey } from "../../enrich/diagnosis.ts";
import type { TaskState } from "../../enrich/tasks.ts";
import { formatCount } from "../../enrich/wording.ts";
import type { Doc } from "../../index-templates/fields.ts";
import { is } from "../../index-templates/filter.ts";
import type { Store } from "../../store/store.ts";
import type { Verdict } from "../../store/verdicts.ts";
import { Table } from "./excerpts.ts";
import type { Stage, Task } from "./model.ts";

const URGENCY: Record<TaskState, number> = { failed: 3, running: 2, killed: 1, finished: 0 };
const urgencyOf = ({ verdict, state }: Task): number => (verdict ? 4 : URGENCY[state]);

const mostNotable = (tasks: Task[], count: number): Task[] =>
  tasks
    .sort((a, b) => urgencyOf(b) - urgencyOf(a) || (b.duration ?? 0) - (a.duration ?? 0) || a.tid - b.tid)
    .slice(0, count);

function taskOf(doc: Doc<"tasks">, incident: Doc<"incidents"> | undefined, logsEnd: number): Task {
  const state = doc.state as TaskState;
  const start = doc["event.start"] === undefined ? undefined : Date.parse(doc["event.start"]);
  const soFar = state === "running" && start !== undefined && logsEnd >= start ? logsEnd - start : undefined;
  return {
    tid: doc["spark.task.id"]!,
    state,
    executor: doc["spark.executor.id"],
    stage: undefined,
    index: doc["spark.task.index"],
    attempt: doc["spark.task.attempt"],
    start,
    duration: incident?.duration_ms ?? doc.duration_ms ?? soFar,
    reason: doc.reason,
    verdict: incident?.verdict,
  };
}

function joinStage(stages: Table<Stage>, doc: Doc<"tasks">, { state, start, duration = 0 }: Task): number | undefined {
  const id = doc["spark.stage.id"];
  if (id === undefined) return undefined;
  const at = stages.add(stageKey(doc), () => ({ id, attempt: doc["spark.stage.attempt"], tasks: 0, failed: 0 }));
  const stage = stages.values[at]!;
  stage.job ??= doc["spark.job.id"];
  stage.tasks++;
  if (state === "failed") stage.failed++;
  if (start !== undefined) {
    stage.start = Math.min(stage.start ?? Infinity, start);
    stage.end = Math.max(stage.end ?? 0, start + duration);
  }
  return at;
}

/** The tasks come most notable first. Stages count all their tasks, kept or not. */
export async function gatherTasks(
  store: Store,
  { run, incidents }: Verdict,
  limit: number,
): Promise<{ tasks: Task[]; stages: Stage[]; notes: string[] }> {
  const incidentOf = new Map(incidents.map((incident) => [incident["event.id"], incident]));
  const logsEnd = Date.parse(run["event.end"] ?? "");
  const stages = new Table<Stage>();
  let tasks: Task[] = [];
  let total = 0;
  const where = is<"tasks">("spark.run.id", run["event.id"]);
  for await (const page of store.find("tasks", { where, sort: ["spark.task.id"] })) {
    for (const { doc } of page) {
      const task = taskOf(doc, incidentOf.get(doc["event.id"]), logsEnd);
      task.stage = joinStage(stages, doc, task);
      tasks.push(task);
    }
    total += page.length;
    if (tasks.length >= 2 * limit) tasks = mostNotable(tasks, limit);
  }
  const notes =
    total > limit
      ? [`Shows ${formatCount(limit)} of ${formatCount(total)} tasks: those that did not end well, then the longest.`]
      : [];
  return { tasks: mostNotable(tasks, limit), stages: stages.values, notes };
}
