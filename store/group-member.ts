import { setTimeout as sleep } from "node:timers/promises";
import type { Incoming, KafkaClient } from "../ingest/kafka/client.ts";
import { Checkpoint } from "./checkpoints.ts";
import { type Consuming, PartitionReader } from "./partition-reader.ts";
import type { Sink } from "./store.ts";

export interface MemberSettings extends Consuming {
  group: string;
  sessionTimeoutMs: number;
  untilIdle: boolean;
  /** Undefined if the sink keeps no checkpoints; the group's own offsets then stand in. */
  checkpoints: Sink | undefined;
  onAssignment(partitions: number[]): void;
  onExpired(partition: number, messages: number): void;
}

const TICK_MS = 200;
/** While behind, commits are this far apart, as each one waits for the store. */
const BACKLOG_COMMIT_MS = 3000;
const BOUNDS_MS = 1000;
/** Long enough for a member that has lost its partitions to be told so. */
const RECLAIM_MS = 5000;

/** One consumer of a group. Where it is in each partition is kept in the store, after the data that precedes it. */
export class GroupMember {
  private readers = new Map<number, PartitionReader>();
  private assigned: number[] | undefined;
  private ends = new Map<number, number>();
  private queue: Promise<void> = Promise.resolve();
  private failure: unknown;
  private stopped = false;
  /** Another consumer has written the checkpoint of one of its partitions. */
  private ousted = false;
  private reclaimAt = Infinity;
  private committedAt = 0;
  private readonly uncommitted = new Map<number, number>();

  constructor(
    private readonly kafka: KafkaClient,
    private readonly settings: MemberSettings,
  ) {
    settings.indexer.isStillOwner = async (): Promise<boolean> => {
      const held = [...this.readers.values()].map(({ checkpoint }) => checkpoint);
      if (settings.checkpoints) this.ousted ||= await Checkpoint.anySuperseded(settings.checkpoints, held);
      return !this.ousted;
    };
  }

  get lag(): number {
    return [...this.readers.values()].reduce(
      (sum, { partition, savedOffset = 0 }) => sum + Math.max(0, (this.ends.get(partition) ?? 0) - savedOffset),
      0,
    );
  }

  /** Until the signal or, if so set, until it has caught up. */
  async run(signal: AbortSignal): Promise<void> {
    const { kafka, settings } = this;
    const joining = kafka.join(settings.group, settings.sessionTimeoutMs, {
      onAssignment: (partitions) => void this.inTurn(() => this.assign(partitions)),
      onBatch: (partition, messages, next, isStale) => this.inTurn(() => this.take(partition, messages, next, isStale)),
      onCrash: (error) => void (this.failure ??= error),
    });
    joining.catch((error: unknown) => (this.failure ??= error));

    for (let boundsAt = 0; !signal.aborted && !this.failure; await sleep(TICK_MS)) {
      const mayBeDone = settings.untilIdle && this.isIdle();
      if (mayBeDone || Date.now() - boundsAt >= BOUNDS_MS) {
        await this.readEnds();
        boundsAt = Date.now();
      }
      if (mayBeDone && this.isIdle()) break;
      await this.inTurn(() => (Date.now() >= this.reclaimAt ? this.assign(this.assigned!) : this.commit(false)));
    }
    await this.inTurn(async () => {
      await this.commit(true);
      this.stopped = true;
    });
    if (this.failure) throw this.failure;
  }

  /** Batches, ticks and rebalances all use the one indexer, so they take turns. A failure ends the member. */
  private inTurn(work: () => Promise<void>): Promise<void> {
    this.queue = this.queue
      .then(() => (this.failure || this.stopped ? undefined : work()))
      .catch((error: unknown) => void (this.failure ??= error));
    return this.queue;
  }

  private isCaughtUp = ({ partition, offset = 0 }: PartitionReader): boolean =>
    offset >= (this.ends.get(partition) ?? Infinity);

  private isIdle(): boolean {
    return this.assigned?.length === this.readers.size && [...this.readers.values()].every(this.isCaughtUp);
  }

  private async readEnds(): Promise<Awaited<ReturnType<KafkaClient["bounds"]>>> {
    const bounds = await this.kafka.bounds();
    this.ends = new Map([...bounds].map(([partition, { high }]) => [partition, high]));
    this.settings.partitions = bounds.size;
    return bounds;
  }

