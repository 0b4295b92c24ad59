import { randomBytes } from "node:crypto";
import { crc32 } from "node:zlib";
import type { KafkaClient, Outgoing } from "../ingest/kafka/client.ts";
import { encode, MAX_VALUE_BYTES, type Shipped } from "../ingest/kafka/wire.ts";
import type { Ending, Feed, Outlet, Piece } from "../ingest/piece.ts";
import { Checkpoint } from "./checkpoints.ts";
import type { Sink } from "./store.ts";

interface Saved<Cursor> {
  cursor?: Cursor;
  /** The stream's Kafka key. A new checkpoint has a new one, as its positions start again. */
  key: string;
  /** Fixed, so that adding partitions to the topic doesn't move a stream. */
  partition: number;
  /** When it last grew, if it is in the middle of a run. */
  activeAt?: number;
}

const IN_RUN = ["(TID ", "Running Spark version"];
const OVER = ["Shutdown hook called", "Successfully stopped SparkContext", "RECEIVED SIGNAL TERM"];

class ShippedFeed<Cursor> implements Feed<Cursor> {
  cursor: Cursor | undefined;
  saved: Saved<Cursor>;
  /** Has something that its checkpoint lacks. */
  unsaved: boolean;

  constructor(
    readonly checkpoint: Checkpoint | undefined,
    private readonly partitions: number,
    private readonly send: (feed: ShippedFeed<Cursor>, shipped: Shipped) => void,
  ) {
    const saved = checkpoint?.read<Saved<Cursor>>();
    this.saved = saved ?? this.fresh();
    this.unsaved = !saved;
    this.cursor = saved?.cursor;
  }

  /** The longer a stream has been silent, the less a few seconds matter. */
  get heartbeatMs(): number | undefined {
    const { activeAt } = this.saved;
    return activeAt === undefined ? undefined : Math.min(30_000, Math.max(2000, (Date.now() - activeAt) / 30));
  }

  push(piece: Piece): void {
    const last = (marks: string[]): number => Math.max(...marks.map((mark) => piece.text.lastIndexOf(mark)));
    // Those lines are among a process's last, so only the end has to be searched.
    const over = OVER.some((mark) => piece.text.includes(mark, piece.text.length - 8192)) && last(OVER) > last(IN_RUN);
    if (over) this.saved.activeAt = undefined;
    else if (this.saved.activeAt !== undefined || IN_RUN.some((mark) => piece.text.includes(mark)))
      this.saved.activeAt = piece.modified ?? Date.now();
    this.unsaved = true;
    this.send(this, { piece });
  }

  touch(): void {
    this.unsaved = true;
  }

  settle(ending: Ending): void {
    this.send(this, { ending });
  }

  restart(): void {
    this.saved = this.fresh();
  }

  release(): void {}

  private fresh(): Saved<Cursor> {
    const key = randomBytes(12).toString("base64url");
    return { key, partition: crc32(key) % this.partitions };
  }
}

/** Sends pieces to a Kafka topic, and keeps its checkpoints in a local store. */
export class Shipper implements Outlet {
  private queue: Outgoing[] = [];
  private queuedBytes = 0;
  private readonly changed = new Set<ShippedFeed<unknown>>();

  constructor(
    private readonly kafka: KafkaClient,
    private readonly topic: string,
    private readonly partitions: number,
    private readonly state: Sink,
  ) {}

  async open<Cursor>(keys: string[]): Promise<Feed<Cursor>[]> {
    await this.commit();
    const checkpoints = await Checkpoint.load(
      this.state,
      keys.map((key) => `ship ${this.topic} ${key}`),
    );
    const feeds = checkpoints.map((checkpoint) => this.feed<Cursor>(checkpoint));
    // A key is saved before it is used, so that after a crash the repeats come under the same one.
    await this.save(feeds);
    return feeds;
  }

  openUnsaved(): Feed<never> {
    return this.feed<never>(undefined);
  }

  async ready(): Promise<void> {
    if (this.queuedBytes >= MAX_VALUE_BYTES) await this.drain();
  }

  async commit(): Promise<void> {
    await this.drain();
    await this.save([...this.changed]);
    this.changed.clear();
  }

  private feed<Cursor>(checkpoint: Checkpoint | undefined): ShippedFeed<Cursor> {
    return new ShippedFeed<Cursor>(checkpoint, this.partitions, (feed, shipped) => {
      this.changed.add(feed as ShippedFeed<unknown>);
      for (const message of encode(shipped, feed.saved.key, feed.saved.partition % this.partitions)) {
        this.queue.push(message);
        this.queuedBytes += message.value.length;
      }
    });
  }

  /** A broker's size limit is on the batch, so batches are kept as small as messages. */
  private async drain(): Promise<void> {
    while (this.queue.length > 0) {
      let bytes = 0;
      const over = this.queue.findIndex(({ value }) => (bytes += value.length + 100) > 1.75 * MAX_VALUE_BYTES);
      await this.kafka.send(over < 0 ? this.queue : this.queue.slice(0, over));
      this.queue = over < 0 ? [] : this.queue.slice(over);
    }
    this.queuedBytes = 0;
  }

  private async save<Cursor>(feeds: readonly ShippedFeed<Cursor>[]): Promise<void> {
    for (const feed of feeds) {
      if (feed.unsaved && feed.checkpoint)
        this.state.put("checkpoints", [feed.checkpoint.next({ ...feed.saved, cursor: feed.cursor })]);
      feed.unsaved = false;
    }
    await this.state.flush();
  }
}
