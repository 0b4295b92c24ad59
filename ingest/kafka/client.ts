/** All use of kafkajs, and all the ways round its traps. */
import { createRequire } from "node:module";
import { setTimeout as sleep } from "node:timers/promises";
import { gunzipSync, gzipSync } from "node:zlib";
import kafkajs, { type Admin, type Consumer, type KafkaMessage, type Producer, type SASLOptions } from "kafkajs";
import { messageOf, UserError } from "../errors.ts";

const { CompressionCodecs, CompressionTypes, Kafka, logLevel, Partitioners } = kafkajs;
const require = createRequire(import.meta.url);

// Loaded on first use, as most topics have one codec.
CompressionCodecs[CompressionTypes.Snappy] = () => (require("kafkajs-snappy") as () => object)();
CompressionCodecs[CompressionTypes.LZ4] = () => ({
  decompress: (require("lz4-napi") as typeof import("lz4-napi")).decompressFrame,
});
CompressionCodecs[CompressionTypes.ZSTD] = () => ({
  decompress: (data: Buffer) => Buffer.from((require("fzstd") as typeof import("fzstd")).decompress(data)),
});
// The fastest level: a shipper's CPU is taken from the job.
CompressionCodecs[CompressionTypes.GZIP] = () => ({
  compress: ({ buffer }: { buffer: Buffer }) => gzipSync(buffer, { level: 1 }),
  decompress: (data: Buffer) => gunzipSync(data, { chunkSize: 256 * 1024 }),
});

// Each idle connection would otherwise spin a 1 ms timer for ever (kafkajs#1556).
type RequestQueue = { pending: unknown[]; throttledUntil: number; scheduleCheckPendingRequests(): void };
const queue = (require("kafkajs/src/network/requestQueue") as { prototype: RequestQueue }).prototype;
const schedule = queue.scheduleCheckPendingRequests;
queue.scheduleCheckPendingRequests = function (this: RequestQueue): void {
  if (this.pending.length > 0 || this.throttledUntil > Date.now()) schedule.call(this);
};

export interface KafkaOptions {
  brokers: string[];
  topic: string;
  /** True, or a CA in PEM. */
  tls?: boolean | string;
  sasl?: { mechanism: string; username: string; password: string };
  /** Without it, a broker that is down is an error after a few tries. */
  patience?: { signal: AbortSignal; onRetry(cause: string): void };
  onLog(message: string): void;
}

export interface Outgoing {
  key: string;
  value: Buffer;
  partition: number;
  headers: Record<string, string>;
}

export type Incoming = Pick<KafkaMessage, "key" | "value" | "offset" | "timestamp" | "headers">;

export interface Membership {
  /** This member now owns exactly these. */
  onAssignment(partitions: number[]): void;
  /** `isStale` turns true if the partition is sought meanwhile. `next` is the offset after the batch. */
  onBatch(partition: number, messages: Incoming[], next: number, isStale: () => boolean): Promise<void>;
  onCrash(error: Error): void;
}

const HEARTBEAT_MS = 1000;
const NEW_TOPIC_PARTITIONS = 12;

export class KafkaClient {
  private readonly kafka: InstanceType<typeof Kafka>;
  private readonly admin: Admin;
  private producer: Producer | undefined;
  private consumer: Consumer | undefined;

  constructor(private readonly options: KafkaOptions) {
    const { brokers, tls, sasl, onLog } = options;
    this.kafka = new Kafka({
      clientId: "sparktail",
      brokers,
      ssl: typeof tls === "string" ? { ca: tls } : tls,
      sasl: sasl as SASLOptions | undefined,
      connectionTimeout: 10_000,
      retry: { retries: 3, initialRetryTime: 200, maxRetryTime: 3000, factor: 0.2, multiplier: 2 },
      logLevel: logLevel.WARN,
      logCreator:
        () =>
        ({ log }) =>
          onLog(log.message),
    });
    this.admin = this.kafka.admin();
  }

  /** Returns the number of partitions; 0 if the topic doesn't exist. */
  async connect(create: boolean): Promise<number> {
    const { admin, options } = this;
    const { topic } = options;
    try {
      await admin.connect();
      if (create && (await this.countPartitions()) === 0) {
        await admin.createTopics({ topics: [{ topic, numPartitions: NEW_TOPIC_PARTITIONS }], waitForLeaders: false });
        for (let tries = 0; tries < 100 && (await this.countPartitions()) === 0; tries++) await sleep(100);
      }
      return await this.countPartitions();
    } catch (error) {
      throw this.explain(error);
    }
  }

  async countPartitions(): Promise<number> {
    const { topic } = this.options;
    // Asking about a topic by name can create it, with the broker's defaults.
    if (!(await this.admin.listTopics()).includes(topic)) return 0;
    return (await this.admin.fetchTopicMetadata({ topics: [topic] })).topics[0]!.partitions.length;
  }

