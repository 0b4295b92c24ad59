import kafkajs from "kafkajs";
import { randomBytes } from "node:crypto";
import { until } from "./cli.mjs";

const connect = (brokers) =>
  new kafkajs.Kafka({ brokers: brokers.split(","), logLevel: kafkajs.logLevel.NOTHING, retry: { retries: 10 } });

export async function withAdmin(brokers, work) {
  const admin = connect(brokers).admin();
  await admin.connect();
  return work(admin).finally(() => admin.disconnect());
}

export const topicName = () => `t${randomBytes(5).toString("hex")}`;

export async function createTopic(brokers, numPartitions) {
  const topic = topicName();
  await withAdmin(brokers, async (admin) => {
    await admin.createTopics({ topics: [{ topic, numPartitions }], waitForLeaders: false });
    // While one partition has no leader, a producer's retry doubles the messages of the others.
    await until(() => admin.fetchTopicOffsets(topic).catch(() => false));
  });
  return topic;
}

export async function produce(brokers, topic, messages) {
  const producer = connect(brokers).producer({ createPartitioner: kafkajs.Partitioners.DefaultPartitioner });
  await producer.connect();
  for (let from = 0; from < messages.length; from += 500)
    await producer.send({ topic, messages: messages.slice(from, from + 500) });
  await producer.disconnect();
}
