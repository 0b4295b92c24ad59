/** Reads the dumps of sparktail's own probe, which name their task and say whether it has moved. docs/probe.md has the format. */
import { crc32 } from "node:zlib";
import type { LogRecord } from "../ingest/record.ts";
import { idOf, type LogEvent } from "./event.ts";
import { blockingStack, type DumpContext, type Member } from "./python-dumps.ts";
import { type Motion, type Series, sight, type Sighting } from "./series.ts";
import { readPythonThread, threadFields } from "./threads.ts";
import type { OwnedFrame } from "./user-code.ts";
import type { Wait } from "./waits.ts";

type Values = Record<string, number>;
type ProbeMember = Omit<Member, "event"> & { motion: Motion };

export interface ProbeDumpsState {
  /** The dump whose threads are arriving. The task's own thread comes last. */
  dump?: { id: string; pid: number; age: number; threads: number; members: ProbeMember[] };
}

/** Wide enough for all that could be read as a frame, so that another writer's lines spoil the checksum. */
const FRAME_LINE = /^[\s|]*(?:\(Python\) )?File "[^\n]*/gm;
const FIRST_SOURCE = /^.*\n.*\n\s+(?!File ")(\S.*)/;
/** The share of one core from which a thread counts as working. */
const BUSY = 0.1;
/** Two of the probe's samples. */
const SLACK_MS = 2000;

/** A call into C has no frame, but the probe prints the line that makes it. */
const SOURCE_WAITS: [source: RegExp, wait: Wait][] = [
  [/\bsleep\(/, "sleep"],
  [/\.(?:recv\w*|send(?:all)?|connect|accept|execute\w*)\(|\bselect\(|gethostby/, "socket"],
  [/\.acquire\(|^with .*(?:lock|mutex|semaphore)/i, "lock"],
  [/\bos\.(?:system|wait\w*)\(/, "subprocess"],
];

/** Undefined if the text is damaged. The checksum leaves out source lines, which redaction may change. */
function checkedValues(text: string): Values | undefined {
  const [, title, pairs, checksum] = /^(.*\((pid=[\w=. -]+)) crc=([\da-f]{8})\)/.exec(text) ?? [];
  const frames = (text.match(FRAME_LINE) ?? []).map((line) => line.trim());
  if (!checksum || crc32([title, ...frames].join("\n")) !== parseInt(checksum, 16)) return undefined;
  return Object.fromEntries(Array.from(pairs!.matchAll(/(\w+)=(\S+)/g), ([, name, value]) => [name, Number(value)]));
}

function waitInSource(text: string, checksum: number | undefined): Wait {
  const line = FIRST_SOURCE.exec(text)?.[1]?.trim() ?? "";
  return (crc32(line) === checksum && SOURCE_WAITS.find(([pattern]) => pattern.test(line))?.[1]) || "none";
}

/** It is in PySpark's own code, or in what PySpark uses to talk to the JVM. */
const isInSpark = (frames: readonly OwnedFrame[]): boolean =>
  frames.find(({ module }) => module !== "socket" && !module.startsWith("pyarrow/"))?.owner === "spark";

/** One task has several workers if its plan has several Python steps. */
const holderOf = ({ pid, tid }: Values): string => `worker ${pid} of ${tid}`;

function nameTask(event: LogEvent, { tid, stage, partition, attempt }: Values, { tasks }: DumpContext): void {
  const known = tasks.running.get(tid!);
  event.task = { id: tid!, stage, attempt, index: known?.index, stageAttempt: known?.stageAttempt };
  Object.assign(event.details!, { "spark.task.partition": partition, "spark.task.candidates": [tid] });
}

/** Unlike a plain dump, one of the probe's is evidence, so the series stays however short it was. */
function close(all: Series[], holder: string, time: number): void {
  const open = all.findLast((series) => series.holder === holder && series.tracking);
  if (open) Object.assign(open, { tracking: undefined, closed: time });
}

/** Of the calls that a worker has left, only its longest wait is worth keeping. */
function moveOn(all: Series[], holder: string, time: number): void {
  close(all, holder, time);
  const [, ...lesser] = all
    .filter((series) => series.holder === holder)
    .sort((a, b) => b.motion!.asleepMs - a.motion!.asleepMs);
  for (const series of lesser) all.splice(all.indexOf(series), 1);
}

export function describeProbeHeader(
  state: ProbeDumpsState,
  { text }: LogRecord,
  event: LogEvent,
  context: DumpContext,
): void {
  const values = checkedValues(text);
  event.details!["stack.runtime"] = "python";
  state.dump = values && { id: idOf(event), pid: values.pid!, age: values.age!, threads: values.threads!, members: [] };
  if (!values) return void (event.details!["stack.torn"] = true);
  event.details!["process.pid"] = values.pid;
  nameTask(event, values, context);
  if (values.ended) close(context.series, holderOf(values), event.time);
}

export function describeProbeThread(
  state: ProbeDumpsState,
  record: LogRecord,
  event: LogEvent,
  context: DumpContext,
): void {
  const values = checkedValues(record.text);
  if (!values)
    return void Object.assign(event.details!, { "stack.kind": "dump", "stack.runtime": "python", "stack.torn": true });

  const thread = readPythonThread(record, context.traces);
  const { trace, awaitsThread } = thread;
  const isMain = values.main === 1;
  const motion: Motion = { stillMs: values.still! * 1000, asleepMs: values.asleep! * 1000, busy: values.cpu! >= BUSY };
  const inSpark = isMain && isInSpark(trace.frames);
  const inNativeCall = thread.wait === "none" && !inSpark && !motion.busy;
  if (inSpark) thread.wait = "none";
  // As a plain dump of this stack has it, whatever becomes of the source line.
  const fingerprint = trace.fingerprint(thread.wait);
  if (inNativeCall) thread.wait = waitInSource(record.text, values.source);
  const { wait } = thread;
  const dump = state.dump?.pid === values.pid && state.dump?.age === values.age ? state.dump : undefined;
  Object.assign(event.details!, threadFields(thread, "python"), {
    "stack.fingerprint": fingerprint,
    "process.pid": values.pid,
    "stack.dump.id": dump?.id ?? idOf(event),
  });
  event.thread = /^Probe thread "(.*)" \(pid=/.exec(record.text)?.[1];
  if (wait !== "idle") nameTask(event, values, context);

  const member: ProbeMember = {
    isMain,
    awaitsThread,
    motion,
    sighting: { key: trace.exact, runtime: "python", site: trace.site, wait, fingerprint, eventId: idOf(event) },
  };
  dump?.members.push(member);
  if (!isMain) return;

  state.dump = undefined;
  const holder = holderOf(values);
  // It waits for the JVM, so the JVM's thread is the one to look at.
  if (inSpark && !motion.busy && motion.stillMs >= SLACK_MS) return moveOn(context.series, holder, event.time);
  // What other threads may end is judged with those threads, so all of them have to be here.
  const isWhole = dump !== undefined && dump.members.length === dump.threads;
  if ((awaitsThread || wait === "lock") && !isWhole) return;

  const members = dump?.members ?? [member];
  const { tid, pid, stage } = values;
  const sighting = { ...blockingStack(member, members), holder, tid, pid, stage, motion: motionOf(member, members) };
  extendSeries(context.series, sighting, event.time, inNativeCall && trace.frames[0]?.owner === "user");
}

/** The motion of the task's own thread together with that of the threads that it may be waiting for. */
function motionOf(main: ProbeMember, members: readonly ProbeMember[]): Motion {
  if (!main.awaitsThread && main.sighting.wait !== "lock") return main.motion;
  const motions = members.filter(({ sighting }) => sighting.wait !== "idle").map(({ motion }) => motion);
  return {
    // Whoever feeds a queue or holds a lock is unknown, so another thread's work is a doubt, not progress.
    stillMs: main.awaitsThread ? Math.min(...motions.map(({ stillMs }) => stillMs)) : main.motion.stillMs,
    asleepMs: Math.min(...motions.map(({ asleepMs }) => asleepMs)),
    busy: motions.some(({ busy }) => busy),
  };
}

/** The same stack in a new call is a new series. A native call has no frame, so it counts as new if the thread ran. */
function extendSeries(all: Series[], sighting: Sighting, time: number, callsNative: boolean): void {
  const { holder, key, motion } = sighting;
  const open = all.findLast((series) => series.holder === holder && series.tracking);
  const lasted = callsNative ? "asleepMs" : "stillMs";
  const isSameCall = open?.key === key && motion![lasted] > Math.max(open.motion![lasted], time - open.last - SLACK_MS);
  if (!isSameCall) moveOn(all, holder!, time);
  sight(all, sighting, time);
}
