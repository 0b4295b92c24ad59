/** Judges one long task, or one process, against its dumps. */
import type { Doc, Fields } from "../index-templates/fields.ts";
import { shortHash } from "../ingest/hash.ts";
import { adviceFor, howToGetDumps } from "./advice.ts";
import { iso } from "./event.ts";
import type { SessionFact } from "./facts.ts";
import type { Match } from "./matching.ts";
import { ENOUGH_DUMPS, isComputing, pidOf, type Series } from "./series.ts";
import type { Span } from "./timeline.ts";
import { isWaiting } from "./waits.ts";
import { formatDuration, plural, stackName, taskName } from "./wording.ts";

/** A stage attempt's tasks. */
export interface StageStats {
  tasks: number;
  finished: number;
  /** Of finished tasks, in rising order; a sample if there are many. */
  durations: number[];
}

const OUTLIER_FACTOR = 5;

/** Equal for incidents that have the same verdict on the same line. */
export const findingOf = (incident: Doc<"incidents">): string =>
  `${incident.verdict} ${incident["stack.fingerprint"] ?? incident["evidence.sites"]} ${incident["stack.site.line"]}`;

const describeStack = (series: Series): string =>
  stackName(
    series.site,
    series.wait,
    isComputing(series) ? "computing" : series.motion?.asleepMs ? "blocked in a native call" : "on the same line",
  );

/** The probe has seen it not run at all, for as long as the threshold. */
const isProvenStuck = ({ motion }: Series, stuckAfter: number): boolean =>
  motion !== undefined && !motion.busy && motion.asleepMs >= stuckAfter;

function evidenceOf(
  all: Series[],
  version: string | undefined,
  within: number,
): [words: string, fields: Fields<"incidents">] {
  const sites = [...new Set(all.map(describeStack))];
  // What several sites share comes last, after each one's own fix.
  const advice = all
    .flatMap((series) => adviceFor(series, version))
    .filter((line, index, lines) => !lines.includes(line, index + 1));
  const series = all.reduce((a, b) => (b.count > a.count ? b : a));
  if (sites.length > 1) {
    const wait = all.every((each) => each.wait === series.wait) ? series.wait : undefined;
    return [
      `its dumps can't be told from other tasks': it is ${sites.join(", or ")}`,
      { "stack.runtime": series.runtime, "stack.wait": wait, "evidence.sites": sites, advice },
    ];
  }
  const pid = pidOf(series);
  // Earlier tasks may have shown the same stack.
  const dumps =
    series.interval && series.holder === undefined
      ? Math.min(series.count, Math.floor(within / series.interval) + 1)
      : series.count;
  return [
    `${sites[0]}, in ${plural(dumps, "dump")}${pid === undefined ? "" : ` of PID ${pid}`}${series.motion?.asleepMs ? `; it has not run for ${formatDuration(series.motion.asleepMs)}` : ""}`,
    {
      ...series.site,
      "stack.runtime": series.runtime,
      "stack.wait": series.wait,
      "stack.fingerprint": series.fingerprint,
      "process.pid": pid,
      "evidence.dumps": dumps,
      "evidence.event": series.eventId,
      advice,
    },
  ];
}

function compareWithSiblings(
  { task, start, until }: Span,
  stage: StageStats,
): { siblings: number; finished: number; median?: number } {
  const isFinished = task.state === "finished";
  const durations = [...stage.durations];
  if (isFinished && durations.includes(until - start)) durations.splice(durations.indexOf(until - start), 1);
  const finished = stage.finished - Number(isFinished);
  const median =
    durations.length === 0
      ? undefined
      : Math.round((durations[(durations.length - 1) >> 1]! + durations[durations.length >> 1]!) / 2);
  return { siblings: Math.max(finished, (task["spark.stage.tasks"] ?? stage.tasks) - 1), finished, median };
}

