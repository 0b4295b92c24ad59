// usage: npm run test:soak [-- MINUTES]
// Applications start, end and are deleted, under a follower, a shipper and a consumer. Fails if their memory grows.
import { appendFileSync, mkdirSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { rows, scratch, start } from "../test/support/cli.mjs";
import { topicName } from "../test/support/kafka.mjs";
import { seeded } from "../test/support/random.mjs";
import { startKafka } from "../test/support/services/kafka.mjs";
import { startOpenSearch } from "../test/support/services/opensearch.mjs";
import { appId, replay } from "./loads.mjs";
import { memoryOf } from "./measure.mjs";

const MINUTES = Number(process.argv[2] ?? 20);
const APP_EVERY_MS = 2000;
const PARTS = 10;
const KEPT_APPS = 40;
const RUNS = ["failures-3.5", "slow-healthy-3.5", "hang-cancelled-3.1"];

const { SPARKTAIL_TEST_KAFKA, SPARKTAIL_TEST_SEARCH_URL } = process.env;
const kafka = SPARKTAIL_TEST_KAFKA ? { brokers: SPARKTAIL_TEST_KAFKA } : await startKafka();
const search = SPARKTAIL_TEST_SEARCH_URL ? { url: SPARKTAIL_TEST_SEARCH_URL } : await startOpenSearch();
const [folder, name, random] = [scratch(), topicName(), seeded(1)];
const topic = ["--kafka", kafka.brokers, "--topic", name];
const stores = {
  follower: ["--store", join(scratch(), "s.db")],
  consumer: ["--store", search.url, "--index-prefix", name],
};
const processes = {
  follower: start(["ingest", folder, "--follow", ...stores.follower]),
  shipper: start(["ship", folder, "--follow", ...topic, "--state", join(scratch(), "ship.db")]),
  consumer: start(["consume", ...topic, "--group", name, ...stores.consumer]),
};

const samples = Object.fromEntries(Object.keys(processes).map((each) => [each, []]));
const apps = [];
const count = Math.round((MINUTES * 60_000) / APP_EVERY_MS);
for (let number = 0; number < count + PARTS; number++) {
  if (number < count) {
    const app = appId(Date.now(), number);
    apps.push({
      app,
      part: 0,
      files: replay(RUNS[number % RUNS.length], { app, start: Date.now() - 120_000, pass: 0, random, ends: true }),
    });
  }
  for (const each of apps.filter(({ part }) => part < PARTS)) {
    for (const [path, text] of each.files) {
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      appendFileSync(
        join(folder, path),
        text.slice((each.part * text.length) / PARTS, ((each.part + 1) * text.length) / PARTS),
      );
    }
    each.part++;
  }
  if (apps.length > KEPT_APPS) rmSync(join(folder, apps.shift().app), { recursive: true });
  for (const [each, { child }] of Object.entries(processes)) samples[each].push(memoryOf(child.pid, "VmRSS"));
  await sleep(APP_EVERY_MS);
}

await sleep(10_000);
const codes = await Promise.all(Object.values(processes).map((each) => each.stop()));
const quarters = (all) =>
  [0, 1, 2, 3]
    .map((quarter) => all.slice((quarter * all.length) / 4, ((quarter + 1) * all.length) / 4))
    .map((some) => Math.round(some.reduce((sum, each) => sum + each) / some.length));
const means = Object.fromEntries(Object.entries(samples).map(([each, all]) => [each, quarters(all)]));
console.log(`Mean resident MB in each quarter of ${MINUTES} minutes and ${count} applications:`);
console.table(means);
const stored = await Promise.all(
  Object.values(stores).map(
    async (store) =>
      (await rows("runs", ...store)).filter(({ outcome }) => outcome === "succeeded" || outcome === "failed").length,
  ),
);
console.log(`Ended runs in the stores: ${stored.join(" and ")}; exit codes: ${codes.join(", ")}`);
await Promise.all([kafka.stop?.(), search.stop?.()]);
const flat = Object.values(means).every(([, second, , last]) => last <= 1.1 * second);
process.exitCode = flat && stored.every((each) => each === count) && codes.every((code) => code === 0) ? 0 : 1;
