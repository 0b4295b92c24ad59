import type { Doc, Fields } from "../index-templates/fields.ts";

/** A task as a message or a thread names it. Older Spark gives only the TID. */
export interface TaskName {
  id: number;
  index: number | undefined;
  attempt: number | undefined;
  stage: number | undefined;
  stageAttempt: number | undefined;
}

export interface Repeated {
  readonly text: string;
}

/** An event in the form that is cheap to make. `eventDoc` gives its fields. */
export interface LogEvent {
  /** The two parts of its ID. */
  anchor: string;
  distance: number;
  sequence: number;
  time: number;
  /** The day of its index, or `undated` if its stream has no times. A replay gives the same. */
  day: string;
  message: string;
  level: string | undefined;
  logger: string | undefined;
  thread: string | undefined;
  /** The task that the record itself states. */
  task: TaskName | undefined;
  /** The same object for all events of a session. */
  origin: Fields<"events">;
  flags: readonly string[] | undefined;
  dumpId: string | undefined;
  /** The fields of a thread, as one object for all threads with that stack. */
  stack: Fields<"events"> | undefined;
  /** The end of the message, likewise. */
  repeated: Repeated | undefined;
  /** The rarer fields. */
  details: Fields<"events"> | undefined;
}

export const idOf = ({ anchor, distance }: LogEvent): string => anchor + distance.toString(36);

const twoDigits = (number: number): string => (number < 10 ? `0${number}` : `${number}`);
const REMEMBERED = 251;
const times = new Float64Array(REMEMBERED).fill(NaN);
const texts = new Array<string>(REMEMBERED).fill("");
let hour = NaN;
let hourText = "";

/** `toISOString`, for times that are mostly the same as one just before. */
export function iso(time: number): string {
  const slot = (time >>> 0) % REMEMBERED;
  if (times[slot] === time) return texts[slot]!;
  if (Math.floor(time / 3_600_000) !== hour)
    hourText = new Date((hour = Math.floor(time / 3_600_000)) * 3_600_000).toISOString().slice(0, -10);
  const within = Math.floor(time - hour * 3_600_000);
  const seconds = `${twoDigits(Math.floor(within / 60_000))}:${twoDigits(Math.floor(within / 1000) % 60)}`;
  times[slot] = time;
  return (texts[slot] = [hourText, seconds, ".", String(1000 + (within % 1000)).slice(1), "Z"].join(""));
}

/** The day as it ends an index's name: 2025.06.01. */
export const indexDay = (time: number): string => iso(time).slice(0, 10).replaceAll("-", ".");

export const isoOrNothing = (time: number | undefined): string | undefined => (time ? iso(time) : undefined);

export const taskFields = (task: TaskName): Fields<"events"> & Fields<"tasks"> => ({
  "spark.stage.id": task.stage,
  "spark.stage.attempt": task.stageAttempt,
  "spark.task.id": task.id,
  "spark.task.index": task.index,
  "spark.task.attempt": task.attempt,
});

const STATED = { "spark.task.basis": "stated" };

export function eventDoc(event: LogEvent, ingested: string): Doc<"events"> {
  const doc: Doc<"events"> = {
    "@timestamp": iso(event.time),
    "event.id": idOf(event),
    "event.ingested": ingested,
    "event.sequence": event.sequence,
    message: event.message,
    "log.level": event.level,
    "log.logger": event.logger,
    "log.flags": event.flags as string[] | undefined,
    "process.thread.name": event.thread,
    "stack.dump.id": event.dumpId,
  };
  return Object.assign(
    doc,
    event.origin,
    event.task && taskFields(event.task),
    event.task && STATED,
    event.stack,
    event.details,
  );
}
