import { taskName } from "../../enrich/wording.ts";
import type { Frame, Stage, Task } from "../html/model.ts";

export const UNKNOWN = "unknown";

// The store has the epoch for a record with no time.
const utc = (time: number | string | undefined, from: number, to: number): string =>
  time && +new Date(time) > 0 ? new Date(time).toISOString().slice(from, to).replace("T", " ") : UNKNOWN;

export const clock = (time: number | string | undefined): string => utc(time, 11, 19);
export const dateTime = (time: number | string | undefined): string => utc(time, 0, 19);
export const dayAndMinute = (time: number | string | undefined): string => utc(time, 5, 16);

export const capitalised = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export const stageName = ({ id, attempt }: Stage): string => `Stage ${id}${attempt ? `.${attempt}` : ""}`;

export function describeTask({ tid, index, attempt, executor, stage }: Task, stages: readonly Stage[]): string {
  const its = stage === undefined ? undefined : stages[stage];
  return taskName({
    "spark.task.id": tid,
    "spark.task.index": index,
    "spark.task.attempt": attempt,
    "spark.stage.id": its?.id,
    "spark.stage.attempt": its?.attempt,
    "spark.executor.id": executor,
  });
}

/** Without a JVM class's package. */
export const functionOf = (frame: Frame): string => frame.function.replace(/^(?:[a-z_]\w*\.)+(?=[A-Z].*\.)/, "");

/** sites.py:18 */
export const placeOf = ({ file, line }: Frame): string => `${file.split(/[/\\]/).at(-1)}${line ? `:${line}` : ""}`;

/** The first few of the packages that frames pass through. */
export function packagesOf(frames: readonly Frame[], most: number): string {
  const names = [...new Set(frames.map((frame) => frame.package))].filter((name) => name !== "");
  return [...names.slice(0, most), ...(names.length > most ? ["…"] : [])].join(", ");
}

/** As a word of a shell command. An ID comes from a log, and the reader may paste the command. */
export const quoted = (word: string): string =>
  /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