/** Undefined if the task is unremarkable, or there is nothing to judge it by. */
export function judgeTask(
  span: Span,
  stage: StageStats,
  match: Match | undefined,
  stuckAfter: number,
  version: string | undefined,
): Doc<"incidents"> | undefined {
  const { "spark.stage.tasks": _, ...task } = span.task;
  const duration = span.until - span.start;
  const { siblings, finished, median } = compareWithSiblings(span, stage);
  const slow = median !== undefined && duration >= OUTLIER_FACTOR * median;
  const outlier = slow && finished >= siblings / 2;
  const waiting = match?.sure === true && match.series.every(({ wait, motion }) => isWaiting(wait) && !motion?.busy);
  const [first] = match?.series ?? [];
  // The probe has seen it move.
  if (first?.motion && first.motion.stillMs < stuckAfter) return undefined;
  const stuck = (first !== undefined && isProvenStuck(first, stuckAfter)) || (outlier && waiting);
  if (!stuck && !outlier && !(waiting && (slow || median === undefined))) return undefined;

  // Such a task's time runs on until the driver notices, or it merely started late.
  const reason = task.reason ?? "";
  const lostRace = reason.includes("another attempt succeeded") || reason.startsWith("TaskCommitDenied");
  if (lostRace && (task["spark.task.attempt"] !== 0 || !stuck)) return undefined;
  const seenToEnd =
    stuck && match!.series.some(({ first, last }) => last - Math.max(first, span.start) >= duration / 2);
  if (reason.startsWith("ExecutorLostFailure") && !seenToEnd) return undefined;

  const state = span.presumedEnd ? "killed" : task.state!;
  const lasted = `${formatDuration(duration)} ${state === "running" ? "and still running" : state === "killed" ? "until it was killed" : `until it ${state}`}`;
  const compared =
    median === undefined
      ? siblings === 0
        ? "it has no siblings to compare with"
        : siblings === 1
          ? "its sibling did not finish"
          : `none of its ${plural(siblings, "sibling")} finished`
      : `${finished === siblings ? "its" : `${finished} of its`} ${plural(siblings, "sibling")} took ${median < 1000 ? "under 1s" : `about ${formatDuration(median)}`}`;
  const [words, evidence] = match
    ? evidenceOf(match.series, version, duration)
    : ["no dump shows where it is", { advice: [howToGetDumps(version)] }];
  return {
    ...task,
    ...evidence,
    "spark.role": "executor",
    verdict: stuck ? "stuck" : "suspect",
    state,
    reason: span.presumedEnd ?? task.reason,
    "event.end": span.running ? undefined : iso(span.until),
    duration_ms: duration,
    summary: `${taskName(task)}, ${lasted}; ${compared}\n${words}`,
    "evidence.siblings": siblings,
    "evidence.siblings_finished": finished,
    "evidence.sibling_median_ms": median,
  };
}

const lengthOf = ({ first, last, motion }: Series): number => motion?.stillMs ?? last - first;

/** For a session whose tasks are unknown, or a driver: each wait that has lasted. */
export function judgeProcess(
  session: SessionFact,
  stuckAfter: number,
  runEnded: boolean,
  version: string | undefined,
): Doc<"incidents">[] {
  const lasting = session.series.filter((series) => {
    const { count, wait, motion } = series;
    return (
      isProvenStuck(series, stuckAfter) ||
      (count >= ENOUGH_DUMPS && lengthOf(series) >= stuckAfter && isWaiting(wait) && !motion?.busy)
    );
  });
  const inPython = lasting.some(({ runtime }) => runtime === "python");
  return lasting
    .filter(({ wait }) => wait !== "python-worker" || !inPython)
    .map((series) => {
      const duration = lengthOf(series);
      const start = series.last - duration;
      const proven = isProvenStuck(series, stuckAfter);
      const running = series.closed === undefined && session.ended === undefined && !runEnded;
      const [words, evidence] = evidenceOf([series], version, duration);
      const who = {
        "spark.role": session.role,
        "spark.executor.id": session.executor,
        "spark.task.id": series.tid,
        "spark.stage.id": series.stage,
      };
      const why = session.role === "driver" || proven ? "" : "; the logs have no task starts to compare it with";
      return {
        "event.id": `${session.run}/${shortHash(`${session.executor}${series.holder}${series.key}${series.first}`)}`,
        "@timestamp": iso(start),
        "spark.run.id": session.run,
        "spark.app.id": session.app,
        "spark.session": session.key,
        ...who,
        ...evidence,
        verdict: proven ? "stuck" : "suspect",
        state: running ? "running" : "finished",
        "event.start": iso(start),
        "event.end": running ? undefined : iso(series.last),
        duration_ms: duration,
        summary: `${taskName(who)}, unchanged for ${formatDuration(duration)}${running ? " so far" : ""}${why}\n${words}`,
      };
    });
}
