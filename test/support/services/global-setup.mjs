import { lacks } from "./availability.mjs";
import { KAFKA_NEEDS, startKafka } from "./kafka.mjs";
import { OPENSEARCH_NEEDS, startOpenSearch } from "./opensearch.mjs";

/**
 * Provides the servers that all test files share. One that cannot be had is provided as "", for
 * `describe.skipIf(!inject("searchUrl"))`. A test that restarts a server has to start its own.
 */
export default async function setup(project) {
  const { SPARKTAIL_TEST_SEARCH_URL: searchUrl, SPARKTAIL_TEST_KAFKA: kafkaBrokers } = process.env;
  const [search, kafka] = await Promise.all([
    searchUrl || lacks("OpenSearch", OPENSEARCH_NEEDS) ? undefined : startOpenSearch(),
    kafkaBrokers || lacks("Kafka", KAFKA_NEEDS) ? undefined : startKafka(),
  ]);
  project.provide("searchUrl", search?.url ?? searchUrl ?? "");
  project.provide("kafkaBrokers", kafka?.brokers ?? kafkaBrokers ?? "");

  return async () => {
    await Promise.all([search?.stop(), kafka?.stop()]);
  };
}
