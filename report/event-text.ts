import { faultName } from "../enrich/wording.ts";
import type { Doc } from "../index-templates/fields.ts";
import { colors, formatTime, oneLine, safe } from "./terminal.ts";

const LEVEL_COLORS: Record<string, (text: string) => string> = {
  WARN: colors.yellow,
  ERROR: colors.red,
  FATAL: colors.red,
};

/** A line for the event and, unless `full`, one more that sums up the rest of it. */
export function eventLines(event: Doc<"events">, full: boolean): string[] {
  const { message = "", "log.level": level = "", "spark.task.id": tid, "spark.task.candidates": candidates } = event;
  const [first, ...rest] = safe(message).split("\n");
  const process =
    event["spark.role"] === "driver"
      ? "driver"
      : event["spark.executor.id"]
        ? `executor ${event["spark.executor.id"]}`
        : "";
  const task =
    tid !== undefined
      ? `TID ${tid}`
      : candidates
        ? `TID ${candidates.slice(0, 4).join("|")}${candidates.length > 4 ? "|…" : ""}`
        : "";
  const who = oneLine([event["spark.run.id"], process, task].filter(Boolean).join(" "));
  const shown = full || first!.length <= 300 ? first : `${first!.slice(0, 300)}…`;
  const head = `${colors.dim(formatTime(event["@timestamp"]))} ${(LEVEL_COLORS[level] ?? String)(oneLine(level).padEnd(5))} ${colors.cyan(who)}  ${shown}`;
  if (full) return [head, ...rest];
  if (rest.length === 0 && shown === first) return [head];
  const fault = event["stack.torn"] ? "torn" : event["stack.fingerprint"] ? faultName(event) : "";
  return [
    head,
    `    ${fault && `${colors.bold(oneLine(fault))}  `}${colors.dim(`+${rest.length} lines: sparktail show ${event["event.id"]}`)}`,
  ];
}

export function fieldLines(doc: object): string[] {
  const fields = Object.entries(doc)
    .filter(([name, value]) => name !== "message" && value !== undefined)
    .sort(([a], [b]) => (a < b ? -1 : 1));
  const width = Math.max(...fields.map(([name]) => name.length));
  return fields.map(
    ([name, value]) => `${colors.dim(name.padEnd(width))}  ${oneLine(Array.isArray(value) ? value.join(", ") : value)}`,
  );
}
