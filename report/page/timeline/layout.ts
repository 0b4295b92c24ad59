/** Where each task goes: a lane for each executor, and in it a row for each task that ran at once. */
import { groupBy } from "../../../enrich/group-by.ts";
import type { Task } from "../../html/model.ts";
import type { Run } from "../data.ts";

export interface Interval {
  start: number;
  end: number;
}

export type Bar = Interval & { task: Task; row: number };

export interface Row {
  top: number;
  height: number;
  /** In order of time, and not overlapping. */
  bars: Bar[];
}

export interface Lane {
  name: string;
  top: number;
  height: number;
  dumps: number[];
}

export interface Layout extends Interval {
  lanes: Lane[];
  rows: Row[];
  /** By TID. */
  bars: Map<number, Bar>;
  /** Those that did not simply finish, the worst last, to be painted over the others. */
  notable: Bar[];
  height: number;
}

export const MAX_VIEW_HEIGHT = 440;
export const LANE_PADDING = 4;
/** A hung task's bar is this thick however thin its row is. */
export const MIN_INCIDENT_HEIGHT = 8;
const DUMP_STRIP = 9;
const ROW_HEIGHT = { least: 3, most: 22 };
const MIN_LANE_HEIGHT = 20;

/** Puts each in the first row that is free. One that took no time must not be hidden by the next. */
export function packRows<T extends Interval>(items: readonly T[]): T[][] {
  const rows: T[][] = [];
  for (const item of items.toSorted((a, b) => a.start - b.start || a.end - b.end)) {
    const row = rows.find((each) => each.at(-1)!.end <= item.start && each.at(-1)!.start < item.start);
    if (row) row.push(item);
    else rows.push([item]);
  }
  return rows;
}

export const LOOKS = ["finished", "killed", "running", "suspect", "failed", "stuck"] as const;
export type Look = (typeof LOOKS)[number];
export const lookOf = ({ verdict, state }: Task): Look => (verdict as Look | undefined) ?? state;

const laneName = (process: string): string =>
  process === "driver" ? "Driver" : process === "" ? "Unknown" : `Executor ${process}`;

export function layOut({ tasks, dumpTimes }: Run): Layout {
  const bars = tasks.flatMap((task): Bar[] =>
    task.start === undefined ? [] : [{ task, start: task.start, end: task.start + (task.duration ?? 0), row: 0 }],
  );
  const byProcess = groupBy(bars, ({ task }) => task.executor ?? "");
  const dumpsOf = new Map(dumpTimes);
  const packed = [...new Set([...byProcess.keys(), ...dumpsOf.keys()])]
    .sort((a, b) => (Number(a) + 1 || 0) - (Number(b) + 1 || 0) || (a < b ? -1 : 1))
    .map((process) => ({ process, rows: packRows(byProcess.get(process) ?? []), dumps: dumpsOf.get(process) ?? [] }));

  const room = MAX_VIEW_HEIGHT - packed.length * 2 * LANE_PADDING - dumpsOf.size * DUMP_STRIP;
  const rowCount = packed.reduce((sum, { rows }) => sum + rows.length, 0);
  const rowHeight = Math.max(ROW_HEIGHT.least, Math.min(ROW_HEIGHT.most, Math.floor(room / rowCount)));
  const lanes: Lane[] = [];
  const rows: Row[] = [];
  let top = 0;
  for (const { process, rows: own, dumps } of packed) {
    own.forEach((row, at) => {
      for (const bar of row) bar.row = rows.length;
      rows.push({ top: top + LANE_PADDING + at * rowHeight, height: rowHeight, bars: row });
    });
    const needed = own.length * rowHeight + 2 * LANE_PADDING + (dumps.length > 0 ? DUMP_STRIP : 0);
    const height = Math.max(MIN_LANE_HEIGHT, needed);
    lanes.push({ name: laneName(process), top, height, dumps });
    top += height;
  }

  const spans = [...bars, ...dumpTimes.map(([, times]) => ({ start: times[0]!, end: times.at(-1)! }))];
  const start = spans.reduce((least, span) => Math.min(least, span.start), Infinity);
  const rank = ({ task }: Bar): number => LOOKS.indexOf(lookOf(task));
  return {
    lanes,
    rows,
    bars: new Map(bars.map((bar) => [bar.task.tid, bar])),
    notable: bars.filter((bar) => rank(bar) > 0).sort((a, b) => rank(a) - rank(b)),
    height: top,
    start,
    end: spans.reduce((most, span) => Math.max(most, span.end), start + 1000),
  };
}

const distance = ({ start, end }: Interval, time: number): number => Math.max(0, start - time, time - end);

const nearest = (bars: readonly Bar[], time: number): Bar | undefined =>
  bars.reduce<Bar | undefined>((a, b) => (a && distance(a, time) < distance(b, time) ? a : b), undefined);

/** `slack` is in milliseconds. What is painted on top is found first. */
export function barAt({ rows, notable }: Layout, y: number, time: number, slack: number): Bar | undefined {
  const row = rows.findIndex(({ top, height }) => y >= top && y < top + height);
  const isClose = (bar: Bar): boolean => bar.row === row && distance(bar, time) <= slack;
  const isIncidentOver = (bar: Bar): boolean => {
    const { top, height } = rows[bar.row]!;
    return !!bar.task.verdict && Math.abs(top + height / 2 - y) <= MIN_INCIDENT_HEIGHT / 2 && distance(bar, time) === 0;
  };
  return (
    notable.findLast(isIncidentOver) ??
    nearest(notable.filter(isClose), time) ??
    nearest(rows[row]?.bars.filter(isClose) ?? [], time)
  );
}

/** The bar that a key leads to: the same one at an edge, and none for a key that doesn't move. */
export function neighbour({ rows }: Layout, from: Bar, key: string): Bar | undefined {
  const { bars } = rows[from.row]!;
  const inRow = (step: number): Bar => bars[bars.indexOf(from) + step] ?? from;
  const across = (step: number): Bar => nearest(rows[from.row + step]?.bars ?? [], from.start + 1) ?? from;
  const moves: Record<string, () => Bar | undefined> = {
    ArrowLeft: () => inRow(-1),
    ArrowRight: () => inRow(1),
    ArrowUp: () => across(-1),
    ArrowDown: () => across(1),
    Home: () => bars[0],
    End: () => bars.at(-1),
  };
  return moves[key]?.();
}
