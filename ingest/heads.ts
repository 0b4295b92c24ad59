import { type DateFormat, KNOWN_DATES } from "./dates.ts";
import { parseJsonRecord } from "./json-record.ts";
import { LAYOUTS } from "./layouts.ts";
import { compilePattern, LEVEL, type Prefix } from "./pattern.ts";
import { type LogRecord, normalLevel } from "./record.ts";

// How a line of any built-in layout begins. It spares other lines from being tried against each.
const MAY_BE_HEAD = new RegExp(String.raw`\[?(?:\d\d|${LEVEL}|[MTWFS][a-z]{2} [A-Z])`, "y");
// log4j writes a whole record at once, but it can land in the middle of a line that a worker is writing.
const EMBEDDED = new RegExp(
  String.raw`(?:20)?\d\d[/-]\d\d[/-]\d\d[ T]\d\d:\d\d:\d\d[^\n]{0,250}?(?:${LEVEL}) |\{"ts": ?"|=== (?:Thread dump|sparktail probe v1) at `,
);

type Candidate = Prefix & { loose?: boolean };

/** Finds the lines that start log records, in the user's pattern or any built-in layout. */
export class Heads {
  readonly dates: DateFormat[];
  private readonly candidates: Candidate[];
  private readonly custom: Prefix | undefined;

  constructor(pattern?: string) {
    this.custom = pattern === undefined ? undefined : compilePattern(pattern);
    this.candidates = LAYOUTS.map(({ pattern, loose }) => ({ ...compilePattern(pattern, true), loose }));
    this.dates = this.custom?.date ? [this.custom.date, ...KNOWN_DATES] : KNOWN_DATES;
  }

  /** The record that the line from `at` to `end` starts. `memory.layout` is the stream's usual layout. */
  read(text: string, at: number, end: number, start: number, memory: { layout: number }): LogRecord | undefined {
    const usual = this.custom ?? this.candidates[memory.layout]!;
    const found = match(usual, text, at, end, start);
    if (found) return found;
    if (text.startsWith('{"', at)) return parseJsonRecord(text.slice(at, end), start);

    MAY_BE_HEAD.lastIndex = at;
    if (!MAY_BE_HEAD.test(text)) return undefined;
    for (const [index, candidate] of this.candidates.entries()) {
      const record = match(candidate, text, at, end, start);
      if (!record) continue;
      if (!candidate.loose) memory.layout = index;
      return record;
    }
    return undefined;
  }

  /** Where in the line, past its start, a record may begin; or -1. */
  embeddedAt(line: string): number {
    // Each has a colon in it, which most such lines lack.
    const index = line.includes(":", 5) ? line.search(EMBEDDED) : -1;
    return index > 0 ? index : -1;
  }
}

const part = (found: RegExpExecArray, index: number): string | undefined =>
  index < found.length ? found[index] : undefined;

function match({ head, group }: Prefix, text: string, at: number, end: number, start: number): LogRecord | undefined {
  head.lastIndex = at;
  const found = head.exec(text);
  if (!found) return undefined;
  return {
    kind: "log",
    start,
    text: text.slice(head.lastIndex, end),
    stamp: part(found, group.stamp),
    level: normalLevel(part(found, group.level)),
    logger: part(found, group.logger),
    thread: part(found, group.thread) || undefined,
    context: part(found, group.context),
    extra: undefined,
    split: undefined,
  };
}
