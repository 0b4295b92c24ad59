import type { Command } from "commander";
import { plural } from "../../enrich/wording.ts";
import { UserError } from "../../ingest/errors.ts";
import { note } from "../../report/terminal.ts";
import { Shipper } from "../../store/shipper.ts";
import { addKafkaOptions, createKafka, type KafkaFlags } from "../kafka.ts";
import { addOperationOptions, Lifetime, type OperationOptions } from "../lifetime.ts";
import { serveMetrics } from "../metrics.ts";
import { addOptions, option, zone } from "../options.ts";
import { megabytes } from "../progress.ts";
import { addSourceOptions, checkPaths, type SourceOptions, Sources } from "../sources.ts";
import { openStore } from "../stores.ts";

type ShipOptions = SourceOptions & KafkaFlags & OperationOptions & { state: string };

export function define(command: Command): void {
  addOptions(addSourceOptions(command), "Reading:", [
    option("--timezone <zone>", "for times with no zone (default: UTC, or the host's zone under --follow)", zone),
    option("--state <file>", "where to keep the checkpoints", undefined, "sparktail-ship.db"),
  ]);
  addOperationOptions(addKafkaOptions(command))
    .description("sends logs to a Kafka topic, for `consume`")
    .action(async (paths: string[], options: ShipOptions) => {
      checkPaths(paths);
      const { topic, follow = false } = options;
      const lifetime = new Lifetime(options);
      const sources = new Sources(options, lifetime);
      const kafka = await createKafka(options, lifetime, follow);
      const partitions = await kafka.connect(true);
      if (partitions === 0) throw new UserError(`the topic ${topic} doesn't exist, and could not be created`);
      const state = await openStore({ store: options.state, indexPrefix: "" }, { writes: true });
      await serveMetrics(options.metrics, lifetime, sources.readings);
      await sources.read(paths, new Shipper(kafka, `${options.kafka.toSorted().join()} ${topic}`, partitions, state));
      await Promise.all([kafka.close(), state.close()]);
      note(`Sent ${megabytes(sources.tally.bytes)} from ${plural(sources.tally.streams, "stream")} to ${topic}.`);
      sources.conclude();
    });
}
