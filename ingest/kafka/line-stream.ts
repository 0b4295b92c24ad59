import { crc32 } from "node:zlib";
import { MAX_LINE_BYTES } from "../lines.ts";
import type { Piece, Place } from "../piece.ts";
import type { Redactor } from "../redact.ts";
import { newUnwrapState, Unwrapper, type UnwrapState } from "../unwrapper.ts";
import type { Envelope } from "./envelopes.ts";

export interface LineState {
  unwrap: UnwrapState;
  /** The file offset at which the next line should start. */
  next?: number;
  /** Its lines end in one byte, so a gap of n bytes is n blank lines. */
  bareNewlines?: boolean;
  /** Checksums of the latest lines with their offsets, to know a retry by. */
  recent: number[];
  /** The start of a line that the container runtime split. */
  partial?: string;
}

const REMEMBERED_LINES = 2048;
/** Shippers drop empty lines, which leaves gaps this small. */
const MAX_BLANK_BYTES = 6;

export const newLineState = (place: Place): LineState => ({ unwrap: newUnwrapState(place), recent: [] });

/** Puts another shipper's lines of one stream back together. */
export class LineStream {
  private readonly unwrapper: Unwrapper;
  private text = "";
  private pieces: Piece[] = [];

  constructor(
    private readonly state: LineState,
    private readonly redactor: Redactor | undefined,
  ) {
    this.unwrapper = new Unwrapper(state.unwrap, redactor);
  }

  /** `scattered`: other lines of the stream may be in other partitions. Returns whether this one had to stand alone. */
  add({ text, offset, partial }: Envelope, scattered: boolean, time: number): boolean {
    const { state } = this;
    const gap = offset === undefined || state.next === undefined ? undefined : offset - state.next;
    if (offset !== undefined) {
      const checksum = crc32(text, offset >>> 0);
      if (gap !== undefined && gap < 0 && state.recent.includes(checksum)) return false;
      if (state.recent.push(checksum) >= 2 * REMEMBERED_LINES) state.recent = state.recent.slice(-REMEMBERED_LINES);
      state.next = offset + Buffer.byteLength(text) + 1;
    }
    const adjacent = gap !== undefined && gap >= -1 && gap <= MAX_BLANK_BYTES;
    const rolled = gap !== undefined && gap < -1 && offset! <= MAX_BLANK_BYTES;
    const alone = !adjacent && !rolled && (scattered || (gap ?? 0) < 0);
    if (gap === 0) state.bareNewlines = true;
    if (adjacent && state.bareNewlines && gap > 0) this.text += "\n".repeat(gap);
    if (rolled || alone) {
      this.unwrap();
      if (rolled) this.unwrapper.nextSegment();
      else this.unwrapper.skip();
    }

    state.unwrap.modified = time;
    let line = (state.partial ?? "") + text;
    state.partial = undefined;
    for (; line.length > MAX_LINE_BYTES; line = line.slice(MAX_LINE_BYTES)) {
      this.unwrap();
      this.pieces.push(...this.unwrapper.push({ text: `${line.slice(0, MAX_LINE_BYTES)}\n`, cut: true }));
    }
    if (partial) state.partial = this.redactor?.redactUnfinished(line, text.length) ?? line;
    else this.text += `${line}\n`;
    return alone && (gap !== undefined || offset === undefined);
  }

  take(): Piece[] {
    this.unwrap();
    return this.pieces.splice(0);
  }

  tail(): Piece[] {
    const { partial } = this.state;
    return this.unwrapper.tail(partial === undefined ? undefined : { text: `${partial}\n` });
  }

  private unwrap(): void {
    if (this.text !== "") this.pieces.push(...this.unwrapper.push({ text: this.text }));
    this.text = "";
  }
}
