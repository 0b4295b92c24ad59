/** Decides, for a line that is in no layout, whether it continues the open record or starts one. */
import type { LogRecord, RecordKind } from "./record.ts";

/** What the open record's last lines were, which says what may follow. */
export type Phase =
  | "head"
  | "message"
  | "text"
  | "exception-message"
  | "jvm-frames"
  | "traceback"
  | "python-error"
  | "traceback-due"
  | "rule"
  | "stack-due"
  | "crash"
  | "date"
  | "jvm-header"
  | "jvm-thread"
  | "deadlock"
  | "python-thread"
  | "listed-thread"
  | "debris"
  | "closed";

/** With `starts`, the line opens a record of that kind. With `becomes`, it changes the open one's kind. */
export interface Step {
  phase: Phase;
  starts?: RecordKind;
  becomes?: RecordKind;
}

// Thread 0x00007f00aa001740 [worker-1] (most recent call first):
export const PYTHON_THREAD =
  /^(?:(?:Current t|T)hread 0x[0-9a-f]{1,16}(?: \[([^\n]*)\])?|Stack) \(most recent call first\):$/m;
// Thread 4711 (idle): "MainThread"      Traceback for thread 4711 (python3) [] (most recent call last):
export const LISTED_THREAD = /^(?:Thread (?:0x)?[\dA-Fa-f]+ \([a-z+]+\)(?:: "(.*)")?|Traceback for thread \d+ .*:)$/m;
// "pool-3" id=61 state=WAITING      41<tab>Executor task launch worker<tab>RUNNABLE
export const JVM_THREAD =
  /^(?:"([^\n]{0,1000}?)" +(?:#\d|daemon |(?:os_)?prio=|[Ii]d=\d)|\d+[ \t]([^\n]{1,300}?)[ \t](?:RUNNABLE|(?:TIMED_)?WAITING|BLOCKED)\b)/;
// === Thread dump at 20250601_100501 (PID: 4711) ===
export const TIMED_HEADER = /^=== Thread dump at (.+?) \(PID:? (\d+)\) ===/;
// === sparktail probe v1 at 2025-06-01T10:05:01.250Z (pid=4711 tid=41 …) ===
export const PROBE_HEADER = /^=== sparktail probe v1 at (\S+)/;
// Probe thread "MainThread" (pid=4711 tid=41 …), most recent call first:
export const PROBE_THREAD = /^Probe thread "/;
// Timeout (0:00:30)!
export const INTERVAL_HEADER = /^Timeout \((\d+):(\d\d):([\d.]+)\)!/;
// Process 4711: python -m pyspark.daemon
export const PROCESS_HEADER = /^(?:Process (\d+): \S*[Pp]ython|Dumping threads for process (\d+))/;

const DUMP_FRAME = String.raw`  File "[^"\n]+", line (?:\d+|\?\?\?) in (?:[\w\\]+|<[^<>\n]+>)\n`;
const ROOT_FRAME = String.raw`  File "[^"\n]+", line \d+ in (?:_bootstrap|_run_module_as_main)\n`;

/** Runs of lines that certainly continue a phase, so that a stack is passed over in one step. All are sticky. */
export const RUNS: Partial<Record<Phase, RegExp>> = {
  "jvm-frames": /(?:\t[^\n]*\n)+/y,
  "jvm-thread": /(?:(?:\t|   )[^\n]*\n)+/y,
  // A line with a colon may have another writer's record in it.
  traceback: /(?:  File "[^"\n]*", line \d+, in \S+\n|    [^\n:+]*\n)+/y,
  // A root frame ends the thread: whatever follows is another worker's.
  "python-thread": new RegExp(String.raw`(?:${DUMP_FRAME}(?<! _bootstrap\n| _run_module_as_main\n))+`, "y"),
};

const IS_DUMP_FRAME = new RegExp(`^${DUMP_FRAME.slice(0, -2)}$|^  (?:\\.\\.\\.|<no Python frame>|Garbage-collecting)$`);
const IS_ROOT_FRAME = new RegExp(`^${ROOT_FRAME.slice(0, -2)}$`);
const DEBRIS = /  File(?: "|$)|hread 0x|\(most recent call first\)|\.py", line \d+ in |^, line \d|^ in \w+$/;
const TRACEBACK = /Traceback \(most recent call last\):?\s*$/;
const TRACEBACK_FRAME = /^\s+File "[^"]*", line -?\d+(?:, in .+)?$/;
const CHAIN = /^(?:The above exception was the direct cause|During handling of the above exception)/;
// org.apache.spark.SparkException: …      : java.io.IOException
const JVM_EXCEPTION =
  /^(?:: |Exception in thread "[^"]*" )?(?:[a-z_][\w$]*\.){2,12}(?:[A-Z][\w$]*)?(?:Exception|Error|Throwable)[\w$]*(?::|$)/;
const JVM_FRAME = /^\s+(?:at \S+\(|\.\.\. \d+ )/;
const JVM_CAUSE = /^\s*(?:Caused by|Suppressed): |^(?:Driver|JVM) stacktrace:/;
// java.base@17.0.9/sun.nio.ch.SocketDispatcher.read0(Native Method)
const BARE_JVM_FRAME = /^[\w$@/.<>-]{5,500}\((?:Native Method|Unknown Source|<unknown>(?::-?\d+)?|[\w$]+\.\w+:-?\d+)\)/;
// Notebooks: a rule, then "ValueError    Traceback (most recent call last)", then frames at the margin.
const NOTEBOOK_RULE = /^-{70,80}$/;
const NOTEBOOK_LINE = /^(?:-*> ?\d+|File |Cell In|Input In|<(?:ipython-input|command)-|\S+\.py in )/;
// A Python warning, or what Spark prints as it starts.
const PRINTED =
  /^(?:\S{1,500}:\d+: \w*Warning: |Using Spark's default|Setting default log level|To adjust logging level)/;
const INDENTED = /^\s/;
const WORDS = /^[\p{L}\d/]/u;

const start = (starts: RecordKind, phase: Phase): Step => ({ starts, phase });

const MAY_START_DUMP = /^(?:Thread |Current t|Stack |["=\d]|Timeout |Pro[cb]e|Dumping |Traceback for|F[ou][ul])/;

/** Lines that start a record whatever came before. */
function dumpStart(line: string): Step | undefined {
  if (!MAY_START_DUMP.test(line)) return undefined;
  if (PYTHON_THREAD.test(line)) return start("python-thread", "python-thread");
  if (JVM_THREAD.test(line)) return start("jvm-thread", "jvm-thread");
  if (TIMED_HEADER.test(line) || PROBE_HEADER.test(line) || INTERVAL_HEADER.test(line))
    return start("dump-header", "closed");
  if (PROCESS_HEADER.test(line)) return start("dump-header", "jvm-header");
  if (LISTED_THREAD.test(line) || PROBE_THREAD.test(line)) return start("python-thread", "listed-thread");
  if (line.startsWith("Full thread dump ")) return start("dump-header", "jvm-header");
  if (line.startsWith("Found one Java-level deadlock")) return start("jvm-thread", "deadlock");
  return undefined;
}

function freshStart(line: string): Step {
  if (TRACEBACK.test(line) || TRACEBACK_FRAME.test(line)) return start("text", "traceback");
  if (line.includes("Fatal Python error")) return start("text", "crash");
  if (DEBRIS.test(line)) return start("debris", "debris");
  if (JVM_EXCEPTION.test(line)) return start("text", "exception-message");
  if (JVM_FRAME.test(line)) return start("text", "jvm-frames");
  if (BARE_JVM_FRAME.test(line)) return start("jvm-thread", "jvm-thread");
  if (NOTEBOOK_RULE.test(line)) return start("text", "rule");
  return start("text", /^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d$/.test(line) ? "date" : "text");
}

/** The phase after a record's first line. Worked out only if a second one comes, which is rare. */
function phaseAfterFirstLine({ text }: LogRecord): Phase {
  if (text.includes("Fatal Python error")) return "crash";
  if (text.startsWith("Thread dump from task ")) return "jvm-thread";
  if (TRACEBACK.test(text) || /\w(?:Exception|Error): |^Lost task /.test(text)) return "exception-message";
  return "head";
}

/** Whether unprefixed text is more of a log record's message, rather than something that a worker printed. */
function extendsMessage({ level, text }: LogRecord, phase: Phase, line: string): boolean {
  if (PRINTED.test(line)) return false;
  if (phase === "message" || !WORDS.test(line) || line.startsWith("/*")) return true;
  // INFO records are nearly all one line, unless that line announces more.
  return (level !== "INFO" && level !== undefined) || /(?:^|[:{[(,])$/.test(text.trimEnd());
}

function announcesTraceback({ level, logger, text }: LogRecord): boolean {
  // The scheduler's last word is often followed by the driver's own traceback.
  if (logger?.endsWith("TaskSetManager")) return false;
  return (
    level === "ERROR" ||
    level === "FATAL" ||
    (/: *$|exception|error|fail/i.test(text.slice(0, 500).split("\n")[0]!) && level !== "INFO")
  );
}

/** Only the first line of `open` is sure to be in its text. Blank lines always continue, and never reach here. */
export function nextStep(open: LogRecord | undefined, before: Phase, line: string): Step {
  if (!open) return dumpStart(line) ?? freshStart(line);
  const phase = before === "head" ? phaseAfterFirstLine(open) : before;

  if (phase === "deadlock") return { phase: /^Found \d+ deadlock/.test(line) ? "closed" : phase };
  if (phase === "date" && line.startsWith("Full thread dump ")) return { phase: "jvm-header", becomes: "dump-header" };
  if (phase === "python-thread" && IS_ROOT_FRAME.test(line)) return { phase: "closed" };
  if (phase === "crash" && PYTHON_THREAD.test(line)) return { phase };
  // The task reaper's message is followed by the one thread that it is about.
  if (phase === "jvm-thread" && before === "head") return { phase };
  return dumpStart(line) ?? continuation(open, phase, line) ?? freshStart(line);
}

function continuation(open: LogRecord, phase: Phase, line: string): Step | undefined {
  switch (phase) {
    case "python-thread":
      if (IS_DUMP_FRAME.test(line)) return { phase };
      return DEBRIS.test(line) && !/, line \d+, in /.test(line) ? { phase: "debris", becomes: "debris" } : undefined;
    case "debris":
      if (TRACEBACK.test(line) || JVM_EXCEPTION.test(line)) return undefined;
      return { phase: IS_ROOT_FRAME.test(line) ? "closed" : phase };
    case "listed-thread":
      return INDENTED.test(line) ? { phase } : undefined;
    case "jvm-header":
      return /^(?:Threads class|_java_thread_list|0x|}$|Python v\d)/.test(line) ? { phase } : undefined;
    case "jvm-thread":
      return INDENTED.test(line) || BARE_JVM_FRAME.test(line) || /^(?:Number of l|L)ocked /.test(line)
        ? { phase }
        : undefined;
    case "crash":
      if (JVM_FRAME.test(line)) return { phase: "jvm-frames" };
      return INDENTED.test(line) ||
        /^(?:Extension modules|Python runtime state|Current thread's)/.test(line) ||
        open.kind === "log"
        ? { phase }
        : undefined;
    case "closed":
    case "date":
      return undefined;
    default:
      return exceptionContinuation(open, phase, line);
  }
}

function exceptionContinuation(open: LogRecord, phase: Phase, line: string): Step | undefined {
  if (JVM_FRAME.test(line)) return { phase: "jvm-frames" };
  if (IS_DUMP_FRAME.test(line) && line.includes("File")) return undefined;
  if (line.includes("Fatal Python error") && JVM_EXCEPTION.test(line.replace(JVM_CAUSE, ""))) return { phase: "crash" };
  // With no frames after it, "Driver stacktrace:" is the end of a message.
  if (JVM_CAUSE.test(line)) return { phase: line.endsWith("stacktrace:") ? "stack-due" : "exception-message" };
  if (phase === "exception-message") return { phase };
  if (CHAIN.test(line)) return { phase: "traceback-due" };

  switch (phase) {
    case "jvm-frames":
      return /^(?:\t| SQLSTATE|\) \[duplicate)/.test(line) ? { phase } : undefined;
    case "stack-due":
      return JVM_EXCEPTION.test(line) ? { phase: "exception-message" } : undefined;
    case "rule":
      return TRACEBACK.test(line) ? { phase: "traceback" } : undefined;
    case "traceback":
      if (/^\s+\+-+$/.test(line)) return { phase: "python-error" };
      if (INDENTED.test(line) || NOTEBOOK_LINE.test(line)) return { phase };
      return TRACEBACK.test(line)
        ? undefined
        : { phase: /PythonException: *$/.test(line) ? "traceback-due" : "python-error" };
    case "traceback-due":
      if (TRACEBACK.test(line)) return { phase: "traceback" };
      return { phase: INDENTED.test(line) ? phase : "python-error" };
    case "python-error":
      if (line.startsWith(": ")) return { phase: "exception-message" };
      if (line.includes("An exception was thrown from")) return { phase: "traceback-due" };
      return WORDS.test(line) || TRACEBACK.test(line) ? undefined : { phase };
    default:
      return messageContinuation(open, phase, line);
  }
}

function messageContinuation(open: LogRecord, phase: Phase, line: string): Step | undefined {
  const isLog = open.kind === "log";
  if (JVM_EXCEPTION.test(line))
    return isLog && !line.startsWith("Exception in thread") ? { phase: "exception-message" } : undefined;
  if (TRACEBACK.test(line)) return isLog && announcesTraceback(open) ? { phase: "traceback" } : undefined;
  if (TRACEBACK_FRAME.test(line) || DEBRIS.test(line) || line.startsWith("Fatal Python error")) return undefined;
  if (isLog) return extendsMessage(open, phase, line) ? { phase: "message" } : undefined;
  return INDENTED.test(line) ? { phase } : undefined;
}
