/** How durations, tasks and stacks are put into words, wherever they are shown. */
import type { Fields } from "../index-templates/fields.ts";
import type { SiteFields } from "./traces.ts";

export function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)}ms`;
  const seconds = Math.round(ms / 1000);
  const parts = [
    [Math.floor(seconds / 86_400), "d"],
    [Math.floor(seconds / 3600) % 24, "h"],
    [Math.floor(seconds / 60) % 60, "m"],
    [seconds % 60, "s"],
  ] as const;
  const first = parts.findIndex(([count]) => count > 0);
  return parts
    .slice(first, first + 2)
    .filter(([count]) => count > 0)
    .map(([count, unit]) => `${count}${unit}`)
    .join(" ");
}

// toLocaleString would load the locale data, which takes longer than most commands do.
export const formatCount = (count: number): string => String(count).replace(/\B(?=(?:\d{3})+$)/g, ",");

export const plural = (count: number, noun: string): string => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

/** call_llm (sites.py:18) */
export function siteName(site: SiteFields): string | undefined {
  if (!site["stack.site.function"]) return undefined;
  const file = site["stack.site.file"]?.split(/[/\\]/).at(-1);
  return `${site["stack.site.function"]} (${file}${site["stack.site.line"] ? `:${site["stack.site.line"]}` : ""})`;
}

const WAITS: Record<string, string> = {
  socket: "waiting on a socket",
  lock: "waiting on a lock",
  subprocess: "waiting for a subprocess",
  sleep: "sleeping",
  "python-worker": "waiting for its Python worker",
  idle: "idle",
};

/** waiting on a socket in call_llm (sites.py:18), through requests.get */
export function stackName(site: SiteFields, wait: string | undefined, otherwise = "running"): string {
  const where = siteName(site);
  const through = site["stack.through"] && WAITS[wait ?? ""] ? `, through ${site["stack.through"]}` : "";
  return `${WAITS[wait ?? ""] ?? otherwise}${where ? ` in ${where}` : ""}${through}`;
}

/** task 7.0 in stage 1.0 (TID 13) on executor 1 */
export function taskName(doc: Fields<"tasks">): string {
  const executor = doc["spark.executor.id"];
  if (doc["spark.task.id"] === undefined)
    return doc["spark.role"] === "driver" ? "the driver" : executor ? `a worker of executor ${executor}` : "a process";
  const tid = `TID ${doc["spark.task.id"]}`;
  const name =
    doc["spark.task.index"] === undefined
      ? tid
      : `task ${doc["spark.task.index"]}.${doc["spark.task.attempt"]} in stage ${doc["spark.stage.id"]}.${doc["spark.stage.attempt"]} (${tid})`;
  return executor === undefined || executor === "driver" ? name : `${name} on executor ${executor}`;
}

/** ValueError in parse_price (orders.py:26), or a dump's wait and site. */
export function faultName(event: Fields<"events">): string {
  if (!event["error.type"])
    return `${event["stack.runtime"] === "jvm" ? "a JVM" : "a Python"} thread ${stackName(event, event["stack.wait"])}`;
  const where = siteName(event);
  if (where) return `${event["error.type"]} in ${where}`;
  // A worker that dies leaves only the JVM's EOFException.
  return event["spark.condition"] ? `${event["error.type"]} (${event["spark.condition"]})` : event["error.type"];
}
