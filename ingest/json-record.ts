import { type LogRecord, normalLevel } from "./record.ts";

export type Json = Record<string, unknown>;

export const isObject = (value: unknown): value is Json => typeof value === "object" && value !== null;
export const stringOf = (value: unknown): string | undefined => (typeof value === "string" ? value : undefined);

export function parseObject(line: string): Json | undefined {
  // A failed parse is slow, and most text that is not JSON fails this first.
  if (!line.startsWith("{") || !line.trimEnd().endsWith("}")) return undefined;
  try {
    return JSON.parse(line) as Json;
  } catch {
    return undefined;
  }
}

const TASK_KEYS = ["task_name", "mdc.taskName"];

/** Reads Spark 4's structured layout, which PySparkLogger writes too. */
export function parseJsonRecord(line: string, start: number): LogRecord | undefined {
  const json = parseObject(line);
  if (typeof json?.ts !== "string" || typeof json.level !== "string") return undefined;
  const message = stringOf(json.msg) ?? JSON.stringify(json.msg) ?? "";
  const context = isObject(json.context) ? json.context : {};
  let extra: Json | undefined;
  for (const key in context) {
    const value = context[key];
    if (!TASK_KEYS.includes(key) && !(typeof value === "string" && message.includes(value)))
      (extra ??= {})[key] = value;
  }
  return {
    kind: "log",
    start,
    text: isObject(json.exception) ? `${message}\n${renderException(json.exception)}` : message,
    stamp: json.ts,
    level: normalLevel(json.level),
    logger: stringOf(json.logger),
    thread: stringOf(json.thread),
    context: stringOf(context.task_name ?? context["mdc.taskName"]),
    extra: extra && JSON.stringify(extra),
    split: undefined,
  };
}

/** As the runtime would have printed it, so that one parser reads both forms. */
function renderException({ class: type, msg, stacktrace }: Json): string {
  const title = msg === null || msg === undefined ? String(type) : `${String(type)}: ${String(msg)}`;
  if (!Array.isArray(stacktrace)) return title;
  if (stacktrace.every((line) => typeof line === "string")) return stacktrace.join("\n");
  const frames = stacktrace.filter(isObject);
  if (frames.some((frame) => !frame.class)) {
    const lines = frames.map(({ file, line, method }) => `  File "${file}", line ${line}, in ${method}\n`);
    return `Traceback (most recent call last):\n${lines.join("")}${title}`;
  }
  return title + frames.map((frame) => `\n\tat ${frame.class}.${frame.method}(${jvmLocation(frame)})`).join("");
}

function jvmLocation({ file, line }: Json): string {
  if (line === -2) return "Native Method";
  if (!file) return "Unknown Source";
  return Number(line) >= 0 ? `${file}:${line}` : String(file);
}
