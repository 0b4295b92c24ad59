import { detectFrame, type Framed, type FrameName, FRAMES } from "./frames.ts";
import { type Lines, MAX_LINE_BYTES } from "./lines.ts";
import type { Piece, Place } from "./piece.ts";
import { placeOf } from "./places.ts";
import type { RedactionState, Redactor } from "./redact.ts";
import { cleanTerminal, type RelayState, stripRelays } from "./wrappers.ts";
import { splitContainers, type YarnState } from "./yarn.ts";

/** A frame has to show itself within this many lines of a source's start. */
const LINES_TO_DETECT = 5;

interface Channel extends RelayState, RedactionState {
  place: Place;
  offset: number;
  /** The start of a line that the container runtime split. */
  partial?: string;
}

export interface UnwrapState {
  place: Place;
  segment: number;
  linesTried: number;
  modified?: number;
  frame?: FrameName;
  yarn: YarnState;
  channels: Record<string, Channel>;
}

export const newUnwrapState = (place: Place): UnwrapState => ({
  place,
  segment: 0,
  linesTried: 0,
  yarn: { before: 0 },
  channels: {},
});

const withDefaults = (place: Place, source: Place): Place => ({
  ...place,
  app: place.app ?? source.app,
  zone: source.zone,
});

/** Turns a source's lines into clean pieces of the streams inside it. It keeps nothing outside `state`. */
export class Unwrapper {
  constructor(
    readonly state: UnwrapState,
    private readonly redactor: Redactor | undefined,
  ) {}

  /** The lines that follow come from the source's next file. */
  nextSegment(): void {
    this.state.segment++;
    for (const channel of Object.values(this.state.channels)) channel.offset = 0;
  }

  /** Lines are missing here, so what follows must not be joined to what came before. */
  skip(): void {
    for (const channel of Object.values(this.state.channels)) channel.offset++;
  }

  push({ text, cut }: Lines): Piece[] {
    const { state } = this;
    const pieces: Piece[] = [];
    let rest = cleanTerminal(text);
    while (!state.frame && state.linesTried < LINES_TO_DETECT && rest !== "") {
      const end = rest.indexOf("\n");
      state.frame = detectFrame(rest.slice(0, end));
      if (state.frame) break;
      state.linesTried++;
      this.pushPlain(rest.slice(0, end + 1), pieces);
      rest = rest.slice(end + 1);
    }
    if (state.frame) this.pushFramed(rest, state.frame, pieces);
    else this.pushPlain(rest, pieces);
    if (cut && pieces.length > 0) pieces.at(-1)!.cut = true;
    return pieces;
  }

  /** What would follow if the source ended with `last`. The state stays as it is. */
  tail(last: Lines | undefined): Piece[] {
    if (!last && !Object.values(this.state.channels).some(({ partial }) => partial)) return [];
    const copy = new Unwrapper(structuredClone(this.state), this.redactor);
    const pieces = last ? copy.push(last) : [];
    for (const [name, { partial }] of Object.entries(copy.state.channels)) {
      if (partial) copy.emit(name, `${partial}\n`, pieces);
    }
    return pieces;
  }

  private pushPlain(text: string, pieces: Piece[]): void {
    const { place, yarn } = this.state;
    for (const { file, text: lines } of splitContainers(text, yarn)) {
      this.channel(file ?? "", () => (file ? { ...placeOf(file), path: place.path } : place));
      this.emit(file ?? "", lines, pieces);
    }
  }

  private pushFramed(text: string, frame: FrameName, pieces: Piece[]): void {
    const gathered = new Map<string, string>();
    const flush = (name: string): void => {
      this.emit(name, cleanTerminal(gathered.get(name)!), pieces);
      gathered.delete(name);
    };
    for (const line of text.split("\n").slice(0, -1)) {
      const framed: Framed = FRAMES[frame](line) ?? { text: line };
      const name = framed.channel ?? "";
      const channel = this.channel(name, framed.place);
      const joined = channel.partial ? channel.partial + framed.text : framed.text;
      const overlong = framed.partial && joined.length > MAX_LINE_BYTES / 2;
      channel.partial =
        framed.partial && !overlong
          ? (this.redactor?.redactUnfinished(joined, framed.text.length) ?? joined)
          : undefined;
      if (channel.partial !== undefined) continue;
      gathered.set(name, `${gathered.get(name) ?? ""}${joined}\n`);
      if (!overlong) continue;
      flush(name);
      pieces.at(-1)!.cut = true;
    }
    for (const name of [...gathered.keys()]) flush(name);
  }

  private channel(name: string, place: Framed["place"]): Channel {
    const { channels, place: source } = this.state;
    if (!Object.hasOwn(channels, name))
      channels[name] = { place: withDefaults(place?.(source) ?? source, source), offset: 0 };
    return channels[name]!;
  }

  private emit(name: string, lines: string, pieces: Piece[]): void {
    const channel = this.state.channels[name]!;
    const unwrapped = stripRelays(lines, channel);
    const text = this.redactor ? this.redactor.redact(unwrapped, channel) : unwrapped;
    if (text === "") return;
    const { segment, modified } = this.state;
    pieces.push({ channel: name, place: channel.place, segment, offset: channel.offset, text, modified });
    channel.offset += text.length;
  }
}
