import {
  appendFileSync,
  copyFileSync,
  mkdirSync,
  readFileSync,
  renameSync,
  rmSync,
  symlinkSync,
  truncateSync,
  writeFileSync,
} from "node:fs";
import { join } from "node:path";
import { Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { gzipSync } from "node:zlib";
import { afterEach, describe, expect, test } from "vitest";
import { Follower } from "../ingest/follower.ts";
import { NdjsonSink } from "../store/ndjson.ts";
import { SqliteStore } from "../store/sqlite.ts";
import { FINAL } from "../store/store.ts";
import { parseLines, rows, scratch, sparktail, start, until } from "./support/cli.mjs";
import { APP, driverStart, line, pythonFailure, quickTasks, running, START } from "./support/logs.ts";
import { contents, memoryStore, pipelineOf, writeTree } from "./support/pipeline.ts";

const numbered = (from, to) =>
  Array.from({ length: to - from }, (_, index) =>
    line(from + index, "A", `record ${from + index} ${"x".repeat(40)}`),
  ).join("");
const range = (from, to) => Array.from({ length: to - from }, (_, index) => from + index);

const followers = [];
afterEach(() => followers.splice(0).forEach((follower) => follower.close()));

/** Steps a follower by hand, on a clock of its own. */
async function follow(folder = scratch(), store = memoryStore()) {
  let now = START;
  let follower;
  const harness = {
    folder,
    store,
    path: (name) => join(folder, name),
    append: (name, text) => appendFileSync(join(folder, name), text),
    async restart() {
      follower?.close();
      const { reading, failures } = pipelineOf(store, { following: true });
      followers.push((follower = harness.follower = new Follower(reading)));
      harness.failures = failures;
      await follower.add([folder]);
    },
    poll: (ms = 100) => follower.poll((now += ms)),
    async settle() {
      for (let round = 0; round < 4; round++) await sleep(30).then(() => harness.poll(1000));
    },
    async messages() {
      await harness.settle();
      return (await contents(store)).events
        .sort((a, b) => a["event.sequence"] - b["event.sequence"])
        .map(({ message }) => message);
    },
    numbers: async () =>
      (await harness.messages())
        .map((message) => Number(/^record (\d+) x{40}$/.exec(message)?.[1]))
        .sort((a, b) => a - b),
  };
  await harness.restart();
  return harness;
}

const ROTATIONS = {
  rename: (path, round) => renameSync(path, `${path}--2025-06-01--10-0${round}`),
  "numbered rename": (path, round) => {
    for (let number = round; number >= 1; number--) renameSync(`${path}.${number}`, `${path}.${number + 1}`);
    renameSync(path, `${path}.1`);
  },
  copytruncate: (path, round) => {
    for (let number = round; number >= 1; number--) renameSync(`${path}.${number}`, `${path}.${number + 1}`);
    copyFileSync(path, `${path}.1`);
    truncateSync(path);
  },
  "dated copytruncate": (path, round) => {
    copyFileSync(path, `${path}-2025060${round + 1}`);
    truncateSync(path);
  },
  gzip: (path, round) => {
    writeFileSync(`${path}--2025-06-01--10-0${round}.gz`, gzipSync(readFileSync(path)));
    rmSync(path);
  },
};

describe.each(Object.keys(ROTATIONS))("rotation by %s", (name) => {
  test.each(["while following", "twice between polls", "while it is down"])(
    "%s loses and doubles nothing",
    async (when) => {
      const logs = await follow();
      const text = numbered(0, 400);
      const part = (index) => text.slice(index * 3777, (index + 1) * 3777);
      for (let round = 0; round < 4; round++) {
        logs.append("app.log", part(2 * round));
        if (when === "while following" || round % 2 === 0) await logs.settle();
        logs.append("app.log", part(2 * round + 1));
        ROTATIONS[name](logs.path("app.log"), round);
        if (when === "while it is down") await logs.restart();
      }
      logs.append("app.log", text.slice(8 * 3777));
      expect(await logs.numbers()).toEqual(range(0, 400));
      expect(logs.failures).toEqual([]);
    },
  );

  test("in the middle of a stack keeps it whole", async () => {
    const logs = await follow();
    const stack = pythonFailure(1, 7);
    logs.append("app.log", stack.slice(0, 200));
    await logs.settle();
    ROTATIONS[name](logs.path("app.log"), 0);
    logs.append("app.log", stack.slice(200));
    expect(await logs.messages()).toEqual([stack.slice(stack.indexOf("Exception in")).trimEnd()]);
  });
});

describe("identity", () => {
  test("a file that is truncated and quickly rewritten, longer, is read from its start", async () => {
    const logs = await follow();
    logs.append("app.log", numbered(0, 50));
    await logs.settle();
    writeFileSync(logs.path("app.log"), numbered(50, 200));
    expect(await logs.numbers()).toEqual(range(0, 200));
  });

  test("a new file that begins alike, on a reused inode, doesn't inherit the offset", async () => {
    const logs = await follow();
    const banner = "the same banner\n".repeat(100);
    logs.append("app.log", banner + numbered(0, 50));
    await logs.settle();
    logs.follower.close();
    writeFileSync(logs.path("app.log"), banner + numbered(50, 200));
    await logs.restart();
    expect((await logs.numbers()).filter(Number.isFinite).sort((a, b) => a - b)).toEqual(range(0, 200));
  });

  test("two growing executors whose files begin alike stay apart, from their first bytes", async () => {
    const logs = await follow(writeTree({ [`${APP}/0/stderr`]: numbered(0, 1), [`${APP}/1/stderr`]: numbered(0, 1) }));
    expect(await logs.numbers()).toEqual([0, 0]);
    for (const executor of [0, 1]) logs.append(`${APP}/${executor}/stderr`, numbered(1, 100));
    expect(await logs.numbers()).toEqual(range(0, 100).flatMap((number) => [number, number]));
  });

  test("lines of two files never join", async () => {
    const logs = await follow();
    logs.append("a.log", line(1, "A", "failed", "ERROR"));
    logs.append("b.log", line(1, "B", "fine"));
    await logs.poll();
    logs.append("a.log", "java.lang.Error: x\n\tat a.B.c(B.java:1)\n");
    expect((await logs.messages()).sort()).toEqual(["failed\njava.lang.Error: x\n\tat a.B.c(B.java:1)", "fine"]);
  });

  test("a link and its target are one stream, with the target's rotations", async () => {
    const folder = writeTree({ "pods/0.log.20250601-100001": numbered(0, 5), "pods/0.log": numbered(5, 9) });
    symlinkSync("pods/0.log", join(folder, "link.log"));
    expect(await (await follow(folder)).numbers()).toEqual(range(0, 9));
  });

  test("a writer that goes on in the renamed file is followed until the new one has text", async () => {
    const logs = await follow();
    logs.append("app.log", numbered(0, 5));
    await logs.settle();
    renameSync(logs.path("app.log"), logs.path("app.log.1"));
    logs.append("app.log", "");
    await logs.settle();
    logs.append("app.log.1", numbered(5, 9));
    logs.append("app.log", numbered(9, 12));
    expect(await logs.numbers()).toEqual(range(0, 12));
  });
});

describe("files that come and go", () => {
  test("a new executor's folder is found, and read from the start", async () => {
    const logs = await follow();
    await logs.settle();
    mkdirSync(logs.path(`${APP}/7`), { recursive: true });
    logs.append(`${APP}/7/stderr`, numbered(0, 3));
    expect(await logs.numbers()).toEqual([0, 1, 2]);
  });

  test("a deleted file is drained, and its name can be used again", async () => {
    const logs = await follow(writeTree({ "pod/app.log": numbered(0, 3) }));
    await logs.settle();
    logs.append("pod/app.log", numbered(3, 9));
    rmSync(logs.path("pod"), { recursive: true });
    expect(await logs.numbers()).toEqual(range(0, 9));
    writeTree({ "pod/app.log": numbered(9, 12) }, logs.folder);
    expect(await logs.numbers()).toEqual(range(0, 12));
  });

  test("held bytes of deleted files are shown, and a limit counts their loss", async () => {
    const logs = await follow(writeTree({ "app.log": numbered(0, 3) }));
    await logs.poll();
    const unread = numbered(3, 100);
    logs.append("app.log", unread);
    rmSync(logs.path("app.log"));
    expect(logs.follower.measureBacklog(Infinity)).toEqual({ lag: unread.length, held: unread.length, lost: 0 });
    expect(logs.follower.measureBacklog(100)).toMatchObject({ held: 0, lost: unread.length });
    expect(logs.failures).toEqual([expect.stringContaining("--max-held")]);
  });
});

describe("timing", () => {
  test("a backlog cuts no record, and holds up no other file", async () => {
    const store = memoryStore();
    const provisional = [];
    const addEvents = store.addEvents.bind(store);
    store.addEvents = (events, version) => (
      addEvents(events, version),
      version === FINAL || provisional.push(...events.map(({ message }) => message))
    );
    const stacks = range(0, 9000)
      .map((tid) => pythonFailure(1, tid))
      .join("");
    const logs = await follow(writeTree({ "big.log": stacks, "small.log": numbered(0, 1) }), store);
    // However long each round takes, as under a stalled store.
    await logs.poll(60_000);
    await logs.poll(60_000);
    expect(provisional).toEqual([expect.stringMatching(/^record 0/)]);
    await logs.settle();
    expect(provisional.slice(1)).toEqual([expect.stringMatching(/TID 8999[^]*Thread\.java:829\)$/)]);
  });

  test("a record that is stored early is replaced under its ID when it grows", async () => {
    const logs = await follow();
    const stack = pythonFailure(1, 7);
    logs.append("app.log", stack.slice(0, 200));
    await logs.settle();
    const [early] = (await contents(logs.store)).events;
    logs.append("app.log", stack.slice(200));
    await logs.settle();
    expect(early["stack.fingerprint"]).toBeUndefined();
    expect((await contents(logs.store)).events).toMatchObject([
      { "event.id": early["event.id"], "error.type": "ValueError" },
    ]);
  });

  test("a hung task in a silent log ages", async () => {
    const logs = await follow(writeTree({ [`${APP}/0/stderr`]: running(0, 1) + quickTasks(2, 9) }));
    await logs.settle();
    expect((await contents(logs.store)).incidents).toEqual([]);
    await logs.poll(60_000);
    expect((await contents(logs.store)).incidents).toMatchObject([
      { verdict: "suspect", "spark.task.id": 1, duration_ms: 64_000 },
    ]);
  });

  test("a task whose end is still in the backlog doesn't", async () => {
    const noise = line(3, "A", "x".repeat(1000)).repeat(4000);
    const logs = await follow(
      writeTree({ "driver.log": driverStart(), [`${APP}/0/stderr`]: running(0, 1) + quickTasks(2, 9) + noise }),
    );
    await logs.poll(3_600_000);
    await logs.poll(1000);
    const { runs, incidents } = await contents(logs.store);
    expect([runs[0]["tasks.running"], incidents]).toEqual([1, []]);
  });
});

