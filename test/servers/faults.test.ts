import { expect, test } from "vitest";
import { faultRun } from "../support/fault-run.mjs";
import { lacks } from "../support/services/availability.mjs";
import { KAFKA_NEEDS } from "../support/services/kafka.mjs";
import { OPENSEARCH_NEEDS } from "../support/services/opensearch.mjs";

// `npm run test:faults` is the full form.
test.skipIf(lacks("Kafka and OpenSearch", [...KAFKA_NEEDS, ...OPENSEARCH_NEEDS]))(
  "kills, restarts and spoiled requests leave exactly the events and verdicts of one clean read",
  async () => {
    const { expected, found } = await faultRun({
      seed: 1,
      kills: 15,
      runs: ["hang-http-3.5", "failures-3.5", "hang-builtin-4.1"],
    });
    expect(Object.keys(expected.incidents)).toHaveLength(4);
    expect(found).toEqual({ files: expected, kafka: expected });
  },
  900_000,
);
