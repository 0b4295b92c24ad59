/** What container runtimes and log services put round each line, before Spark's own text. */
import { isObject, type Json, parseObject, stringOf } from "./json-record.ts";
import type { Place } from "./piece.ts";
import { placeOf } from "./places.ts";

export interface Framed {
  /** One or more lines without the last newline. */
  text: string;
  /** The line goes on in the next frame of its channel. */
  partial?: boolean;
  channel?: string;
  place?(source: Place): Place;
}

type Unframe = (line: string) => Framed | undefined;

const ISO = String.raw`\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d`;
const ZONE = String.raw`(?:Z|[+-]\d\d:\d\d)`;
// Docker and kubectl give nine digits, which no log4j layout does. CloudWatch's three are known by the time after them.
const RECEIVED_AT = new RegExp(
  String.raw`^${ISO}(?:\.\d{9}${ZONE}(?: |$)|\.\d{3}Z[ \t](?=(?:[A-Z]{4,5}\t)?\d\d(?:\d\d)?[/-]\d\d))`,
);
const CRI = new RegExp(String.raw`^${ISO}(?:\.\d+)?${ZONE} (stdout|stderr) ([PF])(?: |$)`);

const stream = (name: string): Pick<Framed, "channel" | "place"> => ({
  channel: name,
  place: (source) => ({
    ...source,
    label: source.label + name,
    process: source.process ?? placeOf(source.path, name).process,
  }),
});

const named = (name: string, path: string): Pick<Framed, "channel" | "place"> => ({
  channel: name,
  place: (source) => {
    const place = placeOf(path);
    return place.process ? { ...place, path: source.path } : { ...placeOf(source.path, name), process: undefined };
  },
});

function jsonFrame(json: Json): Framed | undefined {
  // Docker: {"log":"\tat a.B.c(B.scala:9)\n","stream":"stderr","time":"…"}
  if (typeof json.log === "string" && typeof json.stream === "string") {
    const partial = !json.log.endsWith("\n");
    return { text: partial ? json.log : json.log.slice(0, -1), partial, ...stream(json.stream) };
  }
  // Dataproc's yarn-userlogs, from Cloud Logging
  if (isObject(json.jsonPayload) && typeof json.jsonPayload.message === "string") {
    const { message, container, container_logname: file } = json.jsonPayload;
    return { text: message, ...(container ? named(`${container}/${file}`, `${container}/${file}`) : {}) };
  }
  // Synapse and Fabric
  if (isObject(json.properties) && typeof json.properties.message === "string" && json.applicationId) {
    const { message, level, logger_name: logger, thread_name: thread } = json.properties;
    const executor = String(json.executorId);
    const ids = executor === "driver" ? ({ role: "driver" } as const) : ({ role: "executor", executor } as const);
    const label = `${json.applicationId}/${executor}`;
    return {
      text: JSON.stringify({ ts: json.timestamp, level, msg: message, logger, thread }),
      channel: label,
      place: ({ path }) => ({ path, label, app: stringOf(json.applicationId), ...ids }),
    };
  }
  // Airflow 3
  if (typeof json.event === "string" && typeof json.timestamp === "string") {
    const { timestamp: ts, event: msg, level = "info", logger } = json;
    if (/spark|subprocess|pod_?manager|stdout|stderr/i.test(String(logger))) return { text: msg };
    return { text: JSON.stringify({ ts, level: String(level).toUpperCase(), msg, logger }) };
  }
  // CloudWatch's events, one to a line
  if (typeof json.message === "string" && typeof json.ingestionTime === "number") {
    const name = stringOf(json.logStreamName);
    return { text: json.message.replace(/\n$/, ""), ...(name ? named(name, name) : {}) };
  }
  return undefined;
}

const CRI_STREAMS = { stdout: stream("stdout"), stderr: stream("stderr") };

export const FRAMES = {
  // 2025-06-01T10:00:01.123456789Z stderr F text
  cri(line) {
    const found = CRI.exec(line);
    if (!found) return undefined;
    const { channel, place } = CRI_STREAMS[found[1] as "stdout" | "stderr"];
    return { text: line.slice(found[0].length), partial: found[2] === "P", channel, place };
  },
  json(line) {
    const json = parseObject(line);
    return json && jsonFrame(json);
  },
  // [pod/job-exec-1/spark-kubernetes-executor] text
  kubectl(line) {
    const found = /^\[pod\/([^/\]]+\/[^\]]+)\](?: |$)/.exec(line);
    return found
      ? { text: line.slice(found[0].length).replace(RECEIVED_AT, ""), ...named(found[1]!, found[1]!) }
      : undefined;
  },
  // spark-worker-1  | text
  compose(line) {
    const found = /^([a-z][\w.-]*) +\|(?: |$)/.exec(line);
    return found
      ? { text: line.slice(found[0].length).replace(RECEIVED_AT, ""), ...named(found[1]!, found[1]!) }
      : undefined;
  },
  // 2025-06-01T10:00:01.123456789Z text
  timestamps: (line) => (RECEIVED_AT.test(line) ? { text: line.replace(RECEIVED_AT, "") } : undefined),
} satisfies Record<string, Unframe>;

export type FrameName = keyof typeof FRAMES;

export const detectFrame = (line: string): FrameName | undefined =>
  (Object.keys(FRAMES) as FrameName[]).find((name) => FRAMES[name](line));
