import { randomBytes, randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { createCertificates } from "./certificates.mjs";
import { javaHome } from "./conda.mjs";
import { mavenArtifacts } from "./maven.mjs";
import { freePorts, HOST } from "./ports.mjs";
import { run } from "./run.mjs";
import { startServer } from "./server.mjs";

export const KAFKA_NEEDS = ["micromamba", "mvn", "openssl"];

const ARTIFACTS = ["org.apache.kafka:kafka_2.13:4.1.1", "org.slf4j:slf4j-simple:1.7.36"];
const PRODUCER = fileURLToPath(new URL("java/Produce.java", import.meta.url));

/** Starts one KRaft broker. `brokers` is plain text; `secure` is TLS with SASL PLAIN or SCRAM-SHA-512. */
export async function startKafka() {
  const [java, ...jvmArgs] = await javaWithKafka();

  return startServer("kafka", async (folder) => {
    const [plain, tls, controller] = (await freePorts(3)).map((port) => `${HOST}:${port}`);
    const [username, password] = ["sparktail", randomUUID()];
    const { caFile, certFile, keyFile } = await createCertificates(folder);
    const keystore = join(folder, "keystore.pem");
    await writeFile(keystore, [await readFile(keyFile), await readFile(certFile)]);

    const config = join(folder, "server.properties");
    await writeFile(config, properties({ folder, plain, tls, controller, keystore, username, password }));
    await run(java, [
      ...jvmArgs,
      "kafka.tools.StorageTool",
      "format",
      `--config=${config}`,
      `--cluster-id=${randomBytes(16).toString("base64url")}`,
      `--add-scram=SCRAM-SHA-512=[name=${username},password=${password}]`,
    ]);

    return {
      command: [
        java,
        ...jvmArgs,
        // The codecs unpack native libraries there, and a killed JVM leaves them behind.
        `-Djava.io.tmpdir=${folder}`,
        // The ports open before the broker can serve, so wait for its own word.
        "-Dorg.slf4j.simpleLogger.log.kafka.server.KafkaRaftServer=info",
        "kafka.Kafka",
        config,
      ],
      isReady: (log) => log.includes("Kafka Server started"),
      details: { brokers: plain, secure: { brokers: tls, caFile, username, password } },
    };
  });
}

/**
 * Sends each line (a string or bytes) as one record to an existing topic, with Kafka's own producer, so that the
 * compressed frames are those a Spark cluster would send. `codec` is "gzip", "snappy", "lz4", "zstd" or "none".
 */
export async function produceWithJava({ brokers, topic, key, codec = "none", lines }) {
  const [java, ...jvmArgs] = await javaWithKafka();
  const input = lines.map((line) => `${Buffer.from(line).toString("base64")}\n`).join("");
  await run(java, [...jvmArgs, PRODUCER, brokers, topic, codec, ...(key == null ? [] : [key])], { input });
}

async function javaWithKafka() {
  const [home, jars] = await Promise.all([javaHome(), mavenArtifacts("kafka", ARTIFACTS)]);
  return [join(home, "bin/java"), "-Xmx512m", "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn", "-cp", join(jars, "*")];
}

function properties({ folder, plain, tls, controller, keystore, username, password }) {
  return `
process.roles=broker,controller
node.id=1
log.dirs=${join(folder, "data")}
controller.quorum.voters=1@${controller}
controller.listener.names=CONTROLLER
listeners=PLAINTEXT://${plain},SASL_SSL://${tls},CONTROLLER://${controller}
listener.security.protocol.map=PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT

ssl.keystore.type=PEM
ssl.keystore.location=${keystore}
sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-512
listener.name.sasl_ssl.plain.sasl.jaas.config=\
org.apache.kafka.common.security.plain.PlainLoginModule required user_${username}="${password}";
listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config=\
org.apache.kafka.common.security.scram.ScramLoginModule required;

auto.create.topics.enable=false
group.min.session.timeout.ms=1000
group.initial.rebalance.delay.ms=0
offsets.topic.num.partitions=2
offsets.topic.replication.factor=1
transaction.state.log.num.partitions=2
transaction.state.log.replication.factor=1
transaction.state.log.min.isr=1
# The default takes a quarter of the heap.
log.cleaner.dedupe.buffer.size=8388608
`;
}
