import { messageOf } from "../ingest/errors.ts";
import type { Incoming } from "../ingest/kafka/client.ts";
import { type Envelope, readEnvelope } from "../ingest/kafka/envelopes.ts";
import { type LineState, LineStream, newLineState } from "../ingest/kafka/line-stream.ts";
import { decode, isShipped, type PartsState } from "../ingest/kafka/wire.ts";
import type { Feed } from "../ingest/piece.ts";
import type { Redactor } from "../ingest/redact.ts";
import type { Checkpoint } from "./checkpoints.ts";
import type { Indexer } from "./indexer.ts";
import type { Stored } from "./store.ts";

/** `ship`'s messages carry their positions. Other shippers' are known by the last message that was taken. */
type Cursor = PartsState & { lines?: LineState; offset?: number; time?: number };

interface Source {
  feed: Feed<Cursor>;
  lines?: LineStream;
  /** On our clock, and on the messages'. */
  heardAt: number;
  messageTime: number;
  unsettled: boolean;
}

interface Saved {
  offset: number;
  /** Streams that have an open record, or a verdict due, and that no later message may remind us of. */
  unsettled: string[];
}

export interface Consuming {
  indexer: Indexer;
  redactor: Redactor | undefined;
  /** Starts each checkpoint's key. */
  scope: string;
  partitions: number;
  onBytes(count: number): void;
  onStream(): void;
  onUnreadable(partition: number, message: Incoming, reason: string): void;
  onScattered(envelope: Envelope): void;
}

const QUIET_MS = 1000;
/** In a backlog, a stream is quiet if the partition has moved on this far without it. */
const PASSED_OVER_MS = 30_000;
const RELEASE_MS = 45_000;
const MAX_SOURCES = 2000;

/** One partition, for as long as it is assigned to this consumer. */
export class PartitionReader {
  /** The next message to take; undefined if nothing of the partition has been stored. */
  offset: number | undefined;
  savedOffset: number | undefined;
  private readonly sources = new Map<string, Source>();
  private inherited: string[];
  private messageTime = 0;
  private savedBody = "";

  constructor(
    readonly partition: number,
    readonly checkpoint: Checkpoint,
    private readonly versioner: (previous: number) => number,
    private readonly consuming: Consuming,
    private readonly others: () => Iterable<PartitionReader>,
  ) {
    const saved = checkpoint.read<Saved>();
    this.offset = this.savedOffset = saved?.offset;
    this.inherited = saved?.unsettled ?? [];
  }

  /** Picks up the streams that the former owner left open. */
  async start(): Promise<void> {
    await this.load(this.inherited);
    for (const source of this.sources.values()) source.unsettled = true;
    this.inherited = [];
  }

  async take(batch: readonly Incoming[], next: number): Promise<void> {
    const { consuming, partition } = this;
    const items = batch
      .filter(({ offset }) => Number(offset) >= (this.offset ?? 0))
      .flatMap((message) => {
        if (isShipped(message)) return { message, key: `ship ${message.key!.toString()}` };
        const envelope = this.guarded(message, () => readEnvelope(message));
        return envelope ? { message, envelope, key: `${partition} ${envelope.source}` } : [];
      }) as { message: Incoming; key: string; envelope?: Envelope }[];
    await this.load([...new Set(items.map(({ key }) => key))].filter((key) => !this.sources.has(key)));

    const touched = new Set<Source>();
    for (const { message, envelope, key } of items) {
      const source = this.sources.get(key)!;
      source.heardAt = Date.now();
      source.messageTime = this.messageTime = Number(message.timestamp);
      consuming.onBytes(message.value!.length);
      if (envelope) {
        this.takeLine(source, message, envelope);
        touched.add(source);
      } else {
        this.takeShipped(source, message);
        await consuming.indexer.ready();
      }
    }
    for (const { feed, lines } of touched) {
      for (const piece of lines?.take() ?? []) feed.push(piece);
      feed.touch();
      await consuming.indexer.ready();
    }
    this.offset = Math.max(this.offset ?? 0, next);
  }

