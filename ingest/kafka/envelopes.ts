/** What other shippers put round a line. */
import { isObject, type Json, parseObject, stringOf } from "../json-record.ts";
import type { Place } from "../piece.ts";
import { placeOf } from "../places.ts";
import { assertText } from "../reading.ts";
import type { Incoming } from "./client.ts";

/** How each shipper keeps one file's lines in one partition. */
export const KEY_SETTINGS = {
  Filebeat: "set output.kafka.key to '%{[host.name]}%{[log.file.path]}'",
  "Fluent Bit": "set path_key on the input, and message_key_field to the same name on the output",
  Vector: "set key_field to file on the kafka sink",
  Fluentd: "set path_key on the source, and message_key_key to the same name on the output",
  log4j: "set key on the Kafka appender",
};

export interface Envelope {
  shipper: keyof typeof KEY_SETTINGS;
  /** The same for all lines of one stream. */
  source: string;
  place(): Place;
  /** One or more lines, without the last newline. */
  text: string;
  /** The line goes on in the next message. */
  partial: boolean;
  /** Of the line in its file, in bytes. */
  offset?: number;
}

/** Follows a dotted name through nested objects, or takes it as one key. */
function at(json: unknown, name: string): unknown {
  if (!isObject(json)) return undefined;
  const dot = name.indexOf(".");
  return json[name] ?? (dot < 0 ? undefined : at(json[name.slice(0, dot)], name.slice(dot + 1)));
}

const first = (json: Json, ...names: string[]): string | undefined =>
  names.map((name) => stringOf(at(json, name))).find((value) => value !== undefined);

function podIds(json: Json): Partial<Place> {
  const labels = at(json, "kubernetes.labels") ?? at(json, "kubernetes.pod_labels");
  if (!isObject(labels)) return {};
  const role =
    labels["spark-role"] === "driver" || labels["spark-role"] === "executor" ? labels["spark-role"] : undefined;
  const ids = { app: stringOf(labels["spark-app-selector"]), executor: stringOf(labels["spark-exec-id"]), role };
  return Object.fromEntries(Object.entries(ids).filter(([, value]) => value !== undefined));
}

function shipperOf(json: Json): Envelope["shipper"] {
  if (json["@metadata"] || isObject(json.agent) || isObject(json.log)) return "Filebeat";
  if (json.source_type || json.file) return "Vector";
  return json["@timestamp"] === undefined ? "Fluentd" : "Fluent Bit";
}

/** Throws if the message can't be read. */
export function readEnvelope({ key, value }: Incoming): Envelope {
  if (!value) throw new Error("the message has no value");
  const whole = value.toString();
  const name = key?.toString();
  const json = parseObject(whole);
  if (!json || (json.ts && json.level)) {
    // log4j's appender sends one whole record, in whatever layout it has.
    if (!json && whole.startsWith('{"')) throw new Error("it is broken JSON");
    assertText(value);
    return {
      shipper: "log4j",
      source: name ?? "",
      place: () => placeOf(name ?? "kafka"),
      text: whole.replace(/\n$/, ""),
      partial: false,
    };
  }

  const line = stringOf(json.message) ?? stringOf(json.log);
  if (line === undefined) throw new Error("it is JSON with no `message` or `log` text");
  const path = first(
    json,
    "log.file.path",
    "file",
    "path",
    "filepath",
    "file_path",
    "filename",
    "tailed_path",
    "source",
  );
  const pod = first(json, "kubernetes.pod.name", "kubernetes.pod_name");
  const host = first(json, "host.name", "host", "hostname", "kubernetes.host");
  const stream = first(json, "stream") ?? "";
  const offset = at(json, "log.offset") ?? json.offset;
  const where =
    path ??
    (pod
      ? `${pod}/${first(json, "kubernetes.container_name", "kubernetes.container.name") ?? "log"}`
      : (name ?? "kafka"));
  return {
    shipper: shipperOf(json),
    // With no host, a key that is built on the path can still tell apart two machines' files.
    source: `${host ?? (name?.includes(where) ? name : "")} ${pod ?? ""} ${where} ${stream}`,
    place: () => ({ ...placeOf(where, stream), ...podIds(json) }),
    text: line.replace(/\n$/, ""),
    partial: json._p === "P" || json.logtag === "P",
    offset: typeof offset === "number" ? offset : undefined,
  };
}
