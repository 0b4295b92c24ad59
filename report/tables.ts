/** The columns of each command's table. */
import { faultName, formatDuration } from "../enrich/wording.ts";
import type { Doc } from "../index-templates/fields.ts";
import type { DiffRow, StackRow } from "../store/post-mortem.ts";
import { colors, type Column, formatTime } from "./terminal.ts";

const duration = ({ duration_ms }: { duration_ms?: number }): string =>
  duration_ms === undefined ? "" : formatDuration(duration_ms);
const dotted = (major: number | undefined, minor: number | undefined): string =>
  major === undefined ? "" : `${major}.${minor ?? "?"}`;

const TONES: Record<string, (text: string) => string> = {
  failed: colors.red,
  new: colors.red,
  rising: colors.red,
  more: colors.red,
  killed: colors.yellow,
  "logs-stopped": colors.yellow,
  running: colors.cyan,
  gone: colors.green,
};

const toned = <Row>(title: string, value: (row: Row) => string | undefined): Column<Row> => ({
  title,
  value,
  color: (row) => TONES[value(row) ?? ""],
});

export const TASK_COLUMNS: Column<Doc<"tasks">>[] = [
  { title: "RUN", value: (task) => task["spark.run.id"] },
  { title: "TID", value: (task) => task["spark.task.id"], right: true },
  { title: "JOB", value: (task) => task["spark.job.id"], right: true },
  { title: "STAGE", value: (task) => dotted(task["spark.stage.id"], task["spark.stage.attempt"]), right: true },
  { title: "TASK", value: (task) => dotted(task["spark.task.index"], task["spark.task.attempt"]), right: true },
  { title: "EXECUTOR", value: (task) => task["spark.executor.id"], right: true },
  { title: "STARTED (UTC)", value: (task) => formatTime(task["event.start"]) },
  { title: "TOOK", value: duration, right: true },
  toned("STATE", (task) => task.state),
  { title: "REASON", value: (task) => task.reason },
];

export const RUN_COLUMNS: Column<Doc<"runs">>[] = [
  { title: "RUN", value: (run) => run["event.id"] },
  { title: "NAME", value: (run) => run["spark.app.name"] },
  { title: "STARTED (UTC)", value: (run) => formatTime(run["event.start"]) },
  { title: "TOOK", value: duration, right: true },
  toned("OUTCOME", (run) => run.outcome),
  { title: "TASKS", value: (run) => run["tasks.started"], right: true },
  {
    title: "FAILED",
    value: (run) => run["tasks.failed"],
    right: true,
    color: (run) => (run["tasks.failed"] ? colors.red : undefined),
  },
  {
    title: "STUCK",
    value: (run) => run["incidents.stuck"],
    right: true,
    color: (run) => (run["incidents.stuck"] ? colors.red : undefined),
  },
  { title: "SUSPECT", value: (run) => run["incidents.suspect"], right: true },
];

export const STACK_COLUMNS: Column<StackRow>[] = [
  { title: "FINGERPRINT", value: (row) => row["stack.fingerprint"] },
  { title: "COUNT", value: (row) => row.count, right: true },
  { title: "RUNS", value: (row) => row.runs, right: true },
  { title: "FIRST (UTC)", value: (row) => formatTime(row.first_seen).slice(0, -3) },
  { title: "LAST (UTC)", value: (row) => formatTime(row.last_seen).slice(0, -3) },
  toned("TREND", (row) => row.trend),
  { title: "STACK", value: faultName },
];

export const DIFF_COLUMNS: Column<DiffRow>[] = [
  toned("CHANGE", (row) => row.change),
  { title: "BEFORE", value: (row) => row.before, right: true },
  { title: "AFTER", value: (row) => row.after, right: true },
  { title: "FINGERPRINT", value: (row) => row["stack.fingerprint"] },
  { title: "STACK", value: faultName },
];
