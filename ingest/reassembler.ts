import { nextStep, type Phase, RUNS } from "./grammar.ts";
import type { Heads } from "./heads.ts";
import { type LogRecord, unprefixed } from "./record.ts";

export const MAX_RECORD_CHARS = 1_000_000;

export interface ReassemblyState {
  /** Characters taken so far. */
  position: number;
  layout: number;
  phase: Phase;
  open?: LogRecord;
  /** The last line was cut short, so the next is its rest. */
  cut?: boolean;
}

export const newReassembly = (): ReassemblyState => ({ position: 0, layout: 0, phase: "closed" });

/** Joins lines into records. It keeps nothing outside `state`, and where the text is cut into pushes has no effect. */
export class Reassembler {
  constructor(
    private readonly state: ReassemblyState,
    private readonly heads: Heads,
    private readonly emit: (record: LogRecord) => void,
  ) {}

  /** `text` is whole lines. */
  push(text: string, cut = false): void {
    const { state } = this;
    for (let at = 0; at < text.length;) {
      const run = RUNS[state.phase];
      if (run && !state.cut) {
        run.lastIndex = at;
        if (run.test(text)) {
          const after = run.lastIndex;
          this.append(text.slice(at, after - 1), state.position + at);
          at = after;
          continue;
        }
      }
      const end = text.indexOf("\n", at);
      if (state.cut) {
        state.cut = undefined;
        this.open({ ...unprefixed("text", state.position + at, text.slice(at, end)), split: true }, "text");
      } else {
        this.takeLine(text, at, end);
      }
      at = end + 1;
    }
    if (cut && state.open) state.open.split = state.cut = true;
    state.position += text.length;
  }

  /** Emits the open record. */
  flush(): void {
    const { open } = this.state;
    if (!open) return;
    this.state.open = undefined;
    this.state.phase = "closed";
    if (open.text.endsWith("\n")) open.text = open.text.trimEnd();
    this.emit(open);
  }

  private takeLine(text: string, at: number, end: number): void {
    const { state } = this;
    const start = state.position + at;
    const head = this.heads.read(text, at, end, start, state);
    // A JSON record is whole on its line.
    if (head) return this.open(head, text[at] === "{" ? "closed" : "head");

    const line = text.slice(at, end);
    if (line.trim() === "") {
      // A header that cuts into a Python thread leaves a blank line; nothing after it is surely that thread's.
      if (state.phase === "python-thread") state.phase = "closed";
      if (state.phase !== "closed") this.append(line, start);
      return;
    }

    const embedded = state.phase === "exception-message" ? -1 : this.heads.embeddedAt(line);
    if (embedded > 0 && (line[embedded] === "=" || this.heads.read(text, at + embedded, end, start, { ...state }))) {
      this.takeText(line.slice(0, embedded), start);
      const rest = this.heads.read(text, at + embedded, end, start + embedded, state);
      return rest
        ? this.open(rest, line[embedded] === "{" ? "closed" : "head")
        : this.takeText(line.slice(embedded), start + embedded);
    }
    this.takeText(line, start);
  }

  private takeText(line: string, start: number): void {
    const { state } = this;
    if (line.trim() === "") return;
    const { phase, starts, becomes } = nextStep(state.open, state.phase, line);
    if (starts) return this.open(unprefixed(starts, start, line), phase);
    if (becomes) state.open!.kind = becomes;
    state.phase = phase;
    this.append(line, start);
  }

  private open(record: LogRecord, phase: Phase): void {
    this.flush();
    this.state.open = record;
    this.state.phase = phase;
  }

  /** Adds lines to the open record, and splits it at a line end rather than let it pass the limit. */
  private append(lines: string, start: number): void {
    const { state } = this;
    const open = state.open!;
    const room = MAX_RECORD_CHARS - open.text.length - 1;
    if (lines.length <= room) {
      open.text += `\n${lines}`;
      return;
    }
    const fits = room < 0 ? -1 : lines.lastIndexOf("\n", room);
    if (fits >= 0) open.text += `\n${lines.slice(0, fits)}`;
    open.split = true;
    const rest = lines.slice(fits + 1);
    const firstEnd = rest.indexOf("\n");
    const first = firstEnd < 0 ? rest : rest.slice(0, firstEnd);
    const restStart = start + fits + 1;
    this.open({ ...unprefixed("text", restStart, first), split: true }, state.phase);
    if (firstEnd >= 0) this.append(rest.slice(firstEnd + 1), restStart + firstEnd + 1);
  }
}
