/** Follows Spark's own messages about jobs, stages, tasks and shutting down. */
import type { Fields } from "../index-templates/fields.ts";
import { detached, toInteger } from "../ingest/strings.ts";
import type { TaskName } from "./event.ts";
import { endTask, newTasks, startTask, type Task, type TasksState, type TaskState } from "./tasks.ts";

export interface SchedulerState {
  tasks: TasksState;
  /** The stages that each active job is known to need, its final one first. */
  jobs: Record<number, number[]>;
  lastJob?: number;
  /** Each active stage's latest task set. */
  taskSets: Record<number, { attempt: number; job?: number; tasks: number }>;
  /** Each block manager that driver and executor both log, and when. */
  links: Record<string, number>;
  /** The host and port of the driver's own block manager. */
  ownManager?: string;
  /** Its SparkContext has stopped. */
  stopped?: boolean;
  /** When the process began to shut down. */
  ended?: number;
  /** The last thing that the driver did went wrong. */
  failing?: boolean;
}

export const newScheduler = (): SchedulerState => ({
  tasks: newTasks(),
  jobs: {},
  taskSets: {},
  links: {},
  lastJob: undefined,
  ownManager: undefined,
  stopped: undefined,
  ended: undefined,
  failing: undefined,
});

const MAX_ACTIVE = 1000;
const MAX_LINKS = 5000;

function remember<T>(record: Record<string, T>, key: string | number, value: T, limit: number): void {
  const keys = Object.keys(record);
  if (keys.length >= limit) delete record[keys[0]!];
  record[key] = value;
}

// (host, executor 3, partition 2, …      (host executor 3)      in 90 ms on host (executor 3)
const WHERE = /executor (\w+)[,):](?: partition (\d+))?/;

function place(state: SchedulerState, task: Task | undefined, message: string): void {
  if (!task || task.executor !== undefined) return;
  const found = WHERE.exec(message);
  task.executor = found?.[1];
  if (found?.[2]) task.partition = toInteger(found[2]);
  const set = state.taskSets[task.stage ?? -1];
  if (set?.attempt !== task.stageAttempt) return;
  task.job = set?.job;
  task.stageTasks = set?.tasks;
}

function close(
  state: SchedulerState,
  name: TaskName,
  by: Task["by"],
  time: number,
  how: TaskState,
  reason?: string,
): Task | undefined {
  const task = endTask(state.tasks, name, by, time, how);
  if (task) task.reason = reason && detached(reason.slice(0, 200).toWellFormed());
  return task;
}

/** `message` starts with a verb and the task's name. */
export function observeTask(
  state: SchedulerState,
  message: string,
  name: TaskName,
  time: number,
  errorType?: string,
): void {
  if (message.startsWith("Running task ")) {
    startTask(state.tasks, name, "executor", time);
  } else if (message.startsWith("Starting task ")) {
    place(state, startTask(state.tasks, name, "driver", time), message);
  } else if (message.startsWith("Finished task ")) {
    const took = /\) in (\d+) ms on /.exec(message);
    const task = close(state, name, took ? "driver" : "executor", time, "finished");
    if (!took || !task) return;
    place(state, task, message);
    // The driver measures in milliseconds, while its stamps are often whole seconds.
    task.start ??= time - toInteger(took[1]!);
    task.end = task.start + toInteger(took[1]!);
  } else if (message.startsWith("Lost task ")) {
    const reason = /(?:\)|executor \w+): (.*)/.exec(message)?.[1];
    const killed = reason?.startsWith("TaskKilled") || reason?.startsWith("TaskCommitDenied");
    const lost = killed || reason?.startsWith("ExecutorLostFailure");
    place(
      state,
      close(state, name, "driver", time, killed ? "killed" : "failed", lost ? reason : (errorType ?? reason)),
      message,
    );
  } else if (message.startsWith("Exception in task ")) {
    close(state, name, "executor", time, "failed", errorType);
  } else if (/^Executor (?:interrupted and )?killed task /.test(message)) {
    close(state, name, "executor", time, "killed", /reason: (.*)/.exec(message)?.[1]);
  }
}

