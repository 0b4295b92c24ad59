/**
 * Writes events and tasks as JSON. This is the hot path: it gives what `JSON.stringify` of their documents would, several
 * times faster, by encoding once whatever many documents share.
 */
import { iso, type LogEvent, type Repeated, type TaskName } from "../enrich/event.ts";
import { type Task, type TaskBatch, taskId, taskOrigin } from "../enrich/tasks.ts";
import type { Fields } from "../index-templates/fields.ts";
import { detached } from "../ingest/strings.ts";
import type { ByteBatch } from "./byte-batch.ts";

/** What a store puts before a document: text up to the document's ID, and text after it. */
export type Action = [beforeId: string, afterId: string];

const bytesOf = (text: string): Uint8Array => Buffer.from(text);
const inside = (text: string): string => JSON.stringify(text).slice(1, -1);

/** An object's members, each after a comma. */
function members(fields: object): string {
  const json = JSON.stringify(fields);
  return json.length > 2 ? `,${json.slice(1, -1)}` : "";
}

function byObject<K extends object>(encode: (key: K) => string): (key: K) => Uint8Array {
  const known = new WeakMap<K, Uint8Array>();
  // A small Buffer would keep the whole pool that it was cut from.
  const encoder = new TextEncoder();
  return (key) => known.get(key) ?? known.set(key, encoder.encode(encode(key))).get(key)!;
}

/** For times, which are mostly the same as one just before. */
function byTime(label: string): (time: number) => Uint8Array {
  let last = NaN;
  const bytes = Buffer.from(`,"${label}":"${iso(0)}"`);
  return (time) => {
    if (time !== last) bytes.write(iso((last = time)), label.length + 5, "latin1");
    return bytes;
  };
}

const stackBytes = byObject<Fields<"events">>(members);
const repeatedBytes = byObject<Repeated>(({ text }) => inside(text));
const [timestampBytes, taskTimestampBytes, startBytes, endBytes] = [
  byTime("@timestamp"),
  byTime("@timestamp"),
  byTime("event.start"),
  byTime("event.end"),
];

const SEQUENCE = bytesOf('","event.sequence":');
const QUOTE = bytesOf('"');
const END = bytesOf("}\n");
const QUOTE_END = bytesOf('"}\n');
const STATED = bytesOf('","spark.task.basis":"stated"');
const TID = bytesOf(',"spark.task.id":');
const INDEX = bytesOf(',"spark.task.index":');
const THREAD = bytesOf(',"process.thread.name":"');
const DUMP = bytesOf(',"stack.dump.id":"');
const DURATION = bytesOf(',"duration_ms":');
const PARTITION = bytesOf(',"spark.task.partition":');
const flagsBytes = byObject<readonly string[]>((flags) => members({ "log.flags": flags }));

const sources = new Array<{ logger?: string; level?: string; bytes: Uint8Array } | undefined>(1024).fill(undefined);

/** Level and logger, up to the start of the message. */
function sourceBytes({ logger, level }: LogEvent): Uint8Array {
  // Cheaper than the hash that a Map would take, and a clash only costs time.
  const slot =
    (logger
      ? logger.length * 37 + logger.charCodeAt(logger.length >> 1) * 7 + logger.charCodeAt(logger.length - 1)
      : 0) + (level ? level.charCodeAt(0) * 101 : 0);
  const known = sources[slot & 1023];
  if (known && known.logger === logger && known.level === level) return known.bytes;
  const bytes = bytesOf(`${members({ "log.level": level, "log.logger": logger })},"message":"`);
  sources[slot & 1023] = { logger: logger && detached(logger), level: level && detached(level), bytes };
  return bytes;
}

let lastStage: TaskName | undefined;
let lastStageBytes = TID;

function writeTaskName(out: ByteBatch, task: TaskName): void {
  const { stage, stageAttempt, attempt, index, id } = task;
  if (
    stage !== undefined &&
    (stage !== lastStage?.stage || stageAttempt !== lastStage.stageAttempt || attempt !== lastStage.attempt)
  ) {
    lastStage = task;
    lastStageBytes = bytesOf(
      `${members({ "spark.stage.id": stage, "spark.stage.attempt": stageAttempt, "spark.task.attempt": attempt })},"spark.task.id":`,
    );
  }
  out.copy(stage === undefined ? TID : lastStageBytes);
  out.integer(id);
  if (index !== undefined) writeInteger(out, INDEX, index);
}

