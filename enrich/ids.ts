/**
 * An event's ID is an anchor and a distance from it. Each file's first timed records are its anchors: they make a
 * chain of hashes that starts from the stream's label. So an ID depends on no folder, no earlier file and no read size.
 */
import { shortHash } from "../ingest/hash.ts";
import type { LogRecord } from "../ingest/record.ts";

const SCHEME = "1";
/** Enough lines to tell apart two logs of one name that start in the same second. */
const ANCHORS = 12;
const REMEMBERED_FILES = 16;

export interface IdState {
  anchor: string;
  anchorAt: number;
  anchorsLeft: number;
  /** Where files start that no record has reached yet. */
  boundaries: number[];
  /** The first anchors of the latest files. */
  firsts: string[];
}

export const newIds = (): IdState => ({ anchor: "", anchorAt: 0, anchorsLeft: ANCHORS, boundaries: [], firsts: [] });

export function firstLine({ stamp, text }: LogRecord): string {
  const end = text.indexOf("\n");
  return `${stamp ?? ""} ${text.slice(0, Math.min(end < 0 ? text.length : end, 300))}`;
}

export const anchorOf = (text: string): string => SCHEME + shortHash(text);

/** Makes the record the anchor, if it is one. */
export function moveAnchor(state: IdState, label: string, record: LogRecord, timed: boolean): void {
  while (state.boundaries.length > 0 && record.start >= state.boundaries[0]!) {
    state.boundaries.shift();
    state.anchorsLeft = ANCHORS;
  }
  if (timed && state.anchorsLeft > 0) {
    const line = firstLine(record);
    const first = state.anchorsLeft-- === ANCHORS ? anchorOf(label + line) : undefined;
    // Two files of one stream may begin with the same line.
    state.anchor = first && !state.firsts.includes(first) ? first : anchorOf(state.anchor + line);
    state.anchorAt = record.start;
    if (first) state.firsts = [...state.firsts.slice(1 - REMEMBERED_FILES), first];
  }
}
