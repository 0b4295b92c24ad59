import type { LogEvent } from "../enrich/event.ts";
import type { Move, StreamSettings } from "../enrich/stream.ts";
import type { Feed, Outlet } from "../ingest/piece.ts";
import { Checkpoint, type Versioner } from "./checkpoints.ts";
import type { Diagnoser } from "./diagnoser.ts";
import type { Sink } from "./store.ts";
import { type FeedObserver, StreamFeed } from "./stream-feed.ts";

/** A backlog's verdicts are brought up to date this often. A settled stream's are at once. */
const DIAGNOSE_MS = 10_000;

/** A few lines that look logged may be anything. */
export const MIN_UNKNOWN_LINES = 3;

export class EventTally {
  onUnknownLayout?: (path: string) => void;
  events = 0;
  exceptions = 0;
  threads = 0;
  torn = 0;
  /** Lines in no known layout, by path. */
  readonly unknownLines = new Map<string, number>();

  add(events: readonly LogEvent[], unknownLines: number, path: string): void {
    this.events += events.length;
    if (unknownLines > 0 && this.unknownLines.size < 1000) {
      const before = this.unknownLines.get(path) ?? 0;
      this.unknownLines.set(path, before + unknownLines);
      if (before < MIN_UNKNOWN_LINES && before + unknownLines >= MIN_UNKNOWN_LINES) this.onUnknownLayout?.(path);
    }
    for (const event of events) {
      const details = event.stack ?? event.details;
      if (!details) continue;
      if (details["stack.kind"] === "exception") this.exceptions++;
      else if (details["stack.torn"]) this.torn++;
      else if (details["stack.kind"] === "dump") this.threads++;
    }
  }
}

/** Takes pieces from any source, and keeps a store's events, checkpoints and verdicts level with them. */
export class Indexer implements Outlet {
  readonly tally = new EventTally();
  /**
   * Asked once the checkpoints are stored. A process that took the sources over before then has not seen what they name
   * as provisional, and would never take it back.
   */
  isStillOwner = async (): Promise<boolean> => true;
  private readonly feeds = new Set<StreamFeed<unknown>>();
  private readonly changed = new Set<StreamFeed<unknown>>();
  private moves: Move[] = [];
  private diagnosedAt = Date.now();
  private chore: { everyMs: number; due: number; work(): Promise<void> } | undefined;
  private readonly observer: FeedObserver = {
    onEvents: (events, unknownLines, path) => this.tally.add(events, unknownLines, path),
    onFacts: (run) => this.diagnoser?.touch(run),
    onMove: (move) => this.moves.push(move),
    onChange: (feed) => this.changed.add(feed),
  };

  /** Without a diagnoser, the sink takes events alone. */
  constructor(
    private readonly sink: Sink,
    private readonly settings: StreamSettings,
    private readonly diagnoser?: Diagnoser,
  ) {}

  async open<Cursor>(keys: string[], versioner?: Versioner): Promise<Feed<Cursor>[]> {
    // A source that was released and at once opened again has to find what it left.
    if ([...this.changed].some(({ released }) => released)) await this.commit();
    const host = this.diagnoser?.store.host ?? "";
    const checkpoints = await Checkpoint.load(
      this.sink,
      keys.map((key) => (key.startsWith("file:") ? `${host} ${key}` : key)),
      versioner,
    );
    return checkpoints.map((checkpoint) => this.feed<Cursor>(checkpoint));
  }

  openUnsaved(): Feed<never> {
    return this.feed<never>(undefined);
  }

  ready(): Promise<void> {
    return this.sink.ready();
  }

  async commit(): Promise<void> {
    const { sink, diagnoser } = this;
    const feeds = [...this.changed];
    this.changed.clear();
    const settling = feeds.some(({ isSettling }) => isSettling);
    const due = settling || Date.now() - this.diagnosedAt > DIAGNOSE_MS;
    if (feeds.length > 0) {
      await this.each(feeds, (feed) => feed.writeFinal());
      for (const move of this.moves.splice(0)) await diagnoser?.move(move);
      const superseded = await this.each(feeds, (feed) => feed.writeCheckpoint());
      const ousted = settling && !(await this.isStillOwner());
      await this.each(feeds, (feed) => feed.writeProvisional(ousted || superseded.has(feed.checkpoint?.id ?? "")));
    }
    if (due) await this.diagnose();
    for (const feed of feeds) if (feed.released) this.feeds.delete(feed);
    if (this.chore && Date.now() >= this.chore.due) {
      this.chore.due = Date.now() + this.chore.everyMs;
      await this.chore.work();
    }
    await sink.ready();
  }

  /** Runs `work` now and then, between commits, when it has the store to itself. */
  every(everyMs: number, work: () => Promise<void>): void {
    this.chore = { everyMs, work, due: Date.now() + everyMs };
  }

  /** Commits, and makes all of it searchable. */
  async finish(): Promise<void> {
    await this.commit();
    await this.diagnose();
    await this.diagnoser?.store.refresh("events", "tasks", "incidents", "runs");
  }

  private async diagnose(): Promise<void> {
    this.diagnosedAt = Date.now();
    for (const { session, to } of (await this.diagnoser?.update()) ?? []) {
      for (const feed of this.feeds) feed.adopt(session, to);
    }
  }

  private async each(
    feeds: readonly StreamFeed<unknown>[],
    step: (feed: StreamFeed<unknown>) => void,
  ): Promise<Set<string>> {
    for (const feed of feeds) {
      step(feed);
      await this.sink.ready();
    }
    return this.sink.flush();
  }

  private feed<Cursor>(checkpoint: Checkpoint | undefined): StreamFeed<Cursor> {
    const feed = new StreamFeed<Cursor>(checkpoint, this.sink, this.settings, this.observer);
    this.feeds.add(feed);
    return feed;
  }
}
