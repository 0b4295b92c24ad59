/** Flags, their `SPARKTAIL_*` variables, and the parsing of their values. */
import { type Command, InvalidArgumentError, Option } from "commander";
import { parseDuration } from "../enrich/durations.ts";
import { KNOWN_DATES, parseStamp } from "../ingest/dates.ts";

type Parser = (value: string, previous: never) => unknown;

/** `--stuck-after` is also `SPARKTAIL_STUCK_AFTER`. */
export function option(flags: string, about: string, parse?: Parser, fallback?: string): Option {
  const made = new Option(flags, about);
  const variable = `SPARKTAIL_${made.name().toUpperCase().replaceAll("-", "_")}`;
  // Commander takes any value of a switch's variable for "on", and an empty one for a value.
  if (!(made.required ? /^$/ : /^(?:|0|false|no)$/i).test(process.env[variable] ?? "unset")) made.env(variable);
  if (parse) made.argParser(parse as (value: string, previous: unknown) => unknown);
  return fallback === undefined ? made : made.default(parse ? parse(fallback, undefined as never) : fallback, fallback);
}

export function addOptions(command: Command, heading: string, options: Option[]): Command {
  for (const each of options) command.addOption(each.helpGroup(heading));
  return command;
}

export function duration(text: string): number {
  const value = parseDuration(text);
  if (!value) throw new InvalidArgumentError("Give a number and a unit, such as 90s, 10m or 7d.");
  return value;
}

export function count(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("Give a whole number.");
  return Number(text);
}

/** 0 is no limit. */
export const limit = (text: string): number => count(text) || Infinity;

/** To ISO 8601. A time with no zone is in UTC, as all output is. */
export function time(text: string): string {
  const full = /^[\d-]{10}$/.test(text) ? `${text} 00:00:00` : text.replace(/([ T]\d\d:\d\d)(?![:\d])/, "$1:00");
  const stamp = parseStamp(full, KNOWN_DATES);
  if (stamp) return new Date(stamp.wall - (stamp.offsetMinutes ?? 0) * 60_000).toISOString();
  if (!/^[\d.]+\s*[a-z]+$/i.test(text))
    throw new InvalidArgumentError("Give a time such as 2025-06-01T10:00, or an age such as 2h.");
  return new Date(Date.now() - duration(text)).toISOString();
}

export function zone(text: string): string {
  if (text === "UTC") return text;
  try {
    return new Intl.DateTimeFormat("en", { timeZone: text }).resolvedOptions().timeZone;
  } catch {
    throw new InvalidArgumentError("Give a zone such as UTC or Europe/Madrid.");
  }
}

export const repeated = (text: string, previous: string[] = []): string[] => [...previous, text];
export const list = (text: string, previous: string[] = []): string[] => [
  ...previous,
  ...text
    .split(",")
    .map((item) => item.trim())
    .filter(Boolean),
];

export const DEFAULT_STUCK_AFTER_MS = 60_000;

export const stuckAfterOption = (): Option =>
  option(
    "--stuck-after <duration>",
    "how long a task runs before it can be stuck (default: what its run was ingested with, or 60s)",
    duration,
  );