  private async assign(partitions: number[]): Promise<void> {
    const { kafka, settings } = this;
    const { checkpoints, scope } = settings;
    await this.commit(!checkpoints, true);
    this.drop();
    this.reclaimAt = Infinity;
    this.assigned = partitions;
    settings.onAssignment(partitions);

    // Each owner writes versions far above the last one's, so a former owner's late write is refused.
    let version = Date.now() * 1000;
    const versioner = (previous: number): number => (version = previous > version ? previous + 1e9 : version + 1);
    const keys = partitions.map((partition) => `${scope} partition ${partition}`);
    const loaded = checkpoints
      ? await Checkpoint.load(checkpoints, keys, versioner)
      : keys.map((key) => new Checkpoint(key, undefined, versioner));
    const committed = checkpoints ? undefined : await kafka.committed(settings.group);
    const bounds = await this.readEnds();
    const readers = partitions.map(
      (partition, index) =>
        new PartitionReader(partition, loaded[index]!, versioner, settings, () => this.readers.values()),
    );
    for (const reader of readers) {
      const { low, high } = bounds.get(reader.partition)!;
      const offset = reader.offset ?? committed?.get(reader.partition) ?? low;
      if (offset < low) settings.onExpired(reader.partition, low - offset);
      reader.offset = reader.savedOffset = offset < low || offset > high ? low : offset;
      kafka.seek(reader.partition, reader.offset);
    }
    this.readers = new Map(readers.map((reader) => [reader.partition, reader]));
    // The partitions' checkpoints tell a former owner to stop, so they are written before any stream's is read.
    await this.commit(false, true);
    for (const reader of this.readers.values()) await reader.start();
  }

  private async take(partition: number, messages: Incoming[], next: number, isStale: () => boolean): Promise<void> {
    if (isStale()) return;
    await this.readers.get(partition)?.take(messages, next);
    this.ends.set(partition, Math.max(next, this.ends.get(partition) ?? 0));
    if (Date.now() - this.committedAt >= BACKLOG_COMMIT_MS) await this.commit(false);
  }

  /** Events, then streams' checkpoints, then partitions' checkpoints, then the group's offsets. */
  private async commit(ending: boolean, urgent = ending): Promise<void> {
    const { indexer, checkpoints } = this.settings;
    const readers = [...this.readers.values()];
    const now = Date.now();
    if (!urgent && !readers.every(this.isCaughtUp) && now - this.committedAt < BACKLOG_COMMIT_MS / 3) return;
    for (const reader of readers) reader.tick(now, this.isCaughtUp(reader), ending);
    await indexer.commit();
    // Once ousted it has held documents back, so no partition may move past them.
    checkpoints?.put("checkpoints", this.ousted ? [] : readers.flatMap((reader) => reader.nextCheckpoint() ?? []));
    const superseded = await checkpoints?.flush();
    this.committedAt = Date.now();
    if (this.ousted || superseded?.size) {
      // Usually the partition has a new owner. If it is still ours, a former owner was slow to take it, and we take it back.
      this.drop();
      this.reclaimAt = Date.now() + RECLAIM_MS;
      return;
    }
    for (const reader of readers) {
      if (reader.offset !== reader.savedOffset) this.uncommitted.set(reader.partition, reader.offset!);
      reader.savedOffset = reader.offset;
    }
    // These are for tools that show lag. Waiting for them could wait for a rebalance, which is waiting for us.
    const offsets = new Map(this.uncommitted);
    if (offsets.size === 0) return;
    this.uncommitted.clear();
    const committing = this.kafka.commit(offsets).then((done) => {
      for (const [partition, offset] of done ? [] : offsets)
        if (this.readers.has(partition) && !this.uncommitted.has(partition)) this.uncommitted.set(partition, offset);
    });
    if (ending) await Promise.race([committing, sleep(RECLAIM_MS, undefined, { ref: false })]);
  }

  private drop(): void {
    for (const reader of this.readers.values()) reader.release();
    this.readers.clear();
    this.ousted = false;
    this.uncommitted.clear();
  }
}