test("with --store -, a stream that was put aside is not written again when it wakes", async () => {
  let written = "";
  const out = new Writable({ write: (bytes, _, done) => ((written += bytes), done()) });
  const logs = await follow(writeTree({ "app.log": numbered(0, 300) }), new NdjsonSink(out, true));
  await logs.settle();
  await logs.poll(60_000);
  logs.append("app.log", numbered(300, 302));
  await logs.settle();
  expect(new Set(parseLines(written).map(({ message }) => message)).size).toBe(302);
  expect(parseLines(written)).toHaveLength(302);
});

describe("the command", () => {
  test("makes a quiet stream's last record searchable while it runs, and drains on SIGTERM", async () => {
    const [folder, store] = [scratch(), join(scratch(), "s.db")];
    const follower = start(["ingest", folder, "--follow", "--store", store, "--metrics", "0"]);
    appendFileSync(join(folder, "app.log"), numbered(0, 3));
    await until(async () => (await rows("search", "--store", store)).length === 3);

    const { address } = JSON.parse(follower.stderr.split("\n")[0]);
    expect(address.address).toBe("127.0.0.1");
    expect(await (await fetch(`http://127.0.0.1:${address.port}/metrics`)).text()).toContain(
      "sparktail_events_total 3\n",
    );
    expect((await fetch(`http://127.0.0.1:${address.port}/healthz`)).status).toBe(200);
    expect(await follower.stop()).toBe(0);
  });

  test("follows 5,000 files with 1,024 descriptors", async () => {
    const folder = writeTree(
      Object.fromEntries(range(0, 5000).map((number) => [`${number % 50}/${number}.log`, numbered(0, 1)])),
    );
    const store = join(scratch(), "s.db");
    const follower = start(["ingest", folder, "--follow", "--store", store], {
      command: ["sh", "-c", 'ulimit -n 1024 && exec node "$@"', "sh"],
    });
    const count = async () => (await rows("search", "--limit", "0", "--store", store)).length;
    await until(async () => (await count()) === 5000, 90_000);
    for (const number of range(0, 5000)) appendFileSync(join(folder, `${number % 50}/${number}.log`), numbered(1, 2));
    await until(async () => (await count()) === 10_000, 90_000);
    expect([await follower.stop(), follower.stderr.includes("could not read")]).toEqual([0, false]);
  }, 200_000);

  test("a dead follower shows as logs that stopped, never as a hang", async () => {
    const store = join(scratch(), "s.db");
    const logs = await follow(
      writeTree({ [`${APP}/0/stderr`]: running(0, 1) + quickTasks(2, 9) }),
      new SqliteStore(store, true),
    );
    await logs.settle();
    const { stdout } = await sparktail("stuck", "--store", store);
    expect(stdout).toMatch(/Cannot tell\. The logs stopped in mid-run at 2025-06-01 10:00:04/);
    expect(stdout).not.toMatch(/STUCK|SUSPECT/);
  });
});
