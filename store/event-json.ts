/**
 * Writes events and tasks as JSON. This is the hot path: it gives what `JSON.stringify` of their documents would, several
 * times faster, by joining few strings and encoding once whatever many documents share.
 */
import { iso, type LogEvent, type Repeated, type TaskName } from "../enrich/event.ts";
import { type Task, taskOrigin } from "../enrich/tasks.ts";
import type { Fields } from "../index-templates/fields.ts";
import { detached } from "../ingest/strings.ts";

/** For text that is used many times. A sum of strings is walked at each use, and one from wide text widens all that it joins. */
export const flat = (...parts: string[]): string => detached(parts.join(""));

/** An object's members, each after a comma. */
function members(fields: object): string {
  const json = JSON.stringify(fields);
  return json.length > 2 ? `,${json.slice(1, -1)}` : "";
}

function remembered<K extends object>(encode: (key: K) => string): (key: K) => string {
  const known = new WeakMap<K, string>();
  return (key) => known.get(key) ?? known.set(key, flat(encode(key))).get(key)!;
}

const NEEDS_ESCAPE = /["\\\0-\x1f\ud800-\udfff]/;

/** A string's JSON without its quotes. */
const escaped = (text: string): string => (NEEDS_ESCAPE.test(text) ? JSON.stringify(text).slice(1, -1) : text);

const sharedMembers = remembered<Fields<"events">>(members);
const repeatedText = remembered<Repeated>(({ text }) => escaped(text));

const sources = new Array<{ logger?: string; level?: string; json: string } | undefined>(1024).fill(undefined);

/** From the end of the time to the start of the message. */
function sourceJson({ logger, level }: LogEvent): string {
  // Cheaper than the hash that a Map would take, and a clash only costs time.
  const slot =
    (logger
      ? logger.length * 37 + logger.charCodeAt(logger.length >> 1) * 7 + logger.charCodeAt(logger.length - 1)
      : 0) + (level ? level.charCodeAt(0) * 101 : 0);
  const known = sources[slot & 1023];
  if (known && known.logger === logger && known.level === level) return known.json;
  const json = flat('"', members({ "log.level": level, "log.logger": logger }), ',"message":"');
  sources[slot & 1023] = { logger: logger && detached(logger), level: level && detached(level), json };
  return json;
}

const THREE_DIGITS = Array.from({ length: 1000 }, (_, number) => String(number).padStart(3, "0"));
let thousands = 0;
let sequenceOpening = "";

/** Numbers that never repeat are slow to print, and these share their thousands. */
function sequenceJson(sequence: number): string {
  if (sequence < 1000) return `","event.sequence":${sequence}`;
  const own = Math.floor(sequence / 1000);
  if (own !== thousands) sequenceOpening = ['","event.sequence":', (thousands = own)].join("");
  return sequenceOpening + THREE_DIGITS[sequence - own * 1000]!;
}

let lastStage: TaskName | undefined;
let lastStageJson = "";

/** All but the index and the TID, which is the same for many tasks in a row. */
function taskJson(task: TaskName): string {
  const { stage, stageAttempt, attempt, index, id } = task;
  if (
    !lastStage ||
    stage !== lastStage.stage ||
    stageAttempt !== lastStage.stageAttempt ||
    attempt !== lastStage.attempt
  ) {
    lastStage = task;
    lastStageJson = flat(
      members({ "spark.stage.id": stage, "spark.stage.attempt": stageAttempt, "spark.task.attempt": attempt }),
      ',"spark.task.id":',
    );
  }
  return index === undefined ? lastStageJson + id : `${lastStageJson}${id},"spark.task.index":${index}`;
}

/** The part of a document before its ID, which is the same for a whole session. */
export const eventOpening = (origin: Fields<"events">, ingested: string): string =>
  flat(`{"event.ingested":"${ingested}"`, sharedMembers(origin), ',"event.id":"');

/** The rest, with the newline. */
export function eventRest(event: LogEvent): string {
  const { message, repeated, thread, task, stack, dumpId, details } = event;
  const text = repeated ? escaped(message.slice(0, -repeated.text.length)) + repeatedText(repeated) : escaped(message);
  let json = `${event.id}${sequenceJson(event.sequence)},"@timestamp":"${iso(event.time)}${sourceJson(event)}${text}`;
  if (!(thread !== undefined || stack || details || event.flags || dumpId))
    return task ? `${json}","spark.task.basis":"stated"${taskJson(task)}}\n` : `${json}"}\n`;

  json += task ? `","spark.task.basis":"stated"${taskJson(task)}` : '"';
  if (thread !== undefined) json += `,"process.thread.name":"${escaped(thread)}"`;
  if (event.flags)
    json += event.flags.length === 1 ? `,"log.flags":["${event.flags[0]}"]` : members({ "log.flags": event.flags });
  if (dumpId) json += `,"stack.dump.id":"${dumpId}"`;
  if (stack) json += sharedMembers(stack);
  return details ? `${json}${members(details)}}\n` : `${json}}\n`;
}

export const eventJson = (event: LogEvent, ingested: string): string =>
  eventOpening(event.origin, ingested) + eventRest(event);

/** The part of a task's document before its TID. */
export const taskOpening = (origin: Fields<"events">, name: string | undefined): string =>
  flat("{", members(taskOrigin(origin, name)).slice(1), `,"event.id":"${escaped(origin["spark.run.id"]!)}/`);

/** The rest, with the newline. `executor` is that of the stream. */
export function taskRest(task: Task, executor: string | undefined): string {
  const { start, end, job, stageTasks, partition, reason } = task;
  const where = task.executor ?? executor;
  const first = iso(start ?? end ?? 0);
  let json = `${task.id}"${taskJson(task)},"state":"${task.state}","@timestamp":"${first}`;
  if (start !== undefined) json += `","event.start":"${first}`;
  if (where !== undefined) json += `","spark.executor.id":"${escaped(where)}`;
  if (reason !== undefined) json += `","reason":"${escaped(reason)}`;
  if (end === undefined) json += '"';
  else
    json +=
      start === undefined
        ? `","event.end":"${iso(end)}"`
        : `","event.end":"${iso(end)}","duration_ms":${Math.max(0, end - start)}`;
  if (job !== undefined) json += `,"spark.job.id":${job}`;
  if (stageTasks !== undefined) json += `,"spark.stage.tasks":${stageTasks}`;
  return partition === undefined ? `${json}}\n` : `${json},"spark.task.partition":${partition}}\n`;
}
