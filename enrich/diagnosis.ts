/** Turns one run's facts into its incidents and its summary. Pure. */
import type { Doc } from "../index-templates/fields.ts";
import { toKql } from "../index-templates/kql.ts";
import { dumpsOf } from "../index-templates/queries.ts";
import { howToGetDumps } from "./advice.ts";
import { iso, isoOrNothing } from "./event.ts";
import { isInMidRun, type SessionFact } from "./facts.ts";
import { judgeProcess, judgeTask, type StageStats } from "./incidents.ts";
import { Matcher } from "./matching.ts";
import type { Span, Timeline } from "./timeline.ts";
import { formatDuration, plural } from "./wording.ts";

export interface Evidence {
  timeline: Timeline;
  /** The tasks that are running, or ran for at least the threshold. */
  spans: Span[];
  /** For the stages of long tasks, by `stageKey`. */
  stages: Map<string, StageStats>;
}

export interface Diagnosis {
  run: Doc<"runs">;
  incidents: Doc<"incidents">[];
  /** Tasks whose end no log states, as they were still running when their process stopped. */
  presumedEnded: Doc<"tasks">[];
}

export const stageKey = (task: Partial<Doc<"tasks">>): string =>
  `${task["spark.stage.id"]}.${task["spark.stage.attempt"]}`;
export const byTask = (a: Doc<"incidents">, b: Doc<"incidents">): number =>
  (a["spark.task.id"] ?? -1) - (b["spark.task.id"] ?? -1);
export const isLong = ({ start, until }: Span, stuckAfter: number): boolean => until - start >= stuckAfter;

export function diagnose({ timeline, spans, stages }: Evidence, stuckAfter: number): Diagnosis {
  const { sessions, ended } = timeline;
  const first = <K extends keyof SessionFact>(key: K): SessionFact[K] | undefined =>
    sessions.find((session) => session[key])?.[key];
  const version = first("version");
  const matcher = new Matcher(timeline, spans);
  const incidents: Doc<"incidents">[] = [];
  const unjudged: Span[] = [];
  for (const span of spans.filter((each) => isLong(each, stuckAfter))) {
    const stage = stages.get(stageKey(span.task));
    const match = matcher.match(span);
    const incident = stage && judgeTask(span, stage, match, stuckAfter, version);
    if (incident) incidents.push(incident);
    else if (span.running && !stage?.finished && !match) unjudged.push(span);
  }

  const driverLogsTasks = timeline.drivers.some(({ tasks }) => tasks.started > 0);
  const isLocal = spans.some(({ executor }) => executor === "driver");
  for (const session of sessions) {
    const tasksKnown =
      session.tasks.started > 0 ||
      (session.executor !== undefined && driverLogsTasks) ||
      sessions.some(
        (other) => other.tasks.started > 0 && (session.executor === undefined || other.executor === session.executor),
      );
    if (session.role === "driver" ? !isLocal : !tasksKnown)
      incidents.push(...judgeProcess(session, stuckAfter, ended !== undefined, version));
  }
  for (const incident of incidents) {
    incident["spark.app.name"] = first("name");
    incident["evidence.query"] = toKql(dumpsOf(incident));
  }

  const start = Math.min(
    ...sessions.flatMap((session) => timeline.at(session, session.start) || []),
    timeline.lastSeen,
  );
  const followed = Math.max(0, ...sessions.map(({ readAt }) => readAt ?? 0));
  const end = ended === undefined ? Math.max(timeline.lastSeen, followed) : timeline.lastSeen;
  // A lost executor's log also stops, but then the driver has ended its tasks.
  const awaited = sessions.filter(
    (session) =>
      session.readAt &&
      isInMidRun(session) &&
      (session.role === "driver" || spans.some(({ running, executor }) => running && executor === session.executor)),
  );
  const started = countTasks(sessions, "started");
  const gaps = gapsOf(sessions, started, unjudged, version);
  const failing = timeline.drivers.some((driver) => driver.failing);
  return {
    incidents: incidents.sort(byTask),
    presumedEnded: spans
      .filter(({ presumedEnd }) => presumedEnd)
      .map(({ task, start, until, presumedEnd }) => ({
        ...task,
        state: "killed",
        reason: presumedEnd,
        "event.end": iso(until),
        duration_ms: until - start,
      })),
    run: {
      "event.id": sessions[0]!.run,
      "@timestamp": iso(start),
      "spark.run.id": sessions[0]!.run,
      "spark.app.id": first("app"),
      "spark.app.name": first("name"),
      "spark.version": version,
      "event.start": isoOrNothing(start),
      "event.end": isoOrNothing(end),
      duration_ms: start ? end - start : undefined,
      outcome: ended !== undefined ? (failing ? "failed" : "succeeded") : awaited.length > 0 ? "running" : "unknown",
      followed_at: isoOrNothing(Math.min(followed, ...awaited.map(({ readAt }) => readAt!))),
      "tasks.started": started,
      "tasks.failed": countTasks(sessions, "failed"),
      "tasks.running": spans.filter(({ running }) => running).length,
      "incidents.stuck": incidents.filter(({ verdict }) => verdict === "stuck").length,
      "incidents.suspect": incidents.filter(({ verdict }) => verdict === "suspect").length,
      stuck_after_ms: stuckAfter,
      gaps: gaps.length > 0 ? gaps : undefined,
    },
  };
}

/** The driver and the executors count the same tasks, and either may have logged less. */
function countTasks(sessions: readonly SessionFact[], count: "started" | "failed"): number {
  const most = new Map<string, number>();
  for (const { role, executor, key, tasks } of sessions) {
    const process = role === "driver" ? role : (executor ?? key);
    most.set(process, Math.max(most.get(process) ?? 0, tasks[count]));
  }
  const driver = most.get("driver") ?? 0;
  return Math.max(
    driver,
    [...most.values()].reduce((sum, each) => sum + each, -driver),
  );
}

function gapsOf(
  sessions: readonly SessionFact[],
  started: number,
  unjudged: Span[],
  version: string | undefined,
): string[] {
  const gaps: string[] = [];
  if (started === 0)
    gaps.push("No log shows a task starting. Spark logs that at INFO, in the driver and in each executor.");
  else if (sessions.every(({ lastSeen }) => lastSeen === 0))
    gaps.push("The logs have no full dates, so tasks can't be timed.");
  if (unjudged.length > 0) {
    const longest = Math.max(...unjudged.map(({ start, until }) => until - start));
    gaps.push(
      `${plural(unjudged.length, "task")} ran for up to ${formatDuration(longest)} with no finished sibling and no dump. ${howToGetDumps(version)}`,
    );
  }
  return gaps;
}
