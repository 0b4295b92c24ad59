/** How often, and how many, Python workers dump. */

export interface CadenceState {
  interval?: number;
  /** When each worker last printed a header. */
  headers: Record<number, number>;
  /** The latest of Spark's own dumps: its estimated time, and how many tasks were running. */
  counted: [time: number, tasks: number][];
}

/** Where neither tasks nor cores are known. Too high a number only makes times and verdicts later. */
export const ASSUMED_WORKERS = 4;
const MAX_WORKERS = 256;

export function sawHeader(state: CadenceState, pid: number, time: number): void {
  const before = state.headers[pid];
  if (before !== undefined && time > before) state.interval = time - before;
  state.headers[pid] = time;
  const known = Object.entries(state.headers);
  for (const [other, last] of known) {
    if (time - last > 2.5 * (state.interval ?? Infinity) || (known.length > MAX_WORKERS && last < time))
      delete state.headers[Number(other)];
  }
}

/**
 * The earliest that one of Spark's own dumps can have been taken. They have no time, but each worker dumps once an
 * interval: with k workers, a dump comes at least an interval after the k-th before it.
 */
export function countDump(state: CadenceState, interval: number, workers: number, earliest: number): number {
  const { counted } = state;
  state.interval = interval;
  const most = Math.max(workers, ...counted.slice(-workers).map(([, tasks]) => tasks));
  const time = Math.max(earliest, (counted.at(-most)?.[0] ?? -Infinity) + interval);
  if (counted.push([time, workers]) > 2 * most) counted.shift();
  return time;
}
