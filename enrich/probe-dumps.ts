/** Reads the dumps of sparktail's own probe, which name their task and say whether it has moved. docs/probe.md has the format. */
import { crc32 } from "node:zlib";
import type { LogRecord } from "../ingest/record.ts";
import type { LogEvent } from "./event.ts";
import { blockingStack, type DumpContext, type Member } from "./python-dumps.ts";
import { closeWhere, type Motion, sight } from "./series.ts";
import { readPythonThread, threadFields } from "./threads.ts";
import type { Wait } from "./waits.ts";

export interface ProbeDumpsState {
  /** The dump whose threads are arriving. The task's own thread comes last. */
  dump?: { id: string; pid: number; threads: number; members: Omit<Member, "event">[]; motions: Motion[] };
}

const FRAME_LINE = /^\s*File "[^\n]*", line -?\d+ in [^\n]*/gm;
/** The share of one core from which a thread counts as working. */
const BUSY = 0.1;

/** A call into C has no frame, but the probe prints the line that makes it. */
const SOURCE_WAITS: [source: RegExp, wait: Wait][] = [
  [/\bsleep\(/, "sleep"],
  [/\.(?:recv\w*|send(?:all)?|connect|accept|execute\w*)\(|\bselect\(|gethostby/, "socket"],
  [/\.acquire\(|^with .*(?:lock|mutex|semaphore)/i, "lock"],
  [/\bos\.(?:system|wait\w*)\(/, "subprocess"],
];

/** Undefined if the text is damaged. The checksum leaves out source lines, which redaction may change. */
function checkedValues(text: string): Record<string, number> | undefined {
  const [, title, pairs, checksum] = /^(.*\((pid=[\w=. -]+)) crc=([\da-f]{8})\)/.exec(text) ?? [];
  const frames = (text.match(FRAME_LINE) ?? []).map((line) => line.trim());
  if (!checksum || crc32([title, ...frames].join("\n")) !== parseInt(checksum, 16)) return undefined;
  return Object.fromEntries(Array.from(pairs!.matchAll(/(\w+)=(\S+)/g), ([, name, value]) => [name, Number(value)]));
}

function nameTask(
  event: LogEvent,
  { pid, tid, stage, partition, attempt }: Record<string, number>,
  { tasks }: DumpContext,
  isIdle: boolean,
): void {
  event.details!["process.pid"] = pid;
  if (isIdle) return;
  const known = tasks.running[tid!];
  event.task = { id: tid!, stage, attempt, index: known?.index, stageAttempt: known?.stageAttempt };
  Object.assign(event.details!, { "spark.task.partition": partition, "spark.task.candidates": [tid] });
}

export function describeProbeHeader(
  state: ProbeDumpsState,
  { text }: LogRecord,
  event: LogEvent,
  context: DumpContext,
): void {
  const values = checkedValues(text);
  event.details!["stack.runtime"] = "python";
  state.dump = values && { id: event.id, pid: values.pid!, threads: values.threads!, members: [], motions: [] };
  if (!values) return void (event.details!["stack.torn"] = true);
  nameTask(event, values, context, false);
  if (values.ended) closeWhere(context.series, event.time, ({ holder }) => holder === `worker of ${values.tid}`);
}

export function describeProbeThread(
  state: ProbeDumpsState,
  record: LogRecord,
  event: LogEvent,
  context: DumpContext,
): void {
  const values = checkedValues(record.text);
  const thread = readPythonThread(record, context.traces);
  if (!values)
    return void Object.assign(event.details!, { "stack.kind": "dump", "stack.runtime": "python", "stack.torn": true });

  const { trace, awaitsThread } = thread;
  const isMain = values.main === 1;
  const motion: Motion = { stillMs: values.still! * 1000, asleepMs: values.asleep! * 1000, busy: values.cpu! >= BUSY };
  // It waits for its input, so the JVM's thread is the one to look at.
  const inSpark = trace.frames.find(({ owner }) => owner !== "runtime")?.owner === "spark";
  if (thread.wait === "none" && !inSpark && !motion.busy) {
    const source = /\n\s*File .*\n\s+(?!File ")(\S.*)/y;
    source.lastIndex = record.text.indexOf("\n");
    const line = source.exec(record.text)?.[1] ?? "";
    thread.wait = SOURCE_WAITS.find(([pattern]) => pattern.test(line))?.[1] ?? "none";
  }
  const { wait } = thread;
  const details = Object.assign(event.details!, threadFields(thread, "python"));
  event.thread = /^Probe thread "(.*)" \(pid=/.exec(record.text)?.[1];
  nameTask(event, values, context, wait === "idle");

  const dump = state.dump?.pid === values.pid ? state.dump : undefined;
  details["stack.dump.id"] = dump?.id ?? event.id;
  const member: Omit<Member, "event"> = {
    isMain,
    awaitsThread,
    sighting: {
      key: trace.exact,
      runtime: "python",
      site: trace.site,
      wait,
      fingerprint: details["stack.fingerprint"]!,
      eventId: event.id,
    },
  };
  dump?.members.push(member);
  if (!isMain) return void (wait !== "idle" && dump?.motions.push(motion));

  state.dump = undefined;
  const holder = `worker of ${values.tid}`;
  if (inSpark) return closeWhere(context.series, event.time, (series) => series.holder === holder);
  // A wait for other threads is judged by those threads, so all of them have to be here.
  if (awaitsThread && dump?.members.length !== (dump?.threads ?? NaN)) return;
  const motions = awaitsThread ? [motion, ...dump!.motions] : [motion];
  const together: Motion = {
    stillMs: Math.min(...motions.map(({ stillMs }) => stillMs)),
    asleepMs: Math.min(...motions.map(({ asleepMs }) => asleepMs)),
    busy: motions.some(({ busy }) => busy),
  };
  // The same stack in a new call is a new series.
  closeWhere(
    context.series,
    event.time,
    (series) => series.holder === holder && series.motion!.stillMs >= together.stillMs,
  );
  sight(
    context.series,
    {
      ...blockingStack(member, dump?.members ?? [member]),
      holder,
      tid: values.tid,
      pid: values.pid,
      stage: values.stage,
      motion: together,
    },
    event.time,
  );
}
