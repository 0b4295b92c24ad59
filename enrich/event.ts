import type { Doc, Fields } from "../index-templates/fields.ts";

/** A task as a message or a thread names it. Older Spark gives only the TID. */
export interface TaskName {
  id: number;
  index: number | undefined;
  attempt: number | undefined;
  stage: number | undefined;
  stageAttempt: number | undefined;
}

/** An event in the form that is cheap to make. `eventDoc` gives its fields. */
export interface LogEvent {
  id: string;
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
  /** The rarer fields. */
  details: Fields<"events"> | undefined;
}

let lastSecond = NaN;
let lastPrefix = "";

export function iso(time: number): string {
  const second = Math.floor(time / 1000);
  if (second !== lastSecond) lastPrefix = new Date((lastSecond = second) * 1000).toISOString().slice(0, -4);
  const millis = Math.floor(time - second * 1000);
  return millis === 0 ? `${lastPrefix}000Z` : `${lastPrefix}${String(millis).padStart(3, "0")}Z`;
}

export const isoOrNothing = (time: number | undefined): string | undefined => (time ? iso(time) : undefined);

export const taskFields = (task: TaskName): Fields<"events"> & Fields<"tasks"> => ({
  "spark.stage.id": task.stage,
  "spark.stage.attempt": task.stageAttempt,
  "spark.task.id": task.id,
  "spark.task.index": task.index,
  "spark.task.attempt": task.attempt,
});

export function eventDoc(event: LogEvent, ingested: string): Doc<"events"> {
  const doc: Doc<"events"> = {
    "@timestamp": iso(event.time),
    "event.id": event.id,
    "event.ingested": ingested,
    "event.sequence": event.sequence,
    message: event.message,
    "log.level": event.level,
    "log.logger": event.logger,
    "process.thread.name": event.thread,
  };
  return Object.assign(
    doc,
    event.origin,
    event.task && { ...taskFields(event.task), "spark.task.basis": "stated" },
    event.details,
  );
}
