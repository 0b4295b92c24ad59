import { randomBytes } from "node:crypto";
import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { SqliteStore } from "../../store/sqlite.ts";
import { logsOf, parseLines, rows, run, RUNS, scratch, sparktail, start, until } from "../support/cli.mjs";
import { faultyProxy } from "../support/faulty-proxy.mjs";
import { createTopic, produce, topicName, withAdmin } from "../support/kafka.mjs";
import { APP, line, pythonFailure, quickTasks, running } from "../support/logs.ts";
import { contents, findings, ingest, memoryStore, readTree, treeOf, writeTree } from "../support/pipeline.ts";
import { lacks } from "../support/services/availability.mjs";
import { KAFKA_NEEDS, produceWithJava, startKafka } from "../support/services/kafka.mjs";
import { uniqueName } from "../support/stores.ts";

const brokers = inject("kafkaBrokers");
const on = (topic) => ["--kafka", brokers, "--topic", topic, "--timezone", "UTC"];
const ship = (topic, ...rest) =>
  sparktail(
    "ship",
    ...rest,
    ...on(topic),
    ...(rest.includes("--state") ? [] : ["--state", join(scratch(), "ship.db")]),
  );

async function consume(topic, path = join(scratch(), "s.db")) {
  const dead = join(scratch(), "dead.ndjson");
  const { stderr } = await sparktail(
    "consume",
    ...on(topic),
    "--group",
    topic,
    "--until-idle",
    "--stuck-after",
    "20s",
    "--store",
    path,
    "--dead-letters",
    dead,
  );
  return { ...(await contents(new SqliteStore(path, false))), stderr, path, dead };
}

async function direct(paths) {
  const store = memoryStore();
  await ingest(store, paths);
  return contents(store);
}

describe.skipIf(!brokers)("ship and consume", () => {
  test("the corpus gives the same events, tasks and verdicts as from files, however often it is sent", async () => {
    const topic = topicName();
    const expected = await direct(RUNS.map(logsOf));
    await ship(topic, ...RUNS.map(logsOf));
    const first = await consume(topic);
    expect(first).toMatchObject(expected);
    // A shipper that has lost its checkpoints sends everything again.
    await ship(topic, ...RUNS.map(logsOf));
    expect(await consume(topic, first.path)).toMatchObject(expected);
    const [{ partitions }] = await withAdmin(brokers, (admin) =>
      admin.fetchOffsets({ groupId: topic, topics: [topic] }),
    );
    const ends = await withAdmin(brokers, (admin) => admin.fetchTopicOffsets(topic));
    for (const { partition, high } of ends)
      expect(Math.max(0, partitions.find((each) => each.partition === partition).offset)).toBe(Number(high));
  });

  test("a new store starts from the beginning, even in a group that has been further", async () => {
    const topic = await createTopic(brokers, 1);
    await ship(topic, logsOf("hang-http-3.5"));
    expect((await consume(topic)).events).toEqual((await consume(topic)).events);
  });

  test("an open record survives from one shipper and consumer to the next, and secrets never reach Kafka", async () => {
    const topic = await createTopic(brokers, 3);
    const state = join(scratch(), "ship.db");
    const text =
      line(0, "A", "password=hunter2") + line(0, "A", randomBytes(700_000).toString("base64")) + pythonFailure(1, 7);
    const folder = writeTree({ "a.log": text.slice(0, -100) });
    await ship(topic, folder, "--state", state);
    const { path } = await consume(topic);
    writeTree({ "a.log": text }, folder);
    expect((await ship(topic, folder, "--state", state)).stderr).toContain("Sent 1 kB");
    expect(await consume(topic, path)).toMatchObject(await direct(folder));
    // `consume` takes `ship`'s text as it is.
    expect(
      (
        await sparktail(
          "consume",
          ...on(topic),
          "--group",
          uniqueName(),
          "--until-idle",
          "--keep-secrets",
          "--store",
          "-",
        )
      ).stdout,
    ).toContain("password=[REDACTED]");
  });

  test("heartbeats age a silent task, and a dead shipper's doesn't age", async () => {
    const [topic, store] = [await createTopic(brokers, 1), join(scratch(), "s.db")];
    const now = new Date(Date.now() - 3000).toISOString().replace(/^..(..)-(..)-(..)T(.{8}).*/, "$1/$2/$3 $4");
    const folder = writeTree({ [`${APP}/0/stderr`]: (running(0, 1) + quickTasks(2, 9)).replaceAll(/^\S+ \S+/gm, now) });
    appendFileSync(join(folder, APP, "0/stderr"), "\n");
    const shipper = start(["ship", folder, "--follow", ...on(topic), "--state", join(scratch(), "ship.db")]);
    const consumer = start(["consume", ...on(topic), "--group", topic, "--store", store, "--stuck-after", "8s"]);
    await until(async () => (await rows("stuck", "--store", store)).length === 1);
    await shipper.stop("SIGKILL");
    await sleep(2000);
    const before = await rows("stuck", "--store", store);
    await sleep(3000);
    expect(await rows("stuck", "--store", store)).toEqual(before);
    expect(await consumer.stop()).toBe(0);
  });

  test.skipIf(!inject("searchUrl"))(
    "a stalled store pauses reading, moves no offset, and costs no membership",
    async () => {
      const topic = await createTopic(brokers, 2);
      let stalled = false;
      const proxy = await faultyProxy(inject("searchUrl"), () => (stalled ? { status: 429 } : undefined));
      const store = ["--store", proxy.url, "--index-prefix", uniqueName()];
      const consumer = start(["consume", ...on(topic), "--group", topic, "--session-timeout", "6s", ...store]);
      await until(async () => consumer.stderr.includes("assigned") && (await sleep(1500, true)));
      stalled = true;
      await ship(topic, logsOf("hang-http-3.5"));
      await sleep(9000);
      const [{ partitions }] = await withAdmin(brokers, (admin) =>
        admin.fetchOffsets({ groupId: topic, topics: [topic] }),
      );
      expect(partitions.filter(({ offset }) => Number(offset) > 0)).toEqual([]);
      stalled = false;
      await until(async () => (await rows("stuck", ...store)).length === 1);
      expect([await consumer.stop(), consumer.stderr.match(/"assigned"/g).length]).toEqual([0, 1]);
      proxy.close();
    },
  );

  test("no broker, or no topic, is one line", async () => {
    expect(await run(["ship", logsOf("hang-http-3.5"), "--kafka", "127.0.0.1:1"])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^sparktail: Kafka at 127.0.0.1:1: .*ECONNREFUSED.*\n$/),
    });
    expect(await run(["consume", ...on("absent"), "--until-idle"])).toMatchObject({
      code: 1,
      stderr: "sparktail: Kafka has no topic absent\n",
    });
  });
});

