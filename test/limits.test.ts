import { chmodSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { randomBytes } from "node:crypto";
import Database from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { parseLines, run, scratch } from "./support/cli.mjs";
import { line, running } from "./support/logs.ts";
import { writeTree } from "./support/pipeline.ts";

const SMALL_HEAP = { nodeArgs: ["--max-old-space-size=512"] };
const AFTER = line(9, "A", "after");

async function eventsOf(content) {
  const { code, stdout, stderr } = await run(["ingest", writeTree({ "a.log": content }), "--store", "-"], SMALL_HEAP);
  expect([code, code && stderr]).toEqual([0, 0]);
  return parseLines(stdout);
}

describe("under a 512 MB heap", () => {
  test("a 100 MB line is split and flagged, and nothing of it is lost", async () => {
    const events = await eventsOf(line(1, "A", "é".repeat(50_000_000)) + AFTER);
    expect(events.pop().message).toBe("after");
    expect(events.every((event) => event["log.flags"].includes("split") && /^é{1,1000000}$/.test(event.message))).toBe(
      true,
    );
    expect(events.reduce((sum, { message }) => sum + message.length, 0)).toBe(50_000_000);
  });

  test.each([
    [
      "JVM",
      "java.lang.StackOverflowError\n",
      (index) => `\tat com.acme.Walker.walk${index}(Walker.scala:${index})\n`,
      "",
    ],
    [
      "Python",
      "Traceback (most recent call last):\n",
      (index) => `  File "/app/walker.py", line ${index}, in walk\n    walk(node)\n`,
      "RecursionError: too deep\n",
    ],
  ])("a %s stack of 50,000 frames is split at lines", async (_, top, frame, bottom) => {
    const stack = top + Array.from({ length: 50_000 }, (_, index) => frame(index + 1)).join("") + bottom;
    const events = await eventsOf(line(1, "A", "failed", "ERROR") + stack + AFTER);
    expect(events.pop().message).toBe("after");
    expect(events.every((event) => event["log.flags"].includes("split"))).toBe(true);
    expect(`${events.map(({ message }) => message).join("\n")}\n` === `failed\n${stack}`).toBe(true);
  });

  test("a run of NULs, as copytruncate leaves, is passed over", async () => {
    const events = await eventsOf(
      Buffer.concat([Buffer.alloc(100_000_000), Buffer.from(line(1, "A", "first") + AFTER)]),
    );
    expect(events.map((event) => [event.message, event["log.level"]])).toEqual([
      ["first", "INFO"],
      ["after", "INFO"],
    ]);
  });

  test("a million tasks that never end are all stored", async () => {
    const store = join(scratch(), "s.db");
    const logs = writeTree({
      "a.log": Array.from({ length: 1_000_000 }, (_, tid) => running(tid / 1000, tid)).join(""),
    });
    expect((await run(["ingest", logs, "--store", store], SMALL_HEAP)).code).toBe(0);
    expect(new Database(store).prepare("SELECT count(*) FROM tasks WHERE state = 'running'").pluck().get()).toBe(
      1_000_000,
    );
  }, 600_000);

  // Each of these would take a pattern that backtracks minutes, and so the test's time limit.
  test.each([
    " ",
    "a.",
    '"',
    "password=",
    "password='",
    "://a:",
    "\tat a(",
    '  File "',
    "1",
    "25/06/01 10:00:01 ",
    "[",
    "\r",
    "\x1b[",
    "Caused by: a.b.",
    "Traceback (most recent call last):",
    "eyJ",
    "{",
    "Thread 0x",
    "(TID ",
    "\n",
    "\n ",
    "\nCaused by: x",
    "\nTraceback (most recent call last):",
  ])(
    "two megabytes of %j",
    async (unit) => {
      const flood = unit.repeat(Math.floor(990_000 / unit.length));
      const events = await eventsOf(
        `${line(1, "A", "failed", "ERROR")}java.lang.Error: x\n${flood}\n\tat a.B.c(B.java:1)\n${AFTER}${flood}\n${AFTER}`,
      );
      expect(events.at(-1).message).toBe("after");
    },
    20_000,
  );
});

describe("files that can't be read", () => {
  const ingest = (...paths) => run(["ingest", ...paths, "--store", "-"]);
  const GOOD = { "good.log": line(1, "A", "fine") };

  test("a binary file in a folder is skipped, and named by itself is a failure", async () => {
    const folder = writeTree({ ...GOOD, core: randomBytes(5_000_000), "app.jar": "PK" });
    expect(await ingest(folder)).toMatchObject({ code: 0, stderr: expect.stringMatching(/Skipped 2 files.*core/) });
    expect(await ingest(join(folder, "core"))).toMatchObject({
      code: 1,
      stdout: "",
      stderr: expect.stringContaining("not a text file"),
    });
  });

  test("an aggregated YARN file names the command that prints it", async () => {
    const folder = writeTree({
      node4_8041: Buffer.concat([Buffer.from("d111d36891b5d7b639df41409226e150", "hex"), randomBytes(500)]),
    });
    expect(await ingest(folder)).toMatchObject({ code: 1, stderr: expect.stringContaining("yarn logs") });
  });

  test("they stop no others, and show in the summary and the exit status", async () => {
    const text = Array.from({ length: 5000 }, (_, second) => line(second, "A", randomBytes(20).toString("hex"))).join(
      "",
    );
    const folder = writeTree({ ...GOOD, "cut.log.gz": gzipSync(text).subarray(0, 100_000), "locked.log": "x\n" });
    symlinkSync("nowhere", join(folder, "broken.log"));
    symlinkSync(".", join(folder, "loop"));
    chmodSync(join(folder, "locked.log"), 0);
    const { code, stdout, stderr } = await ingest(folder);
    expect(code).toBe(1);
    expect(stderr).toMatch(/Could not read .*broken\.log: no such file/);
    expect(stderr).toMatch(/Could not read .*cut\.log\.gz: its gzip data is damaged/);
    if (process.getuid() !== 0) expect(stderr).toMatch(/Could not read .*locked\.log: permission denied/);
    expect(parseLines(stdout).filter(({ message }) => message === "fine")).toHaveLength(1);
    expect(parseLines(stdout).length).toBeGreaterThan(2000);
  });
});
