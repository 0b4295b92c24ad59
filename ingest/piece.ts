/** What a path or an envelope says about the process that wrote a stream. */
export interface Place {
  path: string;
  /** Names the stream wherever its files are copied. Event IDs start from it. */
  label: string;
  /** Shared by the streams of one process, such as a container's stdout and stderr. */
  process?: string;
  app?: string;
  /** YARN's attempt at the application. */
  attempt?: number;
  role?: "driver" | "executor";
  executor?: string;
  /** The zone of the host that followed it, for times that have none. */
  zone?: string;
}

/** Whole lines of one stream: decoded, unwrapped and redacted. */
export interface Piece {
  /** Which stream of the source, as one file may hold several. */
  channel: string;
  place: Place;
  /** Counts the source's files. With `offset` it orders pieces, so that repeats can be dropped. */
  segment: number;
  /** Characters of this channel before it in the segment. */
  offset: number;
  text: string;
  /** The last line was too long, and goes on in the next piece. */
  cut?: boolean;
  /** When the source was last written, which dates a stream that has no times in it. */
  modified?: number;
}

/** A source has been read to its end, for now. */
export interface Ending {
  /** What follows the last newline. It will come again once it is whole. */
  tail: Piece[];
  /** When a follower saw the end; 0 if another shipper merely went quiet. Absent for stored logs. */
  readAt?: number;
}

/** Takes one source's pieces. `Cursor` is whatever the source needs to go on from where it is. */
export interface Feed<Cursor> {
  /** As of the last checkpoint when opened. Keep it level with what has been pushed: any commit saves it. */
  cursor: Cursor | undefined;
  push(piece: Piece): void;
  /** The cursor has moved with no piece to show for it. */
  touch(): void;
  /** Makes what is still open searchable at the next commit. */
  settle(ending: Ending): void;
  /** How often a silent source should be settled again so that its tasks age, or undefined for never. */
  readonly heartbeatMs: number | undefined;
  /** The source will send everything again from its start. */
  restart(): void;
  /** Frees the feed's memory after the next commit. Open its key again to go on. */
  release(): void;
}

/** Where sources deliver: a store, or Kafka. */
export interface Outlet {
  open<Cursor>(keys: string[]): Promise<Feed<Cursor>[]>;
  /** For a source that can't be read twice, and so needs no checkpoint. */
  openUnsaved(): Feed<never>;
  /** Resolves when there is room for more. */
  ready(): Promise<void>;
  /** Delivers all that was pushed, and only then saves the cursors. */
  commit(): Promise<void>;
}