/** Each event as a line, after its action if there is one. */
export function writeEvents(
  out: ByteBatch,
  events: readonly LogEvent[],
  ingested: string,
  actionOf?: (day: string) => Action,
): void {
  let sample: LogEvent | undefined;
  let [shared, before, opening] = ["", QUOTE, QUOTE];
  for (const event of events) {
    if (event.anchor !== sample?.anchor || event.origin !== sample.origin || event.day !== sample.day) {
      if (event.origin !== sample?.origin) shared = members(event.origin);
      sample = event;
      const [beforeId, afterId] = actionOf?.(event.day) ?? ["", ""];
      before = bytesOf(beforeId + event.anchor);
      opening = bytesOf(`${afterId}{"event.ingested":"${ingested}"${shared},"event.id":"${event.anchor}`);
    }
    if (actionOf) {
      out.copy(before);
      out.integer(event.distance, 36);
    }
    out.copy(opening);
    out.integer(event.distance, 36);
    writeEventRest(out, event);
    out.endItem();
  }
}

function writeEventRest(out: ByteBatch, event: LogEvent): void {
  const { message, repeated, thread, task, stack, dumpId, details, flags } = event;
  out.copy(SEQUENCE);
  out.integer(event.sequence);
  out.copy(timestampBytes(event.time));
  out.copy(sourceBytes(event));
  out.text(repeated ? message.slice(0, -repeated.text.length) : message);
  if (repeated) out.copy(repeatedBytes(repeated));
  if (!(task || thread !== undefined || stack || details || flags || dumpId)) return out.copy(QUOTE_END);

  out.copy(task ? STATED : QUOTE);
  if (task) writeTaskName(out, task);
  if (thread !== undefined) writeString(out, THREAD, thread);
  if (dumpId) writeString(out, DUMP, dumpId);
  if (flags) out.copy(flagsBytes(flags));
  if (stack) out.copy(stackBytes(stack));
  if (details) out.json(members(details));
  out.copy(END);
}

function writeString(out: ByteBatch, label: Uint8Array, value: string): void {
  out.copy(label);
  out.text(value);
  out.copy(QUOTE);
}

/** Each task as a line, after its action. */
export function writeTasks(out: ByteBatch, { origin, name, tasks }: TaskBatch, actionOf: (task: Task) => Action): void {
  const id = inside(taskId(origin["spark.run.id"]!, 0)).slice(0, -1);
  const before = bytesOf(actionOf(tasks[0]!)[0] + id);
  // Tasks that ended alike, on one executor, in one job, differ only in numbers.
  const openings = new Map<string | undefined, { sample: Task; bytes: Uint8Array }>();
  for (const task of tasks) {
    const { start, end, state, reason, job, stageTasks, partition, executor = origin["spark.executor.id"] } = task;
    let opening = openings.get(executor);
    const sample = opening?.sample;
    if (
      !opening ||
      state !== sample?.state ||
      reason !== sample.reason ||
      job !== sample.job ||
      stageTasks !== sample.stageTasks ||
      task.by !== sample.by ||
      !start !== !sample.start
    ) {
      const shared = members({
        ...taskOrigin(origin, name),
        "spark.executor.id": executor,
        "spark.job.id": job,
        "spark.stage.tasks": stageTasks,
        state,
        reason,
      });
      openings.set(
        executor,
        (opening = { sample: task, bytes: bytesOf(`${actionOf(task)[1]}{${shared.slice(1)},"event.id":"${id}`) }),
      );
    }
    out.copy(before);
    out.integer(task.id);
    out.copy(opening.bytes);
    out.integer(task.id);
    out.copy(QUOTE);
    writeTaskName(out, task);
    out.copy(taskTimestampBytes(start ?? end ?? 0));
    if (start !== undefined) out.copy(startBytes(start));
    if (end !== undefined) out.copy(endBytes(end));
    if (start !== undefined && end !== undefined) writeInteger(out, DURATION, Math.max(0, end - start));
    if (partition !== undefined) writeInteger(out, PARTITION, partition);
    out.copy(END);
    out.endItem();
  }
}

function writeInteger(out: ByteBatch, label: Uint8Array, value: number): void {
  out.copy(label);
  out.integer(value);
}
