/** Works out which series of dumps is which task's. */
import type { SessionFact } from "./facts.ts";
import { COMPUTING, ENOUGH_DUMPS, type Series, workersAt } from "./series.ts";
import type { Span, Timeline } from "./timeline.ts";
import { isWaiting } from "./waits.ts";

export interface Match {
  /** The task shows one of these. */
  series: Series[];
  /** It surely does, in its last three dumps or more. */
  sure: boolean;
}

type Placed = Series & { session: SessionFact };

const SLACK_MS = 2000;

export class Matcher {
  private readonly series: Placed[];

  /** `spans` are the long and the running tasks. */
  constructor(
    timeline: Timeline,
    private readonly spans: readonly Span[],
  ) {
    this.series = timeline.sessions.flatMap((session) => {
      const at = (time: number): number => timeline.at(session, time);
      return session.series.map((series) => ({
        ...series,
        session,
        first: at(series.first),
        last: at(series.last),
        closed: series.closed && at(series.closed),
        workers: series.workers.map(([from, count]): [number, number] => [at(from), count]),
      }));
    });
  }

  /** Undefined if no dump can be this task's. */
  match(span: Span): Match | undefined {
    const stated = this.series.filter((series) => series.tid === span.tid && isCurrent(series, span));
    const python = stated.findLast(({ runtime }) => runtime === "python");
    const jvm = stated.findLast(({ runtime }) => runtime === "jvm");
    const exact = (series: Series): Match => ({ series: [series], sure: series.count >= ENOUGH_DUMPS });
    // A hang that timed out, after which the task went on to its end, is still what that task is about.
    const hung = span.running
      ? []
      : this.series.filter(({ tid, motion }) => tid === span.tid && motion && !motion.busy);
    const longest = [...hung, ...(python ? [python] : [])].sort(
      (a, b) => (b.motion?.asleepMs ?? 0) - (a.motion?.asleepMs ?? 0),
    )[0];
    if (longest) return exact(longest);
    // A JVM thread that waits for Python says only that the answer is in the worker.
    if (jvm && jvm.wait !== "python-worker" && isWaiting(jvm.wait)) return exact(jvm);
    return this.matchAnonymous(span) ?? (jvm && { ...exact(jvm), sure: false });
  }

  private matchAnonymous(span: Span): Match | undefined {
    const here = this.series.filter(
      (series) =>
        series.tid === undefined &&
        series.runtime === "python" &&
        ranOn(span, series.session) &&
        isCurrent(series, span) &&
        overlaps(series, span),
    );
    if (here.length === 0) return undefined;
    const computing = here.find(({ key }) => key === COMPUTING);
    const steady = here.filter(({ key, count }) => key !== COMPUTING && count >= ENOUGH_DUMPS);
    const rivals = this.spans.filter(
      (other) => other !== span && other.executor === span.executor && isRival(other, span),
    );
    const ownerOf = (series: Series): number | undefined => {
      const { owner } = series;
      const contenders = [span, ...rivals].filter(({ tid }) => owner?.alongside.includes(tid));
      return owner && contenders.length === 1 && contenders[0]!.tid === owner.tid && capacity(series, span, true) === 1
        ? owner.tid
        : undefined;
    };
    const owns = (tid: number): Series[] => {
      const claims = steady.filter((series) => ownerOf(series) === tid);
      const sole = claims.filter(({ owner }) => owner!.alongside.length === 1);
      return sole.length > 0 ? sole : claims;
    };

    const taken = rivals.filter(({ tid }) => owns(tid).length === 1);
    const open = steady.filter((series) => !taken.some(({ tid }) => owns(tid)[0] === series));
    const own = owns(span.tid);
    const waits = (own.length === 1 ? own : open).filter(({ wait }) => isWaiting(wait));
    const contenders = own.length === 1 ? [] : rivals.filter((rival) => !taken.includes(rival));
    const places = waits.reduce((sum, series) => sum + capacity(series, span, computing !== undefined, contenders), 0);

    if (places === 0) {
      const unchanged = (own.length === 1 ? own : open).filter(({ wait }) => wait === "none");
      const brief = here.filter(({ key, count }) => key !== COMPUTING && count < ENOUGH_DUMPS);
      // A loop that computes can be caught on one line a few times running.
      const lasting = unchanged.filter(({ count }) => 2 * count >= (computing?.count ?? 0));
      const series = lasting.length > 0 ? lasting : computing ? [computing] : brief;
      return series.length > 0 ? { series, sure: false } : undefined;
    }
    // Short tasks that come and go can keep up a wait between them, while this one is the worker that computes.
    const crowded = computing !== undefined && places > 1.5 * (contenders.length + 1);
    if (places > contenders.length && !crowded)
      return { series: waits.filter((series) => capacity(series, span, true) > 0), sure: true };
    return { series: computing ? [...waits, computing] : waits, sure: false };
  }
}

const ranOn = ({ executor, task }: Span, session: SessionFact): boolean =>
  session.key === task["spark.session"]
    ? session.role !== "driver" || executor === "driver"
    : executor !== undefined && session.executor === executor;

/** It was still being seen when the task ended, or still is. */
const isCurrent = ({ closed }: Series, { running, until }: Span): boolean =>
  closed === undefined || (!running && closed >= until - SLACK_MS);

function overlaps({ first, last, interval = 0, count }: Series, { start, until }: Span): boolean {
  const shared = Math.min(last, until) - Math.max(first, start);
  return shared >= (count >= ENOUGH_DUMPS ? (ENOUGH_DUMPS - 1) * interval - SLACK_MS : 0) && last >= start;
}

/** It ran through the later half of `span`, so a stack that lasted as long may be its. */
const isRival = (other: Span, span: Span): boolean =>
  other.until >= span.until - SLACK_MS && other.start <= span.until - Math.min((span.until - span.start) / 2, 60_000);

/** How many workers the series stands for at the task's end. Tearing hides dumps, so without `strict` it rounds up more. */
function capacity(series: Series, span: Span, strict: boolean, contenders: readonly Span[] = []): number {
  const workers = workersAt(series, span.until);
  let count = Math.max(1, Math.ceil(strict ? workers - 0.3 : workers * 1.5 - 0.9));
  // Counted times assume that every running task dumps, which is safe only within one stage.
  if (series.counted)
    count = Math.min(
      count,
      1 + contenders.filter(({ task }) => task["spark.stage.id"] === span.task["spark.stage.id"]).length,
    );
  // Workers that still showed it well after the task had ended were other tasks'.
  const later = span.until + 5 * (series.interval ?? 0) + SLACK_MS;
  if (span.running || series.last < later) return count;
  return workers - workersAt(series, later) >= 0.5 ? count : 0;
}
