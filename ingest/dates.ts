import { UserError } from "./errors.ts";
import { escapeRegExp } from "./strings.ts";

/** `source` finds a date and has no groups; `parts` takes one apart. */
export interface DateFormat {
  source: string;
  parts: RegExp;
}

/** Wall-clock time as if it were UTC, and the zone's offset where the text gives one. */
export interface Stamp {
  wall: number;
  offsetMinutes?: number;
}

const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
const ZONE = String.raw`(?<zone>Z|UTC|GMT|[+-]\d\d:?\d\d)`;

function dateFormat(...forms: string[]): DateFormat[] {
  return forms.map((form) => ({ source: form.replaceAll(/\(\?<\w+>/g, "(?:"), parts: new RegExp(`^${form}$`) }));
}

const TIME = String.raw`(?<hour>\d\d):(?<minute>\d\d):(?<second>\d\d)`;

export const KNOWN_DATES = dateFormat(
  // 25/06/01 10:00:01   2025-06-01T10:00:01,250+0000   2025-06-01, 10:00:02 UTC
  String.raw`(?<year>\d\d(?:\d\d)?)[/-](?<month>\d\d)[/-](?<day>\d\d)(?:[ T]|, )${TIME}(?:[.,](?<fraction>\d{1,9}))?(?: ?${ZONE})?`,
  // Sun Jun  1 10:00:01 2025
  String.raw`[MTWFS][a-z]{2} (?<month>[A-Z][a-z]{2}) +(?<day>\d\d?) ${TIME} (?<year>\d{4})`,
  // 20250601_100501
  String.raw`(?<year>\d{4})(?<month>\d\d)(?<day>\d\d)_(?<hour>\d\d)(?<minute>\d\d)(?<second>\d\d)`,
);

const LETTERS: Record<string, (count: number) => string> = {
  y: (count) => String.raw`(?<year>\d{${count === 2 ? 2 : 4}})`,
  M: (count) => (count > 2 ? "(?<month>[A-Za-z]{3})[a-z]*" : String.raw`(?<month>\d\d?)`),
  d: () => String.raw`(?<day>\d\d?)`,
  H: () => String.raw`(?<hour>\d\d?)`,
  h: () => String.raw`(?<hour>\d\d?)`,
  a: () => "(?<half>[AP]M)",
  m: () => String.raw`(?<minute>\d\d)`,
  s: () => String.raw`(?<second>\d\d)`,
  S: () => String.raw`(?<fraction>\d{1,9})`,
  E: () => "[A-Za-z]{3,9}",
  Z: () => ZONE,
  X: () => ZONE,
  z: () => `(?:${ZONE}|[A-Z]{3,5})`,
};

const NAMED: Record<string, string> = {
  ABSOLUTE: "HH:mm:ss,SSS",
  COMPACT: "yyyyMMddHHmmssSSS",
  DATE: "dd MMM yyyy HH:mm:ss,SSS",
  ISO8601_BASIC: "yyyyMMdd'T'HHmmss,SSS",
};

/** Compiles the argument of log4j's `%d{…}`. */
export function compileDate(format: string | undefined): DateFormat {
  const letters = NAMED[format ?? ""] ?? format;
  if (!letters || /^(ISO8601|DEFAULT)/.test(letters)) return KNOWN_DATES[0]!;
  const form = letters.replaceAll(/'([^']*)'|([A-Za-z])\2*|./g, (token, quoted?: string, letter?: string) => {
    if (!letter) return quoted === "Z" ? ZONE : token === " " ? " +" : escapeRegExp(quoted ?? token);
    if (!LETTERS[letter])
      throw new UserError(`--pattern: the date letter "${letter}" in %d{${format}} is not supported`);
    return LETTERS[letter](token.length);
  });
  return dateFormat(form)[0]!;
}

/** Undefined if the text is no full, real date. */
export function parseStamp(text: string, formats: readonly DateFormat[]): Stamp | undefined {
  for (const { parts } of formats) {
    const found = parts.exec(text)?.groups;
    if (!found?.year || !found.month || !found.day) continue;
    const year = Number(found.year) + (found.year.length === 2 ? 2000 : 0);
    const month = found.month.length === 3 ? MONTHS.indexOf(found.month.toLowerCase()) : Number(found.month) - 1;
    const day = Number(found.day);
    const written = Number(found.hour ?? 0);
    const hour = found.half ? (written % 12) + (found.half === "PM" ? 12 : 0) : written;
    if (year < 1970 || year > 2999 || month < 0 || month > 11 || day < 1 || day > 31 || hour > 23) return undefined;
    const millis = found.fraction ? Number(found.fraction.padEnd(3, "0").slice(0, 3)) : 0;
    const wall = Date.UTC(year, month, day, hour, Number(found.minute ?? 0), Number(found.second ?? 0), millis);
    return { wall, offsetMinutes: found.zone === undefined ? undefined : offsetOf(found.zone) };
  }
  return undefined;
}

function offsetOf(zone: string): number {
  if (zone.length < 5) return 0;
  return (zone[0] === "-" ? -1 : 1) * (Number(zone.slice(1, 3)) * 60 + Number(zone.slice(-2)));
}
