/** A series is one stack seen in dump after dump. It is the evidence that diagnosis works from. */
import type { Runtime } from "./frames.ts";
import type { SiteFields } from "./traces.ts";
import type { Wait } from "./waits.ts";

/** What the probe measures. */
export interface Motion {
  /** For how long it has been in the very same calls, and for how long it has not run at all. */
  stillMs: number;
  asleepMs: number;
  /** It, or what it waits for, is using CPU. */
  busy: boolean;
}

export interface Sighting {
  /** Equal for exactly the same stack. */
  key: string;
  runtime: Runtime;
  site: SiteFields;
  wait: Wait;
  fingerprint: string;
  eventId: string;
  /** Names the thread or process, where the dump does. Without it, workers that show the same stack look like one. */
  holder?: string;
  tid?: number;
  pid?: number;
  stage?: number;
  motion?: Motion;
  /** Between one worker's dumps. */
  interval?: number;
  /** Its time was counted from intervals, not read. */
  counted?: boolean;
}

export interface Series extends Sighting {
  first: number;
  last: number;
  count: number;
  /** When it was found to have gone. */
  closed?: number;
  /** How many workers showed it, from each time on. Tearing makes this a fraction. */
  workers: [from: number, count: number][];
  /** The only task that could have made all its sightings, and those that could have made the first. */
  owner?: { tid: number; alongside: number[] };
  /** The PIDs whose headers came right before it. */
  votes?: Record<number, number>;
  tracking?: { missed: number; times: number[]; possible?: number[]; atFirst?: number[] };
}

/** All stacks that wait for nothing count towards this one too, as a computing worker's stack keeps changing. */
export const COMPUTING = "computing";
export const ENOUGH_DUMPS = 3;

export const isComputing = ({ key, runtime, wait, motion }: Series): boolean =>
  motion?.busy ?? (wait === "none" && (key === COMPUTING || runtime === "jvm"));

const MAX_SERIES = 300;
const ROUNDS = 4;
const STALE_ROUNDS = 6;

export function sight(all: Series[], sighting: Sighting, time: number): Series {
  const { key, holder } = sighting;
  if (holder !== undefined) closeWhere(all, time, (other) => other.holder === holder && other.key !== key);
  let series = all.findLast((other) => other.key === key && other.holder === holder && other.tracking);
  if (!series) {
    if (all.length >= MAX_SERIES) all.splice(all.indexOf(all.reduce((a, b) => (worth(b) < worth(a) ? b : a))), 1);
    all.push(
      (series = { ...sighting, first: time, last: time, count: 0, workers: [], tracking: { missed: 0, times: [] } }),
    );
  }
  if (key === COMPUTING || sighting.motion) Object.assign(series, sighting);
  series.eventId = sighting.eventId;
  series.interval = sighting.interval;
  series.first ||= time;
  series.last = time;
  series.count++;
  series.tracking!.missed = 0;
  if (holder === undefined) countWorkers(series, time);
  return series;
}

/** Which series to give up first: closed before open, short before long, old before new. */
const worth = ({ tracking, count, first, last }: Series): number =>
  (tracking ? 60_000 : 0) + (count >= ENOUGH_DUMPS ? last - first : 0);

function countWorkers(series: Series, time: number): void {
  const { tracking, workers } = series;
  const interval = series.interval || Infinity;
  const rounds = Math.min(ROUNDS, Math.floor((time - series.first) / interval));
  const from = rounds > 0 ? time - rounds * interval : time;
  const { times } = tracking!;
  times.push(time);
  while (times.length > 1024 || times[0]! <= time - ROUNDS * interval) times.shift();
  const count = rounds > 0 ? (times.length - times.findIndex((seen) => seen > from)) / rounds : 1;
  if (workers.length > 0 && Math.abs(count - workers.at(-1)![1]) < 0.4) return;
  if (workers.at(-1)?.[0] === time) workers.pop();
  if (workers.push([time, count]) > 64) workers.shift();
}

export const workersAt = ({ workers }: Series, time: number): number =>
  (workers.findLast(([from]) => from <= time) ?? workers[0])?.[1] ?? 1;

/** Some worker has dumped, and showed only the series in `seen`. With `workers` in all, each round has that many dumps. */
export function missOthers(all: Series[], seen: readonly Series[], workers: number, time: number): void {
  closeWhere(all, time, (series) => {
    if (series.holder !== undefined || seen.includes(series)) return false;
    // A worker may come first in one round and last in the next.
    return (
      ++series.tracking!.missed > 2 * (workers - 1) || time - series.last > STALE_ROUNDS * (series.interval ?? Infinity)
    );
  });
}

/** A torn dump may have been any of them. */
export function excuse(all: Series[], workers: number): void {
  for (const { tracking } of all) if (tracking) tracking.missed = Math.max(0, tracking.missed - workers);
}

export function closeWhere(all: Series[], time: number, gone: (series: Series) => boolean): void {
  for (let index = all.length - 1; index >= 0; index--) {
    const series = all[index]!;
    if (!series.tracking || !gone(series)) continue;
    series.tracking = undefined;
    series.closed = time;
    if (series.count < ENOUGH_DUMPS) all.splice(index, 1);
  }
}

/** `eligible` are the tasks that one sighting may have come from. */
export function narrow(series: Series, eligible: number[]): void {
  const { tracking } = series;
  if (!tracking || eligible.length === 0) return;
  const possible = tracking.possible?.filter((tid) => eligible.includes(tid)) ?? [];
  if (possible.length === 0) [series.owner, tracking.atFirst] = [undefined, eligible];
  tracking.possible = possible.length > 0 ? possible : eligible;
  if (tracking.possible.length === 1) series.owner ??= { tid: tracking.possible[0]!, alongside: tracking.atFirst! };
}

/** A header is not always next to its dump, so it takes many rounds that agree. */
export function pidOf({ pid, votes = {} }: Series): number | undefined {
  const total = Object.values(votes).reduce((sum, count) => sum + count, 0);
  const leader = Object.entries(votes).find(([, count]) => count >= ENOUGH_DUMPS && count >= 0.8 * total);
  return pid ?? (leader && Number(leader[0]));
}
