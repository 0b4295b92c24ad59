import { execFileSync, execSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import Database from "better-sqlite3";
import { describe, expect, test } from "vitest";
import { SqliteStore } from "../store/sqlite.ts";
import { BIN, logsOf, parseLines, rows, run, RUNS, scratch, sparktail } from "./support/cli.mjs";
import { line, pythonFailure } from "./support/logs.ts";
import { writeTree } from "./support/pipeline.ts";

const HANG = "app-20270102144607-0000";
const path = join(scratch(), "corpus.db");
const store = ["--store", path];
const ingested = await sparktail("ingest", ...RUNS.map(logsOf), ...store);
const search = (...flags) => rows("search", "--limit", "0", ...store, ...flags);

describe("ingest", () => {
  test("ends with a summary on stderr, and a second time finds nothing new", async () => {
    expect(ingested).toMatchObject({
      stdout: "",
      stderr: expect.stringMatching(
        /^Read 3\.3 MB from 50 streams .*\n11 runs: 7 stuck, 1 suspect, 20 failed tasks\. See `sparktail stuck`\.\n$/,
      ),
    });
    expect((await sparktail("ingest", ...RUNS.map(logsOf), ...store)).stderr).toMatch(/^Nothing new/);
  });

  test("takes a glob, standard input, gzip on it, and a shell's pipe alike", async () => {
    const file = join(logsOf("failures-3.5"), "driver.log");
    const messages = ({ stdout }) => parseLines(stdout).map(({ message }) => message);
    const expected = messages(await sparktail("ingest", file, "--store", "-"));
    expect(messages(await sparktail("ingest", join(logsOf("failures-3.5"), "**/dri*.log"), "--store", "-"))).toEqual(
      expected,
    );
    for (const input of [readFileSync(file), gzipSync(readFileSync(file))])
      expect(messages(await run(["ingest", "-", "--store", "-"], { input }))).toEqual(expected);
    expect(
      messages({
        stdout: execFileSync("bash", ["-c", 'node "$0" ingest <(cat "$1") --store - 2>/dev/null', BIN, file], {
          encoding: "utf8",
        }),
      }),
    ).toEqual(expected);
  });

  test("the same text piped in twice is stored once", async () => {
    const flags = ["--store", join(scratch(), "s.db")];
    for (let time = 0; time < 2; time++)
      await run(["ingest", "-", ...flags], { input: pythonFailure(1, 1) + pythonFailure(2, 2) });
    expect(await rows("search", ...flags)).toHaveLength(2);
  });

  test("takes settings from the environment, and writes sparktail.db by default", async () => {
    const cwd = writeTree({ "logs/a.log": line(0, "A", "x") });
    await run(["ingest", "logs"], {
      cwd,
      env: { SPARKTAIL_TIMEZONE: "Asia/Tokyo", SPARKTAIL_FOLLOW: "false", SPARKTAIL_STORE: "" },
    });
    expect(await rows("search", "--store", join(cwd, "sparktail.db"))).toMatchObject([
      { "@timestamp": "2025-06-01T01:00:00.000Z" },
    ]);
  });

  test("says what to pass for an unknown layout, and names bytes that are not UTF-8", async () => {
    const { stderr } = await sparktail(
      "ingest",
      writeTree({ "a.log": Buffer.from("WARN|10:00:01|caf\xe9\n".repeat(5), "latin1") }),
      "--store",
      "-",
    );
    expect(stderr).toMatch(/a\.log: 5 lines: .*--pattern[^]*not UTF-8.*a\.log/);
  });

  test("an older rolled file that arrives later is read too", async () => {
    const flags = ["--store", join(scratch(), "s.db")];
    const folder = writeTree({ "x/stderr": line(5, "A", "newer") });
    await sparktail("ingest", folder, ...flags);
    await sparktail("ingest", writeTree({ "x/stderr--2025-06-01--10": line(1, "A", "older") }, folder), ...flags);
    expect((await rows("search", ...flags)).map(({ message }) => message)).toEqual(["older", "newer"]);
  });
});

test.each([
  [["ingest", "nowhere"], /nowhere: no such file or folder/],
  [["ingest", "no*.log", "--store", "-"], /nothing matches/],
  [["ingest", scratch(), "--store", "-"], /found no log files/],
  [
    ["ingest", logsOf(RUNS[0]), "--store", "http://ann:hunter2@127.0.0.1:1"],
    /^sparktail: http:\/\/127\.0\.0\.1:1: can't be reached \(.*ECONNREFUSED/,
  ],
  [["ingest", logsOf(RUNS[0]), "--store", "localhost:9200"], /http:\/\//],
  [["ingest", logsOf(RUNS[0]), "--store", "no/such/folder.db"], /folder\.db: .*directory/],
  [["ingest", logsOf(RUNS[0]), "--redact", "("], /--redact/],
  [["ingest", logsOf(RUNS[0]), "--cloud-id", "name:junk"], /--cloud-id/],
  [["stuck", "--store", "absent.db"], /absent\.db: no such store/],
  [["stuck", "--store", join(logsOf(RUNS[0]), "driver.log")], /not a database/],
  [["show", "nothing", ...store], /no event, fingerprint or task/],
  [["show", "13", ...store], /several runs have a task 13/],
  [["diff", HANG, "other", ...store], /other: the store has no such application/],
])("%j fails in one line", async (args, cause) => {
  const { code, stdout, stderr } = await run(args);
  expect([code, stdout, stderr.trimEnd().split("\n")]).toEqual([1, "", [expect.stringMatching(cause)]]);
});

test.each([
  ["--stuck-after", "60"],
  ["--since", "yesterday"],
])("a bad value for %s is refused", async (...flag) => {
  expect(await run(["stuck", ...store, ...flag])).toMatchObject({ code: 1, stderr: expect.stringContaining("Give a") });
});

describe("the SQLite store", () => {
  test("can be read while it is being written", async () => {
    const writer = new SqliteStore(path, true);
    writer.put("state", [{ doc: { "event.id": "held", "@timestamp": "" }, version: 1 }]);
    expect(await rows("runs", ...store)).toHaveLength(11);
    await writer.close();
  });

  test("from a newer release, or of another program, is refused and left alone", async () => {
    const [newer, foreign] = ["a.db", "b.db"].map((name) => join(scratch(), name));
    await sparktail("setup", "--store", newer);
    new Database(newer).exec("PRAGMA user_version = 99").close();
    new Database(foreign).exec("CREATE TABLE mine (a)").close();
    expect((await run(["runs", "--store", newer])).stderr).toContain("newer sparktail");
    expect((await run(["ingest", logsOf(RUNS[0]), "--store", foreign])).stderr).toContain("another program's");
  });

  test("with a torn write at the end of its log, as after a power cut, opens and goes on", async () => {
    const flags = ["--store", join(scratch(), "s.db")];
    const folder = writeTree({ "a.log": line(0, "A", "one") });
    await sparktail("ingest", folder, ...flags);
    writeFileSync(`${flags[1]}-wal`, "half a frame".repeat(999));
    await sparktail("ingest", writeTree({ "a.log": line(0, "A", "one") + line(1, "A", "two") }, folder), ...flags);
    expect([(await rows("search", ...flags)).length, existsSync(`${flags[1]}-wal`)]).toEqual([2, false]);
  });
});

describe("queries", () => {
  test("stuck names the task, the line and the fix", async () => {
    expect((await sparktail("stuck", "--app", HANG, ...store)).stdout).toMatchSnapshot();
  });

  test("stuck recomputes under another threshold, and never calls missing logs healthy", async () => {
    expect((await sparktail("stuck", "--app", HANG, "--stuck-after", "5m", ...store)).stdout).toContain(
      "Cannot tell. The logs end with 1 task still running",
    );
    expect((await sparktail("stuck", "--app", "other", ...store)).stdout).toBe(
      "Cannot tell: the store has no logs of other.\n",
    );
    expect((await sparktail("stuck", "--name", "nightly", ...store)).stdout).toBe(
      "No stuck task in 1 run (1,200 tasks, threshold 1m).\n",
    );
  });

  test("search filters", async () => {
    const ofTask = await search("--app", HANG, "--task", "13", "--wait", "socket");
    expect(
      ofTask.some((event) => event["spark.task.id"] === undefined) &&
        ofTask.every((event) => event["spark.task.candidates"].includes(13)),
    ).toBe(true);
    expect((await search("--app", HANG, "--stage", "1", "--executor", "driver", "Starting")).length).toBe(12);
    expect(
      (await search("--level", "error", "--executor", "1", '"invalid literal"', "--until", "2027-01-02T14:58")).length,
    ).toBe(2);
    expect((await search("--fingerprint", "f1-7b8bbf50b7f0d2d5", "--since", "2027-01-02T15:58+01:00")).length).toBe(4);
  });

  test("search shows the latest, oldest first, and says that there are more", async () => {
    const { stdout, stderr } = await sparktail("search", "--json", "--limit", "3", ...store, "Got", "job");
    expect(parseLines(stdout)).toEqual((await search("Got job")).slice(-3));
    expect(stderr).toContain("--limit 0");
  });

  test("show takes an event, a fingerprint or a task", async () => {
    const [event] = await search("--fingerprint", "f1-7b8bbf50b7f0d2d5");
    expect(await rows("show", event["event.id"], ...store)).toEqual([event]);
    expect(await rows("show", "f1-7b8bbf50b7f0d2d5", ...store)).toMatchObject([
      { count: 4, by_run: [{ count: 2 }, { count: 2 }], example: { "error.type": "ValueError" } },
    ]);
    expect((await sparktail("show", "13", "--app", HANG, ...store)).stdout).toMatch(
      /state +running[^]*STUCK[^]*line 18 in call_llm/,
    );
    expect(await rows("show", `${HANG}/13`, ...store)).toMatchObject([{ incident: { verdict: "stuck" } }]);
  });

  test("a worker that died with no traceback is named as a crash", async () => {
    const crash =
      line(1, "Executor", "Exception in task 0.0 in stage 1.0 (TID 7)", "ERROR") +
      "org.apache.spark.SparkException: Python worker exited unexpectedly (crashed)\n\tat org.apache.spark.A.b(A.scala:1)\n" +
      "Caused by: java.io.EOFException\n\tat java.base/java.io.DataInputStream.readInt(DataInputStream.java:398)\n";
    const flags = ["--store", join(scratch(), "s.db")];
    await sparktail("ingest", writeTree({ stderr: crash }), ...flags);
    expect((await sparktail("stacks", ...flags)).stdout).toContain("java.io.EOFException (worker-crash)");
  });

  test("runs, tasks, stacks and diff", async () => {
    expect(await rows("runs", "--name", "load-orders", ...store)).toMatchObject(
      Array(2).fill({ outcome: "failed", "tasks.failed": 10 }),
    );
    expect(await rows("tasks", "--app", HANG, "--state", "running", ...store)).toMatchObject([
      { "spark.task.id": 13, "spark.job.id": 1, "spark.task.partition": 7, "spark.app.name": "extract-mail" },
    ]);
    const stacks = await rows("stacks", "--name", "extract-mail", "--kind", "dump", ...store);
    expect(stacks[0]).toMatchObject({ "stack.site.function": "call_llm", runs: 3 });
    expect(stacks.filter((row) => row["stack.wait"] === "idle")).toEqual([]);
    const changes = (await rows("diff", HANG, "app-20270102144929-0000", ...store)).map(
      (row) => `${row.change} ${row["stack.site.function"]}`,
    );
    expect(changes.sort()).toEqual([
      "gone call_llm",
      "gone undefined",
      "new _embed_one",
      "new await_token",
      "new embed_batch",
      "new fetch_attachment",
    ]);
  });
});

describe("the terminal", () => {
  test("has colour only if it is wanted", async () => {
    const coloured = async (env) => (await run(["stuck", ...store], { env })).stdout.includes("\x1b[");
    expect([
      await coloured({ NO_COLOR: "", CI: "true", FORCE_COLOR: undefined }),
      await coloured({ NO_COLOR: "", FORCE_COLOR: "1" }),
      await coloured({ FORCE_COLOR: "1" }),
    ]).toEqual([false, true, false]);
  });

  test("gets log text as text", async () => {
    const flags = ["--store", join(scratch(), "s.db")];
    const evil = "\x1b]0;title\x07\x1b[2J\x9b\u202e";
    const record = {
      ts: "2025-06-01T10:00:01Z",
      level: "ERROR",
      logger: evil,
      msg: `Submitted application: ${evil}\n${pythonFailure(1, 1, { site: evil, error: `ValueError: ${evil}` })}`,
    };
    await sparktail("ingest", writeTree({ "a.log": `${JSON.stringify(record)}\n` }), ...flags);
    const [{ "event.id": id }] = await rows("search", ...flags);
    for (const command of [["search"], ["search", "--full"], ["show", id], ["runs"], ["stacks"], ["stuck"]]) {
      const { stdout } = await sparktail(...command, ...flags);
      expect(stdout).toContain("\\u001b");
      expect(stdout).not.toMatch(/[\x07\x1b\x9b\u202e]/);
    }
  });

  test("a pipe that closes early is no error", () => {
    expect(
      execSync(`set -o pipefail; node ${BIN} search --limit 0 --store ${path} | head -n 1 | wc -l`, {
        shell: "bash",
        encoding: "utf8",
      }).trim(),
    ).toBe("1");
  });
});
