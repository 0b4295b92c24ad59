import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { UserError } from "../ingest/errors.ts";
import type { KafkaClient } from "../ingest/kafka/client.ts";
import type { Lifetime } from "./lifetime.ts";
import { addOptions, list, option } from "./options.ts";

export interface KafkaFlags {
  kafka: string[];
  topic: string;
  kafkaTls?: boolean;
  kafkaCa?: string;
  kafkaSasl?: string;
  kafkaUsername?: string;
  kafkaPassword?: string;
}

export function addKafkaOptions(command: Command): Command {
  return addOptions(command, "Kafka:", [
    option("--kafka <brokers>", "host:port, with commas between several", list).makeOptionMandatory(),
    option("--topic <name>", "the topic", undefined, "sparktail"),
    option("--kafka-tls", "connect with TLS"),
    option("--kafka-ca <file>", "connect with TLS, and trust this CA"),
    option("--kafka-sasl <mechanism>", "how to log in (default: plain, if there is a user)").choices([
      "plain",
      "scram-sha-256",
      "scram-sha-512",
    ]),
    option("--kafka-username <name>", "the SASL user"),
    option("--kafka-password <password>", "its password; better set in the environment"),
  ]);
}

export async function createKafka(flags: KafkaFlags, lifetime: Lifetime, lasting: boolean): Promise<KafkaClient> {
  const {
    kafka: brokers,
    topic,
    kafkaTls,
    kafkaCa,
    kafkaSasl,
    kafkaUsername: username,
    kafkaPassword: password = "",
  } = flags;
  if (kafkaSasl && !username)
    throw new UserError("--kafka-sasl needs SPARKTAIL_KAFKA_USERNAME and SPARKTAIL_KAFKA_PASSWORD");
  const { KafkaClient } = await import("../ingest/kafka/client.ts");
  return new KafkaClient({
    brokers,
    topic,
    tls: kafkaCa ? readFileSync(kafkaCa, "utf8") : kafkaTls,
    sasl: username ? { mechanism: kafkaSasl ?? "plain", username, password } : undefined,
    patience: lasting ? lifetime.patience : undefined,
    onLog: (message) => lifetime.log.debug({ from: "kafkajs" }, message),
  });
}
