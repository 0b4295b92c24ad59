/** The tasks that one session has seen start and end. */
import type { Doc, Fields } from "../index-templates/fields.ts";
import { toInteger } from "../ingest/strings.ts";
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

/** By TID, oldest first. In JSON it is a list. */
export class RunningTasks extends Map<number, Task> {
  static revive(stored: RunningTasks | Task[]): RunningTasks {
    return new RunningTasks([...stored.values()].map((task) => [task.id, task]));
  }

  toJSON(): Task[] {
    return [...this.values()];
  }
}

/** Tasks of one session, with the session's fields and its application's name. */
export interface TaskBatch {
  origin: Fields<"events">;
  name: string | undefined;
  tasks: Task[];
}

export interface TasksState {
  running: RunningTasks;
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
  running: new RunningTasks(),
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
      id: toInteger(found[5]!),
      index: whole ? toInteger(found[1]!) : undefined,
      attempt: toInteger(found[2]!),
      stage: toInteger(found[3]!),
      stageAttempt: whole ? toInteger(found[4]!) : undefined,
    };
  }
  const bare = TID_ONLY.exec(text);
  return bare
    ? {
        id: toInteger(bare[1] ?? bare[2]!),
        index: undefined,
        attempt: undefined,
        stage: undefined,
        stageAttempt: undefined,
      }
    : undefined;
}

function newTask(
  { id, index, attempt, stage, stageAttempt }: TaskName,
  by: Task["by"],
  start: number | undefined,
): Task {
  return {
    id,
    index,
    attempt,
    stage,
    stageAttempt,
    state: "running",
    by,
    start,
    end: undefined,
    executor: undefined,
    partition: undefined,
    job: undefined,
    stageTasks: undefined,
    reason: undefined,
    reported: false,
  };
}

export function startTask(tasks: TasksState, name: TaskName, by: Task["by"], time: number): Task {
  // In local mode the driver and its executor share a log, and each announces the task.
  const known = tasks.running.get(name.id);
  if (known) return known;
  if (tasks.running.size >= MAX_RUNNING) forgetOldest(tasks);
  tasks.started++;
  const task = newTask(name, by, time || undefined);
  tasks.running.set(name.id, task);
  return task;
}

/** They stay in the store as running. If one does end, only its start is missing. */
function forgetOldest(tasks: TasksState): void {
  for (const task of [...tasks.running.values()].slice(0, MAX_RUNNING / 2)) {
    if (!task.reported) tasks.ended.push(task);
    tasks.running.delete(task.id);
  }
}

export function endTask(
  tasks: TasksState,
  name: TaskName,
  by: Task["by"],
  time: number,
  state: TaskState,
): Task | undefined {
  const running = tasks.running.get(name.id);
  if (running && running.by !== by) return undefined;
  const task = running ?? newTask(name, by, undefined);
  tasks.running.delete(name.id);
  task.state = state;
  task.end = time || undefined;
  if (state === "failed") tasks.failed++;
  if (task.start) tasks.longest = Math.max(tasks.longest, time - task.start);
  tasks.ended.push(task);
  // No worker's output is in a driver's log, except in local mode.
  if (by === "executor" || task.executor === "driver") tasks.recent.push(task);
  if (tasks.recent.length > 2 * MAX_CANDIDATES) tasks.recent = tasks.recent.slice(-MAX_CANDIDATES);
  while (tasks.recent.length > 0 && time - (tasks.recent[0]!.end ?? 0) > 2 * LAG_MS) tasks.recent.shift();
  return task;
}

/** The tasks that output seen at `time` may come from, by TID. Empty if there are too many to be of use. */
export function candidatesAt(tasks: TasksState, time: number): Task[] {
  const { recent } = tasks;
  const lagging = recent.slice(recent.findLastIndex(({ end = 0 }) => time - end > LAG_MS) + 1);
  if (tasks.running.size + lagging.length > MAX_CANDIDATES) return [];
  return [...tasks.running.values(), ...lagging].sort((a, b) => a.id - b.id);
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

export const taskOrigin = (origin: Fields<"events">, name: string | undefined): Fields<"tasks"> => ({
  "spark.run.id": origin["spark.run.id"],
  "spark.app.id": origin["spark.app.id"],
  "spark.app.name": name,
  "spark.session": origin["spark.session"],
});

export function taskDoc(task: Task, origin: Fields<"events">, name: string | undefined): Doc<"tasks"> {
  const { start, end } = task;
  const started = start === undefined ? undefined : iso(start);
  const ended = end === undefined ? undefined : iso(end);
  const doc = {
    "@timestamp": started ?? ended ?? iso(0),
    "event.id": taskId(origin["spark.run.id"]!, task.id),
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
  return Object.assign(doc, taskOrigin(origin, name));
}