type Handler = (state: SchedulerState, found: RegExpExecArray, time: number) => Fields<"events"> | undefined | void;

const HANDLERS: [message: RegExp, handle: Handler][] = [
  [
    /^Got (?:map stage )?job (\d+) /,
    (state, [, job]) => {
      state.lastJob = Number(job);
      state.failing = false;
      remember(state.jobs, state.lastJob, [], MAX_ACTIVE);
      return { "spark.job.id": state.lastJob };
    },
  ],
  [
    /^(?:Final stage: \w+ \d+|Parents of final stage: .*)/,
    (state, [stages]) => {
      state.jobs[state.lastJob ?? -1]?.push(...Array.from(stages.matchAll(/Stage (\d+)/g), ([, id]) => Number(id)));
    },
  ],
  [
    /^Adding task set (\d+)\.(\d+) with (\d+) tasks/,
    (state, [, stage, attempt, tasks]) => {
      // Only a job's direct parents are listed, so other stages have a job only while there is just one.
      const active = Object.entries(state.jobs);
      const id = (active.find(([, stages]) => stages.includes(Number(stage))) ??
        (active.length === 1 ? active[0] : undefined))?.[0];
      const job = id === undefined ? undefined : Number(id);
      remember(state.taskSets, stage!, { attempt: Number(attempt), job, tasks: Number(tasks) }, MAX_ACTIVE);
      return { "spark.job.id": job, "spark.stage.id": Number(stage) };
    },
  ],
  [
    /^Initialized BlockManager: BlockManagerId\(driver, ([^,]+, \d+)/,
    (state, [, own]) => void (state.ownManager = detached(own!)),
  ],
  [
    /^Removed TaskSet (\d+)\.(\d+)/,
    ({ taskSets }, [, stage, attempt]) => {
      if (taskSets[Number(stage)]?.attempt === Number(attempt)) delete taskSets[Number(stage)];
    },
  ],
  [
    /^(?:Result|ShuffleMap)Stage (\d+) \(.*?\) (?:finished|failed) in /,
    (state, [, stage]) => {
      for (const [job, [final]] of Object.entries(state.jobs))
        if (final === Number(stage)) delete state.jobs[Number(job)];
      return { "spark.stage.id": Number(stage) };
    },
  ],
  [
    /^Job (\d+) (finished|failed): /,
    (state, [, job, outcome]) => {
      delete state.jobs[Number(job)];
      state.failing = outcome === "failed";
      return { "spark.job.id": Number(job) };
    },
  ],
  [/^Task \d+ in stage \S+ failed \d+ times; aborting job/, (state) => void (state.failing = true)],
  [
    /^(?:Registering block manager .*|Initialized BlockManager: )(BlockManagerId\(\d+, [^,]+, \d+)/,
    (state, [, id], time) => remember(state.links, id!, time, MAX_LINKS),
  ],
  [
    /^(?:SparkContext is stopping with exitCode|Final app status: \w+, exitCode:) (\d+)/,
    (state, [, code], time) => {
      state.ended ??= time;
      if (code !== "0") state.failing = true;
    },
  ],
  [
    /^(?:Invoking stop\(\) from|Successfully stopped SparkContext|Driver commanded a shutdown|RECEIVED SIGNAL TERM|Shutdown hook called|Executor self-exiting)/,
    (state, [said], time) => {
      state.ended ??= time;
      state.tasks.recent = [];
      state.stopped ||= said.startsWith("Successfully");
    },
  ],
];

const MAY_MATTER =
  /^(?:Got [jm]|Final |Parents |Adding task|Removed Task|ResultStage|ShuffleMapStage|Job \d|Task \d|Registering block|Initialized Bl|SparkContext is|Invoking stop|Successfully stopped|Driver comm|RECEIVED|Shutdown hook|Executor self)/;

/** Returns the IDs that the message gives its event. */
export function observe(state: SchedulerState, message: string, time: number): Fields<"events"> | undefined {
  if (!MAY_MATTER.test(message)) return undefined;
  for (const [pattern, handle] of HANDLERS) {
    const found = pattern.exec(message);
    if (found) return handle(state, found, time) ?? undefined;
  }
  return undefined;
}
