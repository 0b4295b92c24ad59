/** How often, and how many, Python workers dump. */

export interface CadenceState {
  interval?: number;
  /** When each worker last printed a header, oldest first. */
  headers: [pid: number, time: number][];
  /** The latest of Spark's own dumps: its estimated time, and how many tasks were running. */
  counted: [time: number, tasks: number][];
}

/** Where neither tasks nor cores are known. Too high a number only makes times and verdicts later. */
export const ASSUMED_WORKERS = 4;
const MAX_WORKERS = 256;

export function sawHeader(state: CadenceState, pid: number, time: number): void {
  const { headers } = state;
  const known = headers.findIndex(([other]) => other === pid);
  const before = known < 0 ? time : headers.splice(known, 1)[0]![1];
  if (time > before) state.interval = time - before;
  headers.push([pid, time]);
  while (headers.length > MAX_WORKERS || time - headers[0]![1] > 2.5 * (state.interval ?? Infinity)) headers.shift();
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
