/** Reads one thread of a dump. */
import type { Fields } from "../index-templates/fields.ts";
import { JVM_THREAD, LISTED_THREAD, PYTHON_THREAD } from "../ingest/grammar.ts";
import type { LogRecord } from "../ingest/record.ts";
import type { LogEvent } from "./event.ts";
import type { Runtime } from "./frames.ts";
import type { Trace, Traces } from "./traces.ts";
import { awaitsThread, isSpareThread, jvmWait, pythonWait, type Wait } from "./waits.ts";

export interface Thread {
  runtime: Runtime;
  trace: Trace;
  wait: Wait;
  name: string | undefined;
  torn: boolean;
  /** Python: the thread that runs the task or the driver's script. A dump ends with it. */
  isMain: boolean;
  awaitsThread: boolean;
}

export const threadFields = ({ trace, wait, torn }: Thread, runtime: "jvm" | "python"): Fields<"events"> => ({
  "stack.kind": "dump",
  "stack.runtime": runtime,
  ...trace.site,
  "stack.wait": wait,
  ...(torn ? { "stack.torn": true } : { "stack.fingerprint": trace.fingerprint(wait) }),
});

/** What follows from a thread's frames alone, worked out once for each stack. */
interface Reading {
  waits: Record<string, Wait>;
  fields: Record<string, Fields<"events">>;
  awaitsThread: boolean;
}

const readings = new WeakMap<Trace, Reading>();

function readingOf(trace: Trace): Reading {
  let reading = readings.get(trace);
  if (!reading) readings.set(trace, (reading = { waits: {}, fields: {}, awaitsThread: awaitsThread(trace.frames) }));
  return reading;
}

/** Gives an event its thread's fields. */
export function showThread(event: LogEvent, thread: Thread): void {
  const { trace, wait, torn, runtime, name } = thread;
  event.stack = readingOf(trace).fields[torn ? `torn ${wait}` : wait] ??= threadFields(thread, runtime);
  event.repeated = trace.text === "" ? undefined : trace;
  event.thread = name ?? event.thread;
}

function split(text: string): [title: string, body: string] {
  const end = text.indexOf("\n");
  return end < 0 ? [text, ""] : [text.slice(0, end).trimEnd(), text.slice(end + 1)];
}

export function readPythonThread({ text, split: wasSplit }: LogRecord, traces: Traces): Thread {
  const [title, body] = split(text);
  const faulthandler = PYTHON_THREAD.exec(title);
  const trace = traces.of(body, "python", title.startsWith("Traceback") ? "outermost-first" : "innermost-first");
  const { frames } = trace;
  const root = frames.at(-1);
  const isHelper = root?.function === "_bootstrap";
  // faulthandler stops at 100 frames. Only forked workers share a pipe, and those have long thread IDs.
  const hasRoot =
    isHelper ||
    root?.function === "_run_module_as_main" ||
    (root?.function === "<module>" && root.owner === "user") ||
    body.endsWith("  ...");
  const mayTear = faulthandler !== null && !/0x[\da-f]{1,8} /.test(title);
  // The thread that prints the dump is always seen doing that.
  const isDumper = isHelper && title.startsWith("Current");
  const reading = readingOf(trace);
  return {
    runtime: "python",
    trace,
    wait: isDumper ? "idle" : (reading.waits.python ??= isSpareThread(frames) ? "idle" : pythonWait(frames)),
    name: faulthandler ? faulthandler[1] : LISTED_THREAD.exec(title)?.[1],
    torn: wasSplit === true || !root || (mayTear && !hasRoot),
    isMain: !isHelper,
    awaitsThread: reading.awaitsThread,
  };
}

export function readJvmThread({ text, split: wasSplit }: LogRecord, traces: Traces): Thread {
  // The task reaper puts a message before the thread.
  const thread = text.startsWith("Thread dump from task ") ? split(text)[1] : text;
  const [title, body] = split(thread);
  const named = JVM_THREAD.exec(title);
  const trace = traces.of(named ? body : thread, "jvm", "innermost-first");
  const name = named?.[1] ?? named?.[2];
  const blocked = /\bBLOCKED\b|waiting for monitor entry|Java-level deadlock/.test(thread.slice(0, title.length + 50));
  // A thread with no name was copied without its title, by someone who chose it for a reason.
  const matters = name === undefined || name.startsWith("Executor task launch");
  return {
    runtime: "jvm",
    trace,
    wait: blocked ? "lock" : (readingOf(trace).waits[matters ? "task" : "other"] ??= jvmWait(trace.frames, matters)),
    name,
    torn: wasSplit === true,
    isMain: false,
    awaitsThread: false,
  };
}
