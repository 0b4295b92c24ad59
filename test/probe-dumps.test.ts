// Reads what the probe wrote on real Spark, with folders renamed and checksums to match. Jobs: probe-logs/jobs.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { ROOT } from "./support/cli.mjs";
import { line } from "./support/logs.ts";
import { contents, eventsOf, ingest, memoryStore, readTree } from "./support/pipeline.ts";

const LOGS = join(ROOT, "test/probe-logs");
const HANG = { verdict: "stuck", "stack.site.function": "get_token", "stack.site.line": 14 };

describe("a stage in which every task hangs, each with a second worker that waits for the first", () => {
  const folder = join(LOGS, "every-task-hangs-4.1");
  const bothTasks = [0, 1].map((tid) => ({ ...HANG, "spark.task.id": tid }));

  test("is stuck, though the executor's clock is in another zone than the driver's", async () => {
    const store = memoryStore();
    await ingest(store, folder, { stuckAfter: 10_000 });
    const { incidents, events } = await contents(store);
    expect(incidents).toMatchObject(bothTasks.map((task) => ({ ...task, state: "killed" })));
    // The index and the stage's attempt come from the task's start, as the probe doesn't know them.
    const dump = events.find((event) => event["stack.site.function"] && event["spark.task.id"] === 1);
    expect(dump).toMatchObject({ "spark.task.index": 1, "spark.stage.attempt": 0 });
    expect(JSON.stringify(events)).not.toContain("hunter2");
    expect(events.filter((event) => event["stack.torn"])).toEqual([]);
  });

  test("is stuck with no driver's log and the executor at WARN", async () => {
    const stderr = readFileSync(join(folder, "executor.log"), "utf8").replaceAll(/^.* INFO .*\n/gm, "");
    const { incidents } = await readTree({ stderr }, { stuckAfter: 10_000 });
    expect(incidents).toMatchObject(bothTasks.map((task) => ({ ...task, state: "finished" })));
  });

  test("is not stuck under a threshold that the waits didn't reach", async () => {
    const store = memoryStore();
    await ingest(store, folder, { stuckAfter: 16_000 });
    expect((await contents(store)).incidents).toEqual([]);
  });
});

describe("damage to the dumps of eight workers", async () => {
  const text = readFileSync(join(LOGS, "eight-workers-3.5/executor.log"), "utf8");
  const dumps = text.match(/\n=== sparktail probe.*\n(?:(?:Probe thread|  ).*\n)+/g)!.slice(0, 12);
  const claims = async (log: string) =>
    (await eventsOf(log))
      .filter(
        (event) => event["stack.kind"] && !event["stack.torn"] && (event["process.pid"] || event["stack.fingerprint"]),
      )
      .map((event) =>
        ["process.pid", "spark.task.id", "stack.site.function", "stack.site.line", "stack.fingerprint"]
          .map((field) => event[field])
          .join(),
      );
  const whole = await claims(dumps.join(""));
  const expectNoneMisread = async (log: string) => {
    const read = await claims(log);
    expect(whole).toEqual(expect.arrayContaining(read));
    return read.length;
  };

  test("whole, each header and thread is read", () => {
    expect(whole).toHaveLength(2 * dumps.length);
  });

  const intruder = fc.constantFrom(
    line(0, "Executor", "Got assigned task 99"),
    "a task's own print\n",
    '  File "/app/other.py", line 3, in other\n',
    '  File "/app/other.py", line 3 in other\n',
    "7",
  );

  test("another writer's text spoils only the dump that it lands in", () =>
    fc.assert(
      fc.asyncProperty(fc.nat(dumps[5].length), intruder, async (at, text) => {
        const damaged = dumps.with(5, dumps[5].slice(0, at) + text + dumps[5].slice(at));
        expect(await expectNoneMisread(damaged.join(""))).toBeGreaterThanOrEqual(whole.length - 2);
      }),
      { numRuns: 200 },
    ));

  test("a lost stretch is never misread", () =>
    fc.assert(
      fc.asyncProperty(fc.nat(6000), fc.nat(3000), async (at, length) => {
        const log = dumps.join("");
        await expectNoneMisread(log.slice(0, at) + log.slice(at + length));
      }),
      { numRuns: 200 },
    ));

  test("workers that take turns in 1 KiB pieces are never misread", () =>
    fc.assert(
      fc.asyncProperty(fc.infiniteStream(fc.nat()), async (turns) => {
        const writers = dumps.map((dump) => dump.match(/[^]{1,1024}/g)!);
        let log = "";
        for (let left = writers; left.length > 0; left = left.filter((pieces) => pieces.length > 0))
          log += left[turns.next().value % left.length].shift();
        await expectNoneMisread(log);
      }),
      { numRuns: 50 },
    ));
});
