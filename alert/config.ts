import { readFileSync } from "node:fs";
import { parse } from "yaml";
import * as z from "zod";
import { parseDuration } from "../enrich/durations.ts";
import { WAITS } from "../enrich/waits.ts";
import { messageOf, UserError } from "../ingest/errors.ts";
import { LOGS_STOPPED_MS } from "../store/verdicts.ts";

const duration = z.string().transform(parseDuration).pipe(z.number("expected a duration such as 10m"));
const severity = (
  fallback: "critical" | "warning",
): z.ZodDefault<z.ZodEnum<{ critical: "critical"; warning: "warning" }>> =>
  z.enum(["critical", "warning"]).default(fallback);

/** A rule is on with its defaults unless the file says otherwise; `false` turns it off. */
const rule = <Shape extends z.ZodRawShape>(shape: Shape): z.ZodType<z.output<z.ZodObject<Shape>> | undefined> =>
  z.preprocess(
    (value) => (value === false ? undefined : value === true || value == null ? {} : value),
    z.strictObject(shape).optional(),
  );

const repeat = z.strictObject({
  name: z.string().default("repeated-stack"),
  count: z.int().positive().default(5),
  window: duration.prefault("10m"),
  /** Counts dumps with this wait, instead of errors. */
  wait: z.enum(WAITS).exclude(["idle"]).optional(),
  severity: severity("warning"),
});

const RULES = z.strictObject({
  stuck: rule({ severity: severity("critical") }),
  suspect: rule({ times: z.number().positive().default(10), severity: severity("warning") }),
  "logs-stopped": rule({ after: duration.default(LOGS_STOPPED_MS), severity: severity("warning") }),
  "new-stack": rule({ "earlier-runs": z.int().positive().default(1), severity: severity("warning") }),
  repeats: z.preprocess((value) => (value === false ? [] : value), z.array(repeat)),
});

export type Rules = z.output<typeof RULES>;
export type RepeatRule = z.output<typeof repeat>;

const DEFAULTS = { stuck: {}, suspect: {}, "logs-stopped": {}, "new-stack": {}, repeats: [{}] };

/** YAML or JSON. */
export function loadRules(path: string | undefined): Rules {
  let given: unknown;
  try {
    given = path === undefined ? {} : (parse(readFileSync(path, "utf8")) ?? {});
  } catch (error) {
    throw new UserError(`${path}: ${messageOf(error).split("\n")[0]}`);
  }
  const result = RULES.safeParse(typeof given === "object" ? { ...DEFAULTS, ...given } : given);
  if (result.success) return result.data;
  const { path: where, message } = result.error.issues[0]!;
  throw new UserError(`${path}: ${where.length > 0 ? `${where.join(".")}: ` : ""}${message}`);
}
