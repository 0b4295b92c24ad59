/** Writes events as JSON. This is the hot path: it gives what `JSON.stringify(eventDoc(…))` would, several times faster. */
import { iso, type LogEvent } from "../enrich/event.ts";

const origins = new WeakMap<object, string>();

/** An object's members, each after a comma. */
function members(fields: object): string {
  const json = JSON.stringify(fields);
  return json.length > 2 ? `,${json.slice(1, -1)}` : "";
}

const optional = (name: string, value: string | undefined): string =>
  value === undefined ? "" : name + JSON.stringify(value);

export function eventJson(event: LogEvent, ingested: string): string {
  const { origin, task, details } = event;
  let shared = origins.get(origin);
  if (shared === undefined) origins.set(origin, (shared = members(origin)));
  let json = `{"@timestamp":"${iso(event.time)}","event.id":"${event.id}","event.ingested":"${ingested}","event.sequence":${event.sequence},"message":${JSON.stringify(event.message)}`;
  json +=
    optional(',"log.level":', event.level) +
    optional(',"log.logger":', event.logger) +
    optional(',"process.thread.name":', event.thread) +
    shared;
  if (task) {
    json += `,"spark.task.id":${task.id},"spark.task.basis":"stated"`;
    if (task.stage !== undefined) json += `,"spark.stage.id":${task.stage},"spark.task.attempt":${task.attempt}`;
    if (task.index !== undefined)
      json += `,"spark.stage.attempt":${task.stageAttempt},"spark.task.index":${task.index}`;
  }
  return details ? `${json}${members(details)}}` : `${json}}`;
}