function linesOf(text) {
  let offset = 0;
  return text
    .replace(/\n$/, "")
    .split("\n")
    .map((each) => ({ text: each, offset: (offset += Buffer.byteLength(each) + 1) - Buffer.byteLength(each) - 1 }));
}

const ENVELOPES = {
  Filebeat: (path, { text, offset }) =>
    text && { "@metadata": { beat: "filebeat" }, message: text, log: { offset, file: { path } }, host: { name: "n1" } },
  "Fluent Bit": (path, { text }) => ({ "@timestamp": 1.5, log: text, path }),
  Vector: (path, { text }) => ({ message: text, file: path, host: "n1", source_type: "file" }),
  Fluentd: (path, { text }) => ({ message: text, path }),
};

/** The files' lines take turns, as they do on a node. */
function enveloped(tree, shipper) {
  const files = Object.entries(tree)
    .filter(([, text]) => text)
    .map(([path, text]) =>
      linesOf(text).map((each) => ({ key: path, value: ENVELOPES[shipper](`/logs/${path}`, each) })),
    );
  const turns = Array.from({ length: Math.max(...files.map(({ length }) => length)) }, (_, index) =>
    files.map((file) => file[index]),
  );
  return turns
    .flat()
    .filter((message) => message?.value)
    .map(({ key, value }) => ({ key, value: JSON.stringify(value) }));
}

