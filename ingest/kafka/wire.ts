/** `ship`'s messages: a line of JSON, then the log text as it is. */
import { UserError } from "../errors.ts";
import type { Ending, Piece } from "../piece.ts";
import type { Incoming, Outgoing } from "./client.ts";

const FORMAT = 1;
/** Well under the brokers' default limit of 1 MB, however badly it compresses. */
export const MAX_VALUE_BYTES = 512 * 1024;

export type Shipped = { piece: Piece } | { ending: Ending };

/** One message or, for a very long line, several parts. */
export function encode(shipped: Shipped, key: string, partition: number): Outgoing[] {
  const { text = "", ...piece } = "piece" in shipped ? shipped.piece : {};
  const value = Buffer.from(`${JSON.stringify("piece" in shipped ? { piece } : shipped)}\n${text}`);
  const parts = Math.ceil(value.length / MAX_VALUE_BYTES);
  return Array.from({ length: parts }, (_, part) => ({
    key,
    partition,
    value: value.subarray(part * MAX_VALUE_BYTES, (part + 1) * MAX_VALUE_BYTES),
    headers: { sparktail: String(FORMAT), ...(parts > 1 && { part: `${part + 1}/${parts}` }) },
  }));
}

export function isShipped({ headers, key }: Incoming): boolean {
  if (headers?.sparktail === undefined || !key) return false;
  if (Number(headers.sparktail.toString()) > FORMAT)
    throw new UserError("the topic has messages from a newer `sparktail ship`; upgrade the consumers first");
  return true;
}

export interface PartsState {
  /** The parts so far, in base64. */
  parts?: string[];
}

/** Undefined until the last part. Throws if the message is not in the format. */
export function decode({ value, headers }: Incoming, state: PartsState): Shipped | undefined {
  let whole = value!;
  if (headers?.part) {
    const [part = 0, parts] = headers.part.toString().split("/").map(Number);
    if (part === 1) state.parts = [];
    // A retry repeats parts, and may start in the middle.
    if (state.parts?.length !== part - 1) return undefined;
    state.parts.push(whole.toString("base64"));
    if (part !== parts) return undefined;
    whole = Buffer.concat(state.parts.map((each) => Buffer.from(each, "base64")));
    state.parts = undefined;
  }
  const end = whole.indexOf(10);
  const shipped = JSON.parse(whole.toString("utf8", 0, end)) as Shipped;
  if ("piece" in shipped) shipped.piece.text = whole.toString("utf8", end + 1);
  const isWhole = ({ text, place, offset, segment }: Piece): boolean =>
    text.endsWith("\n") && typeof place.label === "string" && offset + segment >= 0;
  if (!("piece" in shipped ? [shipped.piece] : shipped.ending.tail).every(isWhole))
    throw new Error("a piece is incomplete");
  return shipped;
}
