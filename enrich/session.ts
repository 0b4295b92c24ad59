/** Turns the records of one Spark session in one stream into events, task rows and a fact. */
import type { Fields } from "../index-templates/fields.ts";
import { PROBE_HEADER, PROBE_THREAD } from "../ingest/grammar.ts";
import type { LogRecord } from "../ingest/record.ts";
import { detachFields } from "../ingest/strings.ts";
import { candidateFields } from "./attribution.ts";
import type { ClockState } from "./clock.ts";
import { conditionOf } from "./conditions.ts";
import { idOf, type LogEvent } from "./event.ts";
import { describeException } from "./exceptions.ts";
import type { SessionFact } from "./facts.ts";
import type { Identity } from "./identity.ts";
import { describeJvmThread, type JvmDumpsState } from "./jvm-dumps.ts";
import { describeProbeHeader, describeProbeThread, type ProbeDumpsState } from "./probe-dumps.ts";
import { type DumpContext, newPythonDumps, PythonDumps, type PythonDumpsState } from "./python-dumps.ts";
import { newScheduler, observe, observeTask, type SchedulerState } from "./scheduler.ts";
import type { Series } from "./series.ts";
import { candidatesAt, RunningTasks, type Task, type TaskBatch, taskNamed } from "./tasks.ts";
import type { Traces } from "./traces.ts";

export interface SessionState {
  /** What its own text has said. */
  said: Identity;
  /** The fields that all its events share. Set once it is known whose log this is. */
  origin?: Fields<"events">;
  start: number;
  lastSeen: number;
  scheduler: SchedulerState;
  series: Series[];
  python: PythonDumpsState;
  jvm: JvmDumpsState;
  probe: ProbeDumpsState;
}

export const newSession = (): SessionState => ({
  said: {
    app: undefined,
    attempt: undefined,
    role: undefined,
    executor: undefined,
    name: undefined,
    version: undefined,
    cores: undefined,
  },
  origin: undefined,
  start: 0,
  lastSeen: 0,
  scheduler: newScheduler(),
  series: [],
  python: newPythonDumps(),
  jvm: { id: undefined },
  probe: {},
});

const JVM_FRAMES = /(?:\n\tat [^\n]*)+/g;
/** Threads log a little out of order. A longer step back is another clock, and the latest one counts. */
const DISORDER_MS = 600_000;

export class Session {
  private readonly context: DumpContext;
  private readonly python: PythonDumps;

  constructor(
    readonly state: SessionState,
    private readonly clock: ClockState,
    traces: Traces,
    private readonly emit: (event: LogEvent) => void,
  ) {
    const { scheduler, series, said } = state;
    scheduler.tasks.running = RunningTasks.revive(scheduler.tasks.running);
    this.context = { clock, traces, emit, series, tasks: scheduler.tasks, cores: () => said.cores };
    this.python = new PythonDumps(state.python, this.context);
  }

  /** `event` has the record's plain fields. `timed` is whether the record gave its own time. */
  take(record: LogRecord, event: LogEvent, timed: boolean): void {
    const { kind } = record;
    if (timed) this.python.tick(event.time);
    if (kind !== "python-thread") this.python.interrupt();
    if (kind !== "jvm-thread") this.state.jvm.id = undefined;

    if (kind === "log" || kind === "text") {
      this.describeMessage(record, event);
    } else {
      const isProbe = kind === "python-thread" && PROBE_THREAD.test(record.text);
      if (kind === "python-thread" && !isProbe) return this.python.thread(record, event);
      if (kind === "debris") return this.python.torn(event);
      if (isProbe || kind === "dump-header") event.details ??= {};
      if (kind === "dump-header") this.describeHeader(record, event);
      else if (isProbe) describeProbeThread(this.state.probe, record, event, this.context);
      else describeJvmThread(this.state.jvm, record, event, this.context);
      if (record.text.startsWith("Found one")) event.details = { "spark.condition": conditionOf(record.text) };
    }
    if (timed || kind === "dump-header") this.sawLife(this.clock.now);
    this.emit(event);
  }

  /** Events that wait for the rest of their dump let go of the read that they were cut from. */
  detachHeld(): void {
    this.python.held().forEach(detachFields);
  }

  flush(): void {
    this.python.flush();
  }