describe.skipIf(!brokers)("other shippers' messages", async () => {
  const tree = treeOf("hang-http-3.5");
  const clean = findings(await readTree(tree));

  test.each(Object.keys(ENVELOPES))("%s's, keyed, give the same findings", async (shipper) => {
    const topic = await createTopic(brokers, 2);
    await produce(brokers, topic, enveloped(tree, shipper));
    expect(findings(await consume(topic))).toEqual(clean);
  });

  test("a retry's repeats are dropped where there are offsets, and one partition needs no key", async () => {
    const topic = await createTopic(brokers, 1);
    const messages = enveloped(tree, "Filebeat").map(({ value }) => ({ value }));
    await produce(brokers, topic, [...messages.slice(0, 900), ...messages.slice(600)]);
    expect(findings(await consume(topic))).toEqual(clean);
  });

  test.each([
    ["Filebeat", "output.kafka.key"],
    ["Vector", "key_field"],
    ["Fluent Bit", "message_key_field"],
    ["Fluentd", "message_key_key"],
  ])(
    "%s's lines, spread over partitions, are kept but not joined wrongly, and %s is named",
    async (shipper, setting) => {
      const topic = await createTopic(brokers, 3);
      const text = [1, 2, 3, 4, 5, 6]
        .map((tid) => pythonFailure(tid, tid, { site: `site${tid}`, error: `Error${tid}: x` }))
        .join("");
      const messages = enveloped({ "a.log": text }, shipper);
      await produce(
        brokers,
        topic,
        messages.map(({ value }, index) => ({ value, partition: (index >> 1) % 3 })),
      );
      const { events, stderr } = await consume(topic);
      const dense = (lines) => lines.replaceAll("\n\n", "\n");
      expect(stderr).toContain(setting);
      expect(events.filter(({ message }) => !dense(text).includes(dense(message)))).toEqual([]);
      expect(events.flatMap(({ message }) => message.split("\n")).filter(Boolean)).toHaveLength(
        text.split("\n").filter(Boolean).length,
      );
    },
  );

  test("Kubernetes' labels name the application, and partial lines are joined", async () => {
    const topic = await createTopic(brokers, 1);
    const kubernetes = {
      pod_name: "etl-exec-3",
      labels: { "spark-app-selector": "spark-1", "spark-exec-id": "3", "spark-role": "executor" },
    };
    await produce(
      brokers,
      topic,
      [
        ["P", "25/06/01 10:00:01 INFO Exec"],
        ["F", "utor: token=abc"],
      ].map(([_p, log]) => ({ value: JSON.stringify({ "@timestamp": 1, log, _p, stream: "stderr", kubernetes }) })),
    );
    expect((await consume(topic)).events).toMatchObject([
      { "spark.app.id": "spark-1", "spark.executor.id": "3", "log.logger": "Executor", message: "token=[REDACTED]" },
    ]);
  });

  test("a message that can't be read is dead-lettered, and the last record still arrives", async () => {
    const topic = await createTopic(brokers, 1);
    const bad = ['{"password":"hunter2"}', '{"message":"cut', randomBytes(900), null];
    await produce(brokers, topic, [
      ...bad.map((value) => ({ value })),
      { key: "k", value: "junk", headers: { sparktail: "1" } },
      { key: `${APP}/3/log4j`, value: pythonFailure(1, 7) },
    ]);
    const { events, dead } = await consume(topic);
    expect(events).toMatchObject([{ "error.type": "ValueError", "spark.app.id": APP, "spark.executor.id": "3" }]);
    expect(
      parseLines(readFileSync(dead, "utf8"))
        .map(({ offset }) => offset)
        .sort(),
    ).toEqual(["0", "1", "2", "3", "4"]);
    expect(readFileSync(dead, "utf8")).not.toContain("hunter2");
  });

  test.skipIf(lacks("Kafka's Java producer", KAFKA_NEEDS))(
    "gzip, snappy, lz4 and zstd from Kafka's own producer",
    async () => {
      const topic = await createTopic(brokers, 1);
      const codecs = ["gzip", "snappy", "lz4", "zstd"];
      for (const codec of codecs)
        await produceWithJava({
          brokers,
          topic,
          key: codec,
          codec,
          lines: Array.from({ length: 2000 }, (_, second) => line(second, codec, `record ${second}`).trim()),
        });
      const { events } = await consume(topic);
      expect(codecs.map((codec) => events.filter((event) => event["log.logger"] === codec).length)).toEqual([
        2000, 2000, 2000, 2000,
      ]);
    },
  );
});

describe.skipIf(lacks("Kafka", KAFKA_NEEDS))("TLS and SASL", () => {
  let kafka;
  beforeAll(async () => void (kafka = await startKafka()));
  afterAll(() => kafka?.stop());

  test.each(["plain", "scram-sha-512"])("%s", async (mechanism) => {
    const { brokers: secure, caFile, username, password } = kafka.secure;
    const flags = ["--kafka", secure, "--topic", mechanism, "--kafka-sasl", mechanism, "--kafka-username", username];
    const trusted = [...flags, "--kafka-ca", caFile];
    const shipping = ["ship", writeTree({ "a.log": line(1, "A", "hello") }), "--state", join(scratch(), "ship.db")];
    const env = { SPARKTAIL_KAFKA_PASSWORD: password };
    expect(await run([...shipping, ...flags, "--kafka-tls"], { env })).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("--kafka-ca"),
    });
    expect(await run([...shipping, ...trusted], { env: { SPARKTAIL_KAFKA_PASSWORD: "wrong" } })).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/authentication failed/i),
    });
    expect(await run([...shipping, ...trusted], { env })).toMatchObject({ code: 0 });
    expect(
      parseLines((await run(["consume", ...trusted, "--until-idle", "--store", "-"], { env })).stdout),
    ).toMatchObject([{ message: "hello" }]);
  });
});
