// Writes corpus runs bit by bit while a follower, a shipper and two consumers are killed, their servers restarted and
// their requests spoiled. Gives what each path stored, and what one clean read of the same files does.
import { appendFileSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { gzipSync } from "node:zlib";
import { rows, scratch, sparktail, start, treeOf } from "./cli.mjs";
import { faultyProxy } from "./faulty-proxy.mjs";
import { createTopic } from "./kafka.mjs";
import { seeded } from "./random.mjs";
import { startKafka } from "./services/kafka.mjs";
import { startOpenSearch } from "./services/opensearch.mjs";

const SETTLE_MS = 180_000;

/** Each call adds the next share of every file, cut at any byte, and rolls some. */
function writerOf(runs, folder, steps, random) {
  const files = runs.flatMap((run) =>
    Object.entries(treeOf(run)).map(([path, text]) => ({
      path: join(folder, run, path),
      bytes: Buffer.from(text),
      at: 0,
    })),
  );
  return (step) => {
    for (const file of files) {
      const to =
        step === steps - 1 ? file.bytes.length : Math.floor((file.bytes.length * (step + random(1000) / 1000)) / steps);
      mkdirSync(dirname(file.path), { recursive: true });
      appendFileSync(file.path, file.bytes.subarray(file.at, to));
      file.at = to;
      if (random(12) > 0) continue;
      const rolled = `${file.path}--2027-01-02--${String(step).padStart(4, "0")}`;
      renameSync(file.path, rolled);
      if (random(2) > 0) continue;
      writeFileSync(`${rolled}.gz`, gzipSync(readFileSync(rolled)));
      rmSync(rolled);
    }
  };
}

/** Without what depends on when the logs were read: under a follower, a hang goes on ageing. */
async function storedIn(...store) {
  const byId = (docs, ...without) =>
    Object.fromEntries(
      docs.map((doc) => [
        doc["event.id"],
        Object.fromEntries(Object.entries(doc).filter(([name]) => !without.includes(name))),
      ]),
    );
  return {
    events: byId(await rows("search", "--limit", "0", ...store), "event.ingested"),
    tasks: byId(await rows("tasks", ...store)),
    incidents: byId(await rows("stuck", ...store), "duration_ms", "summary", "evidence.dumps"),
  };
}

export async function faultRun({ seed, kills, runs }) {
  const random = seeded(seed);
  const [kafka, search] = await Promise.all([startKafka(), startOpenSearch()]);
  const injected = { kills: 0, 429: 0, 413: 0, 401: 0, dropped: 0, rebalances: 0 };
  let faulty = true;
  const coin = seeded(seed + 1);
  const proxy = await faultyProxy(search.url, ({ isBulk, body }) => {
    const fault = faulty && isBulk && [429, 413, 401, "dropped"][coin(24)];
    // A 413 for a single document would be no passing fault.
    if (!fault || (fault === 413 && body.toString().split("\n").length < 10)) return undefined;
    injected[fault]++;
    return fault === "dropped" ? { after: () => "drop" } : { status: fault };
  });

  const folder = scratch();
  const store = (prefix, url = proxy.url) => ["--store", url, "--index-prefix", prefix];
  const reading = ["--timezone", "UTC", "--stuck-after", "20s"];
  const topic = ["--kafka", kafka.brokers, "--topic", await createTopic(kafka.brokers, 6)];
  const consumer = ["consume", ...topic, "--session-timeout", "3s", ...reading, ...store("kafka")];
  const commands = [
    ["ingest", folder, "--follow", ...reading, ...store("files")],
    ["ship", folder, "--follow", "--timezone", "UTC", ...topic, "--state", join(scratch(), "ship.db")],
    consumer,
    consumer,
  ];

  // As a service manager does, this starts again whatever exits.
  let supervising = true;
  const processes = [];
  const errors = new Set();
  const supervisors = commands.map(async (command, index) => {
    while (supervising) {
      const running = (processes[index] = start(command));
      if ((await running.exited) === 1)
        errors.add(
          running.stderr
            .trim()
            .split("\n")
            .filter((line) => !line.startsWith("{"))
            .join("\n")
            .replace(/ - Local: .*/, ")"),
        );
      injected.rebalances += running.stderr.match(/"assigned"/g)?.length ?? 0;
      await sleep(200);
    }
  });

  try {
    const write = writerOf(runs, folder, kills, random);
    const restarts = [];
    for (let step = 0; step < kills; step++) {
      write(step);
      await sleep(300 + random(3000));
      if (step === Math.floor(kills / 3)) restarts.push(kafka.restart());
      if (step === Math.floor((2 * kills) / 3)) restarts.push(search.restart());
      const victim = random(processes.length);
      while (!processes[victim].child.kill("SIGKILL")) await sleep(50);
      injected.kills++;
    }
    await Promise.all(restarts);
    faulty = false;

    const clean = ["--store", join(scratch(), "clean.db")];
    await sparktail("ingest", folder, ...reading, ...clean);
    const expected = await storedIn(...clean);
    const found = {};
    for (const deadline = Date.now() + SETTLE_MS; ; await sleep(2000)) {
      for (const path of ["files", "kafka"]) found[path] = await storedIn(...store(path, search.url));
      const same = Object.values(found).every((each) => isDeepStrictEqual(each, expected));
      if (same || Date.now() > deadline) return { same, expected, found, injected, errors: [...errors] };
    }
  } finally {
    supervising = false;
    await Promise.all([...processes.map((each) => each.stop("SIGKILL")), ...supervisors]);
    proxy.close();
    await Promise.all([kafka.stop(), search.stop()]);
  }
}
