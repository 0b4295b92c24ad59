import { Kafka, logLevel } from "kafkajs";
import { expect, inject, onTestFinished, test } from "vitest";

const searchUrl = inject("searchUrl");
const kafkaBrokers = inject("kafkaBrokers");

test.skipIf(!searchUrl)("the shared search server answers", async () => {
  const response = await fetch(`${searchUrl}/_cluster/health`);
  expect(response.status).toBe(200);
});

test.skipIf(!kafkaBrokers)("the shared Kafka broker answers", async () => {
  const admin = new Kafka({ brokers: kafkaBrokers.split(","), logLevel: logLevel.NOTHING }).admin();
  onTestFinished(() => admin.disconnect());
  await admin.connect();
  expect((await admin.describeCluster()).brokers).not.toHaveLength(0);
});
