import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { UserError } from "../../ingest/errors.ts";
import { KEY_SETTINGS } from "../../ingest/kafka/envelopes.ts";
import { GroupMember } from "../../store/group-member.ts";
import { addIndexingOptions, Indexing, type IndexingOptions } from "../indexing.ts";
import { addKafkaOptions, createKafka, type KafkaFlags } from "../kafka.ts";
import { Lifetime } from "../lifetime.ts";
import { serveMetrics } from "../metrics.ts";
import { addOptions, duration, option } from "../options.ts";
import { type RedactionOptions, redactionOptions, redactorOf } from "../sources.ts";

type ConsumeOptions = IndexingOptions &
  KafkaFlags &
  RedactionOptions & { group: string; untilIdle?: boolean; sessionTimeout: number };

export function define(command: Command): void {
  addOptions(addKafkaOptions(command), "Kafka:", [
    option("--group <name>", "the consumer group", undefined, "sparktail"),
    option("--until-idle", "exit once this consumer's partitions are read to their ends"),
    option("--session-timeout <duration>", "how long the group waits for a silent member", duration, "15s"),
  ]);
  addIndexingOptions(addOptions(command, "Other shippers' lines:", redactionOptions()))
    .description("reads a Kafka topic into a store, as one of a consumer group")
    .action(async (options: ConsumeOptions) => {
      const { topic, group, untilIdle = false } = options;
      const lifetime = new Lifetime(options);
      const { log, stopping } = lifetime;
      const redactor = redactorOf(options);
      const kafka = await createKafka(options, lifetime, true);
      let partitions = await kafka.connect(false);
      if (partitions === 0 && untilIdle) throw new UserError(`Kafka has no topic ${topic}`);
      if (partitions === 0) log.info({ topic }, "waiting for the topic to be created");
      while (partitions === 0 && !stopping.signal.aborted)
        partitions = await sleep(1000).then(() => kafka.connect(false));

      const indexing = await Indexing.open(options, lifetime, true);
      const read = { bytes: 0, streams: 0 };
      const warned = new Set<string>();
      const member = new GroupMember(kafka, {
        indexer: indexing.indexer,
        checkpoints: indexing.store,
        scope: `kafka ${group} ${topic}`,
        group,
        partitions,
        redactor,
        untilIdle,
        sessionTimeoutMs: options.sessionTimeout,
        onBytes: (count) => void (read.bytes += count),
        onStream: () => void read.streams++,
        onAssignment: (assigned) => log.info({ partitions: assigned }, "assigned"),
        onExpired: (partition, messages) =>
          log.error({ partition, messages }, "Kafka's retention deleted messages before they were read"),
        onUnreadable: (partition, { offset, value }, reason) => {
          const text = value?.toString() ?? "";
          indexing.deadLetters.add({ reason, topic, partition, offset, text: redactor?.redact(text, {}) ?? text });
          if (indexing.deadLetters.count <= 10)
            log.warn({ partition, offset, reason }, "a message can't be read, and was dead-lettered");
        },
        onScattered: ({ shipper }) => {
          if (warned.has(shipper)) return;
          warned.add(shipper);
          log.warn(
            `${shipper}'s lines of one stream are spread over partitions, so they can't be joined into stacks: ${KEY_SETTINGS[shipper]}, or use one partition`,
          );
        },
      });
      await serveMetrics(options.metrics, lifetime, {
        ...indexing.readings,
        bytes_total: () => read.bytes,
        lag_messages: () => member.lag,
      });
      await indexing.run(async () => (partitions > 0 ? member.run(stopping.signal) : undefined));
      await kafka.close();
      indexing.summarise(read.bytes, read.streams);
    });
}
