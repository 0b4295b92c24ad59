/** The tasks that one session has seen start and end. */
import type { Doc, Fields } from "../index-templates/fields.ts";
import { iso, type TaskName } from "./event.ts";

export type TaskState = "running" | "finished" | "failed" | "killed";

export interface Task extends TaskName {
  state: TaskState;
  /** Whose message this is. */
  by: "driver" | "executor";
  start: number | undefined;
  end: number | undefined;
  executor: string | undefined;
  partition: number | undefined;
  job: number | undefined;
  stageTasks: number | undefined;
  reason: string | undefined;
  /** Its start has been handed to the store. */
  reported: boolean;
}

export interface TasksState {
  running: Record<number, Task>;
  runningCount: number;
  /** Those that have ended since they were last taken. */
  ended: Task[];
  /** A worker's output can reach the log after its task's last line. */
  recent: Task[];
  started: number;
  failed: number;
  longest: number;
}

export const MAX_RUNNING = 20_000;
const MAX_CANDIDATES = 256;
const LAG_MS = 2000;

export const newTasks = (): TasksState => ({
  running: {},
  runningCount: 0,
  ended: [],
  recent: [],
  started: 0,
  failed: 0,
  longest: 0,
});

// task 2.0 in stage 5.0 (TID 41). Spark 4.2's Python runner leaves out the stage attempt, and gives the partition.
const TASK = /task (\d+)\.(\d+) in stage (\d+)(?:\.(\d+))? \(TID (\d+)[,)]/;
const TID_ONLY =
  /^(?:Got assigned task|Thread dump from task|Executor task launch worker for task|Task(?= \d+ is probably not making)) (\d+)(?![.\d])|\(TID (\d+)\)/;

export function taskNamed(text: string): TaskName | undefined {
  const found = TASK.exec(text);
  if (found) {
    const whole = found[4] !== undefined;
    return {
      id: +found[5]!,
      index: whole ? +found[1]! : undefined,
      attempt: +found[2]!,
      stage: +found[3]!,
      stageAttempt: whole ? +found[4]! : undefined,
    };
  }
  const bare = TID_ONLY.exec(text);
  return bare
    ? { id: +(bare[1] ?? bare[2]!), index: undefined, attempt: undefined, stage: undefined, stageAttempt: undefined }
    : undefined;
}

function newTask(
  { id, index, attempt, stage, stageAttempt }: TaskName,
  by: Task["by"],
  start: number | undefined,
): Task {
  const [end, executor, partition, job, stageTasks, reason] = [] as undefined[];
  return {
    id,
    index,
    attempt,
    stage,
    stageAttempt,
    state: "running",
    by,
    start,
    end,
    executor,
    partition,
    job,
    stageTasks,
    reason,
    reported: false,
  };
}

export function startTask(tasks: TasksState, name: TaskName, by: Task["by"], time: number): Task {
  // In local mode the driver and its executor share a log, and each announces the task.
  const known = tasks.running[name.id];
  if (known) return known;
  if (tasks.runningCount >= MAX_RUNNING) forgetOldest(tasks);
  tasks.runningCount++;
  tasks.started++;
  return (tasks.running[name.id] = newTask(name, by, time || undefined));
}

/** They stay in the store as running. If one does end, only its start is missing. */
function forgetOldest(tasks: TasksState): void {
  for (const task of Object.values(tasks.running).slice(0, MAX_RUNNING / 2)) {
    if (!task.reported) tasks.ended.push(task);
    delete tasks.running[task.id];
    tasks.runningCount--;
  }
}

export function endTask(
  tasks: TasksState,
  name: TaskName,
  by: Task["by"],
  time: number,
  state: TaskState,
): Task | undefined {
  const running = tasks.running[name.id];
  if (running && running.by !== by) return undefined;
  const task = running ?? newTask(name, by, undefined);
  if (running) {
    delete tasks.running[name.id];
    tasks.runningCount--;
  }
  task.state = state;
  task.end = time || undefined;
  if (state === "failed") tasks.failed++;
  if (task.start) tasks.longest = Math.max(tasks.longest, time - task.start);
  tasks.ended.push(task);
  if (tasks.recent.push(task) > 2 * MAX_CANDIDATES) tasks.recent = tasks.recent.slice(-MAX_CANDIDATES);
  return task;
}

/** The tasks that output seen at `time` may come from, by TID. Empty if there are too many to be of use. */
export function candidatesAt(tasks: TasksState, time: number): Task[] {
  const { recent } = tasks;
  const lagging = recent.slice(recent.findLastIndex(({ end = 0 }) => time - end > LAG_MS) + 1);
  if (tasks.runningCount + lagging.length > MAX_CANDIDATES) return [];
  return [...Object.values(tasks.running), ...lagging].sort((a, b) => a.id - b.id);
}

/** Driver and executor each report a task under one ID. The better informed report has the higher version, and stays. */
export const TASK_VERSION = {
  executorRunning: 1,
  driverRunning: 2,
  presumedEnd: 3,
  bareEnd: 4,
  executorEnd: 5,
  driverEnd: 6,
};

export function taskVersion({ state, by, start }: Task): number {
  if (state === "running") return by === "driver" ? TASK_VERSION.driverRunning : TASK_VERSION.executorRunning;
  if (start === undefined) return TASK_VERSION.bareEnd;
  return by === "driver" ? TASK_VERSION.driverEnd : TASK_VERSION.executorEnd;
}

export const taskId = (run: string, tid: number): string => `${run}/${tid}`;

export function taskDoc(task: Task, origin: Fields<"events">, name: string | undefined): Doc<"tasks"> {
  const { start, end } = task;
  const started = start === undefined ? undefined : iso(start);
  const ended = end === undefined ? undefined : iso(end);
  return {
    "@timestamp": started ?? ended ?? iso(0),
    "event.id": taskId(origin["spark.run.id"]!, task.id),
    "spark.run.id": origin["spark.run.id"],
    "spark.app.id": origin["spark.app.id"],
    "spark.app.name": name,
    "spark.session": origin["spark.session"],
    "spark.executor.id": task.executor ?? origin["spark.executor.id"],
    "spark.job.id": task.job,
    "spark.stage.id": task.stage,
    "spark.stage.attempt": task.stageAttempt,
    "spark.stage.tasks": task.stageTasks,
    "spark.task.id": task.id,
    "spark.task.index": task.index,
    "spark.task.attempt": task.attempt,
    "spark.task.partition": task.partition,
    state: task.state,
    reason: task.reason,
    "event.start": started,
    "event.end": ended,
    duration_ms: start === undefined || end === undefined ? undefined : Math.max(0, end - start),
  };
}