  /** Resolves when every replica has them. A retry may repeat messages, but keeps their order. */
  async send(messages: Outgoing[]): Promise<void> {
    await this.persist(async () => {
      this.producer ??= this.kafka.producer({
        allowAutoTopicCreation: false,
        maxInFlightRequests: 1,
        createPartitioner: Partitioners.DefaultPartitioner,
      });
      await this.producer.connect();
      await this.producer.send({ topic: this.options.topic, messages, acks: -1, compression: CompressionTypes.GZIP });
    });
  }

  /** Each partition's first offset, and the one after its last. */
  async bounds(): Promise<Map<number, { low: number; high: number }>> {
    const offsets = await this.persist(() => this.admin.fetchTopicOffsets(this.options.topic));
    return new Map(offsets.map(({ partition, low, high }) => [partition, { low: Number(low), high: Number(high) }]));
  }

  async committed(groupId: string): Promise<Map<number, number>> {
    const [topic] = await this.persist(() => this.admin.fetchOffsets({ groupId, topics: [this.options.topic] }));
    return new Map(
      topic!.partitions
        .filter(({ offset }) => Number(offset) >= 0)
        .map(({ partition, offset }) => [partition, Number(offset)]),
    );
  }

  async join(groupId: string, sessionTimeout: number, member: Membership): Promise<void> {
    const { topic, patience } = this.options;
    const consumer = (this.consumer = this.kafka.consumer({
      groupId,
      sessionTimeout,
      heartbeatInterval: Math.min(HEARTBEAT_MS, sessionTimeout / 4),
      allowAutoTopicCreation: false,
      maxWaitTimeInMs: 250,
      maxBytesPerPartition: 128 * 1024,
      maxBytes: 128 * 1024,
    }));
    consumer.on(consumer.events.GROUP_JOIN, ({ payload }) =>
      member.onAssignment(payload.memberAssignment[topic] ?? []),
    );
    consumer.on(consumer.events.CRASH, ({ payload }) =>
      payload.restart
        ? patience?.onRetry(this.explain(payload.error).message)
        : member.onCrash(this.explain(payload.error)),
    );
    // A batch of nothing but transaction markers never reaches the handler.
    consumer.on(consumer.events.END_BATCH_PROCESS, ({ payload }) => {
      if (payload.batchSize === 0)
        void member.onBatch(payload.partition, [], Number(payload.lastOffset) + 1, () => false);
    });
    await this.persist(async () => {
      await consumer.connect();
      await consumer.subscribe({ topic, fromBeginning: true });
    });
    await consumer.run({
      autoCommit: false,
      eachBatchAutoResolve: false,
      eachBatch: async ({ batch, heartbeat, isStale, resolveOffset }) => {
        const work = member.onBatch(batch.partition, batch.messages, Number(batch.lastOffset()) + 1, isStale);
        // There is no heartbeat in the background. One that fails starts the rejoining, while the work ends on its own.
        const timer = new AbortController();
        const done = work.then(() => true).finally(() => timer.abort(null));
        while (
          !(await Promise.race([done, sleep(HEARTBEAT_MS / 2, false, { signal: timer.signal }).catch(() => true)]))
        )
          await heartbeat();
        if (!isStale()) resolveOffset(batch.lastOffset());
      },
    });
  }

  seek(partition: number, offset: number): void {
    this.consumer!.seek({ topic: this.options.topic, partition, offset: String(offset) });
  }

  /** False if the group would not take them, as during a rebalance. */
  async commit(offsets: Map<number, number>): Promise<boolean> {
    const { topic } = this.options;
    const commits = [...offsets].map(([partition, offset]) => ({ topic, partition, offset: String(offset) }));
    return this.consumer!.commitOffsets(commits).then(
      () => true,
      () => false,
    );
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.consumer?.disconnect(), this.producer?.disconnect(), this.admin.disconnect()]);
  }

  private async persist<T>(attempt: () => Promise<T>): Promise<T> {
    const { patience } = this.options;
    for (let tries = 1; ; tries++) {
      try {
        return await attempt();
      } catch (error) {
        const explained = this.explain(error);
        if (patience ? patience.signal.aborted : tries >= 10) throw explained;
        patience?.onRetry(explained.message);
        await sleep(Math.min(200 * tries, 3000));
      }
    }
  }

  private explain(error: unknown): UserError {
    const cause = messageOf((error as { errors?: unknown[] }).errors?.[0] ?? error);
    const hint = /certificate/i.test(cause)
      ? "; pass --kafka-ca"
      : /closed connection|ECONNRESET/i.test(cause) && !this.options.tls
        ? "; does it need --kafka-tls?"
        : "";
    return new UserError(`Kafka at ${this.options.brokers.join()}: ${cause.replace(/: $/, "")}${hint}`);
  }
}