  /** Settles streams that have gone quiet, and frees those that have stayed so. `ending` counts all as quiet. */
  tick(now: number, caughtUp: boolean, ending: boolean): void {
    for (const [key, source] of this.sources) {
      const silence = now - source.heardAt;
      const quiet =
        ending || (caughtUp ? silence >= QUIET_MS : this.messageTime - source.messageTime >= PASSED_OVER_MS);
      // `ship` says itself when a stream is at its end, so its silence matters only if it has died.
      if (source.unsettled && quiet && (source.lines || ending || silence >= 5 * QUIET_MS)) {
        source.feed.settle({ tail: source.lines?.tail() ?? [], readAt: 0 });
        source.unsettled = false;
      } else if (!source.unsettled && (silence >= RELEASE_MS || this.sources.size > MAX_SOURCES)) {
        source.feed.release();
        this.sources.delete(key);
      }
    }
  }

  /** Call it only after a commit. Undefined if nothing has changed. */
  nextCheckpoint(): Stored<"checkpoints"> | undefined {
    const unsettled = [
      ...this.inherited,
      ...[...this.sources].filter(([, source]) => source.unsettled).map(([key]) => key),
    ];
    const body = `${this.offset} ${unsettled.join()}`;
    if (body === this.savedBody) return undefined;
    this.savedBody = body;
    return this.checkpoint.next({ offset: this.offset, unsettled });
  }

  release(): void {
    for (const { feed } of this.sources.values()) feed.release();
    this.sources.clear();
  }

  private async load(keys: string[]): Promise<void> {
    if (keys.length === 0) return;
    const { indexer, scope, redactor, onStream } = this.consuming;
    const feeds = await indexer.open<Cursor>(
      keys.map((key) => `${scope} ${key}`),
      this.versioner,
    );
    for (const [index, feed] of feeds.entries()) {
      if (!feed.cursor) onStream();
      const { lines } = (feed.cursor ??= {});
      this.sources.set(keys[index]!, {
        feed,
        lines: lines && new LineStream(lines, redactor),
        heardAt: Date.now(),
        messageTime: this.messageTime,
        unsettled: false,
      });
    }
  }

  private takeShipped(source: Source, message: Incoming): void {
    const { feed } = source;
    const shipped = this.guarded(message, () => decode(message, feed.cursor!));
    if (!shipped) return feed.touch();
    source.unsettled = "piece" in shipped;
    if ("piece" in shipped) feed.push(shipped.piece);
    else feed.settle(shipped.ending);
  }

  private takeLine(source: Source, message: Incoming, envelope: Envelope): void {
    const { consuming, partition } = this;
    const cursor = source.feed.cursor!;
    const [offset, time] = [Number(message.offset), Number(message.timestamp)];
    source.unsettled = true;
    // A topic that was made anew uses the same offsets again, at later times.
    if (offset <= (cursor.offset ?? -1) && time <= cursor.time!) return;
    cursor.offset = offset;
    cursor.time = Math.max(time, cursor.time ?? 0);

    const scattered = consuming.partitions > 1 && (!message.key || this.isElsewhere(envelope.source));
    if (!source.lines) {
      const place = envelope.place();
      // Each partition's share of a stream is a stream of its own, and needs IDs of its own.
      cursor.lines = newLineState(scattered ? { ...place, label: `${place.label} ${partition}` } : place);
      source.lines = new LineStream(cursor.lines, consuming.redactor);
    }
    if (source.lines.add(envelope, scattered, time) && scattered) consuming.onScattered(envelope);
  }

  /** A key that is not the same for all of a stream's lines spreads them too. */
  private isElsewhere(source: string): boolean {
    for (const other of this.others())
      if (other !== this && other.sources.has(`${other.partition} ${source}`)) return true;
    return false;
  }

  private guarded<T>(message: Incoming, read: () => T): T | undefined {
    try {
      return read();
    } catch (error) {
      this.consuming.onUnreadable(this.partition, message, messageOf(error));
      return undefined;
    }
  }
}
