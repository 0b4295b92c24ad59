import { nextStep, type Phase, RUNS } from "./grammar.ts";
import type { Heads } from "./heads.ts";
import { type LogRecord, unprefixed } from "./record.ts";
import { detachFields } from "./strings.ts";

const MAX_RECORD_CHARS = 1_000_000;

export interface ReassemblyState {
  /** Characters taken so far. */
  position: number;
  layout: number;
  phase: Phase;
  open?: LogRecord;
  /** The last line was cut short, so the next is its rest. */
  cut?: boolean;
}

export const newReassembly = (): ReassemblyState => ({
  position: 0,
  layout: 0,
  phase: "closed",
  open: undefined,
  cut: undefined,
});

/** Joins lines into records. Between pushes all is in `state`, and where the text is cut into pushes has no effect. */
export class Reassembler {
  private text = "";
  /**
   * The open record is `carried` and then this range of the text, once it has `grown`. A record
   * is sliced out once, when it closes, which spares joining its lines.
   */
  private carried = "";
  private from = 0;
  private to = 0;
  private grown = false;

  constructor(
    private readonly state: ReassemblyState,
    private readonly heads: Heads,
    private readonly emit: (record: LogRecord) => void,
  ) {}

  /** `text` is whole lines. */
  push(text: string, cut = false): void {
    const { state } = this;
    this.text = text;
    this.carried = state.open ? `${state.open.text}\n` : "";
    this.from = this.to = 0;
    for (let at = 0; at < text.length; at++) {
      const run = state.phase === "head" || state.cut ? undefined : RUNS[state.phase];
      if (run && ((run.lastIndex = at), run.test(text))) {
        const end = run.lastIndex - 1;
        this.append(at, end);
        at = end;
        continue;
      }
      const end = text.indexOf("\n", at);
      if (state.cut) this.openRest(at, end, "text");
      else this.takeLine(at, end);
      at = end;
    }
    this.complete();
    if (state.open) detachFields(state.open);
    if (cut && state.open) state.open.split = state.cut = true;
    state.position += text.length;
    this.text = this.carried = "";
  }

  /** Emits the open record. */
  flush(): void {
    const { state } = this;
    const { open } = state;
    if (!open) return;
    this.complete();
    state.open = undefined;
    state.phase = "closed";
    if (open.text.charCodeAt(open.text.length - 1) <= 32) open.text = open.text.trimEnd();
    this.emit(open);
  }

  private complete(): void {
    if (this.grown) this.state.open!.text = this.carried + this.text.slice(this.from, this.to);
    this.grown = false;
  }

  private takeLine(at: number, end: number): void {
    const { state, text } = this;
    if (this.takeHead(at, end)) return;
    const line = text.slice(at, end);
    if (line === "" || line.trim() === "") {
      // A header that cuts into a Python thread leaves a blank line; nothing after it is surely that thread's.
      if (state.phase === "python-thread") state.phase = "closed";
      if (state.phase !== "closed") this.append(at, end);
      return;
    }

    const embedded = state.phase === "exception-message" ? -1 : this.heads.embeddedAt(line);
    if (embedded < 0 || !(line[embedded] === "=" || this.heads.read(text, at + embedded, end, 0, { ...state })))
      return this.takeText(line, at);
    if (line.slice(0, embedded).trim() !== "") this.takeText(line.slice(0, embedded), at);
    this.flush();
    if (!this.takeHead(at + embedded, end)) this.takeText(line.slice(embedded), at + embedded);
  }

  private takeHead(at: number, end: number): boolean {
    const { state, text } = this;
    const head = at < end && this.heads.read(text, at, end, state.position + at, state);
    // A JSON record is whole on its line.
    if (head) this.open(head, end, text.charCodeAt(at) === 123 ? "closed" : "head");
    return Boolean(head);
  }

  private takeText(line: string, at: number): void {
    const { state } = this;
    const { phase, starts, becomes } = nextStep(state.open, state.phase, line.trimEnd());
    if (starts) return this.open(unprefixed(starts, state.position + at, line), at + line.length, phase);
    if (becomes) state.open!.kind = becomes;
    state.phase = phase;
    this.append(at, at + line.length);
  }

  /** The record's text ends at `end`. */
  private open(record: LogRecord, end: number, phase: Phase): void {
    this.flush();
    this.state.open = record;
    this.state.phase = phase;
    this.carried = "";
    this.from = end - record.text.length;
  }

  private openRest(at: number, end: number, phase: Phase): void {
    this.state.cut = undefined;
    this.open({ ...unprefixed("text", this.state.position + at, this.text.slice(at, end)), split: true }, end, phase);
  }

  /** Adds lines to the open record, and splits it at a line end rather than let it pass the limit. */
  private append(at: number, end: number): void {
    const { state, text } = this;
    const limit = this.from + MAX_RECORD_CHARS - this.carried.length;
    const fits = end <= limit ? end : limit < at ? -1 : text.lastIndexOf("\n", limit);
    if (fits >= at) {
      this.to = fits;
      this.grown = true;
    }
    if (fits === end) return;

    state.open!.split = true;
    const restAt = Math.max(at, fits + 1);
    const firstEnd = Math.min(end, text.indexOf("\n", restAt));
    this.openRest(restAt, firstEnd, state.phase);
    if (firstEnd < end) this.append(firstEnd + 1, end);
  }
}
