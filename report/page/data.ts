/** Reads the data that the file carries. */
import { toRows } from "../html/columns.ts";
import type { Frame, RunDetail, RunSummary, Task } from "../html/model.ts";

export type Run = RunSummary & Omit<RunDetail, "tasks"> & { tasks: Task[]; byTid: Map<number, Task> };

export async function unpack<T>(id: string): Promise<T> {
  const binary = atob(document.getElementById(id)!.textContent);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json() as Promise<T>;
}

export async function loadRun(summary: RunSummary, id: string): Promise<Run> {
  const detail = await unpack<RunDetail>(id);
  const tasks = toRows(detail.tasks);
  return { ...summary, ...detail, tasks, byTid: new Map(tasks.map((task) => [task.tid, task])) };
}

/** Innermost first. */
export const framesOf = ({ stacks, frames }: Run, stack: number): Frame[] => stacks[stack]!.map((at) => frames[at]!);

/** Splits a stack into single frames of the user's, and the stretches of others' between them. */
export function stretchesOf(frames: readonly Frame[]): Frame[][] {
  const stretches: Frame[][] = [];
  for (const frame of frames) {
    const last = stretches.at(-1);
    if (last && last[0]!.owner !== "user" && frame.owner !== "user") last.push(frame);
    else stretches.push([frame]);
  }
  return stretches;
}
