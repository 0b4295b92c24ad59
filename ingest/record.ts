export type RecordKind =
  /** A line in a layout, with all that belongs to it. */
  | "log"
  /** Unprefixed output: a print, a traceback. */
  | "text"
  | "dump-header"
  | "python-thread"
  | "jvm-thread"
  /** Pieces of Python dumps that several workers wrote at once. */
  | "debris";

/** One reassembled record. */
export interface LogRecord {
  kind: RecordKind;
  /** Characters of the stream before it. */
  start: number;
  text: string;
  /** Its time as written. */
  stamp: string | undefined;
  level: string | undefined;
  logger: string | undefined;
  thread: string | undefined;
  /** Text from the MDC that may name a task. */
  context: string | undefined;
  /** As JSON, the context values that the text lacks. */
  extra?: string;
  /** It is part of a record or line that was too long. */
  split?: boolean;
}

export const unprefixed = (kind: RecordKind, start: number, text: string): LogRecord => ({
  kind,
  start,
  text,
  stamp: undefined,
  level: undefined,
  logger: undefined,
  thread: undefined,
  context: undefined,
  extra: undefined,
  split: undefined,
});

export function normalLevel(level: string | undefined): string | undefined {
  if (level === undefined || level.length <= 5) return level;
  return level === "WARNING" ? "WARN" : level === "SEVERE" ? "ERROR" : level === "CRITICAL" ? "FATAL" : level;
}