  /** The tasks that have ended since the last call and, if asked, those that have started and still run. */
  takeTasks(withRunning: boolean): TaskBatch[] {
    const { origin, scheduler, said } = this.state;
    if (!origin) return [];
    const changed: Task[] = scheduler.tasks.ended.splice(0);
    for (const task of withRunning ? scheduler.tasks.running.values() : []) {
      if (!task.reported) changed.push(task);
      task.reported = true;
    }
    return changed.length > 0 ? [{ origin, name: said.name, tasks: changed }] : [];
  }

  evidence(): Pick<SessionFact, "start" | "lastSeen" | "ended" | "failing" | "tasks" | "links" | "series"> {
    const { start, lastSeen, scheduler, series } = this.state;
    const { ended, failing, links, tasks } = scheduler;
    const { started, failed, longest } = tasks;
    return {
      start,
      lastSeen,
      ended,
      failing,
      links,
      tasks: { started, failed, running: tasks.running.size, longest },
      series: series.map(({ tracking, ...kept }) => kept),
    };
  }

  private sawLife(time: number): void {
    const { state } = this;
    if (state.start === 0 || time < state.start) state.start = time;
    if (time > state.lastSeen || time < state.lastSeen - DISORDER_MS) state.lastSeen = time;
  }

  private describeHeader(record: LogRecord, event: LogEvent): void {
    const details = Object.assign(event.details!, { "stack.kind": "dump-header" });
    event.dumpId = idOf(event);
    if (record.text.includes("Full thread dump ")) {
      details["stack.runtime"] = "jvm";
      this.state.jvm.id = idOf(event);
      return;
    }
    if (PROBE_HEADER.test(record.text)) return describeProbeHeader(this.state.probe, record, event, this.context);
    const estimate = this.python.header(record, event);
    if (estimate !== undefined) event.time = this.clock.now = estimate;
  }

  private describeMessage(record: LogRecord, event: LogEvent): void {
    const { text, level, thread, context } = record;
    const { scheduler } = this.state;
    const lineEnd = text.indexOf("\n");
    const line = lineEnd < 0 ? text : text.slice(0, lineEnd);
    const named = record.kind === "log" ? taskNamed(line) : undefined;
    const mdc = context && taskNamed(`task ${context}`);
    event.task = named ?? (mdc || (thread?.includes("task ") ? taskNamed(thread) : undefined));

    if (
      lineEnd >= 0 ||
      (level !== "INFO" && level !== "DEBUG") ||
      line.startsWith("Lost ") ||
      line.startsWith("Executor lost")
    ) {
      this.describeTrouble(record, event);
    }
    if (named) return observeTask(scheduler, line, named, event.time, event.details?.["error.type"]);
    const ids = record.kind === "log" ? observe(scheduler, line, event.time) : undefined;
    if (ids) event.details = { ...event.details, ...ids };
  }

  private describeTrouble(record: LogRecord, event: LogEvent): void {
    const { text } = record;
    const { scheduler, origin } = this.state;
    if (text.startsWith("Thread dump from task ")) {
      return describeJvmThread({}, record, event, this.context);
    }
    const exception = describeException(text, this.context.traces);
    const condition = conditionOf(exception ? text.replaceAll(JVM_FRAMES, "") : text);
    if (!exception && !condition) return;

    const details = Object.assign((event.details ??= {}), exception);
    if (condition) details["spark.condition"] = condition;
    if (record.split) Object.assign(details, { "stack.torn": true, "stack.fingerprint": undefined });
    // The driver quotes the task's failure when it gives up on a job.
    const quoted = event.task ? -1 : text.indexOf("Lost task ");
    if (quoted >= 0) event.task = taskNamed(text.slice(quoted, quoted + 100));

    const isDriver = origin!["spark.role"] === "driver";
    if (event.task) {
      if (exception) details["spark.task.candidates"] = [event.task.id];
    } else if (
      !isDriver &&
      (details["stack.runtime"] === "python" ||
        condition === "idle-timeout" ||
        condition === "worker-crash" ||
        text.includes("Executor$TaskRunner"))
    ) {
      Object.assign(details, candidateFields(candidatesAt(scheduler.tasks, event.time), !details["stack.torn"]));
    }
    // A traceback with no log line above it is what an uncaught error leaves.
    if (isDriver && record.kind === "text" && details["stack.kind"] && scheduler.ended === undefined)
      scheduler.failing = true;
  }
}
