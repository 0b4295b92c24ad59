// The probe and the live example on a real standalone cluster with one executor.
import { execFile } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { promisify } from "node:util";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { BIN, ROOT, rows, scratch, sparktail } from "../support/cli.mjs";
import { lacks } from "../support/services/availability.mjs";
import { HOST } from "../support/services/ports.mjs";
import { SPARK_NEEDS, SPARK_VERSIONS, startSpark } from "../support/spark.mjs";

const WORKERS = 8;
const LIVE = join(ROOT, "examples/live");
const LIVE_STUCK_AFTER = 10_000;

describe.skipIf(lacks("Spark", SPARK_NEEDS)).each(SPARK_VERSIONS)("Spark %s", (version) => {
  let spark;
  beforeAll(async () => void (spark = await startSpark(version, WORKERS)));
  afterAll(() => spark?.stop());

  const execute = (program, args, env = {}) =>
    promisify(execFile)(program, args, {
      env: { ...spark.env, PYTHONDONTWRITEBYTECODE: "1", ...env },
      cwd: scratch(),
      maxBuffer: 2 ** 26,
      timeout: 240_000,
    });

  /** The executor's events, and what the tasks said of themselves. */
  async function runTasks(settings: string[], ...args: string[]) {
    const job = join(ROOT, "test/probe-logs/jobs/tasks.py");
    const submit = ["--master", spark.master, "--conf", "spark.ui.enabled=false", ...settings, job, ...args];
    const { stdout, stderr } = await execute("spark-submit", submit);
    const app = readdirSync(spark.work).sort().at(-1)!;
    expect(readdirSync(join(spark.work, app))).toEqual(["0"]);
    const store = ["--store", join(scratch(), "tasks.db")];
    await sparktail("ingest", join(spark.work, app), ...store);
    const said = Array.from(`${stdout}${stderr}`.matchAll(/RECORD (\{".*\})/g), ([, record]) => JSON.parse(record));
    return {
      events: await rows("search", "--limit", "0", ...store),
      tasks: new Map(said.map((each) => [each.tid, each])),
    };
  }

  function expectExactDumps({ events, tasks }) {
    const dumps = events.filter(
      (event) => /^(?:=== sparktail probe|Probe thread)/.test(event.message) && !event["stack.torn"],
    );
    for (const dump of dumps) {
      const { tid, pid, stage, partition, attempt, kind } = tasks.get(dump["spark.task.id"]);
      expect(dump).toMatchObject({
        "spark.task.id": tid,
        "spark.task.basis": "stated",
        "spark.stage.id": stage,
        "spark.task.partition": partition,
        "spark.task.attempt": attempt,
        "process.pid": pid,
      });
      if (dump["stack.site.function"] === "record") expect(dump.message).toContain(` in in_${kind}\n`);
    }
    const seenAtWork = dumps.filter((dump) => dump["stack.site.function"] === "record");
    expect(new Set(seenAtWork.map((dump) => dump["spark.task.id"]))).toEqual(new Set(tasks.keys()));
  }

  async function probeSettings(...args: string[]) {
    const folder = join(spark.folder, "probe");
    const { stdout } = await sparktail("probe", "--out", folder, "--spark", version, ...args);
    // An executor on another machine would have only the copy that Spark ships.
    return stdout.trim().replace(`PYTHONPATH=${folder}`, "PYTHONPATH=/nowhere").split(" ");
  }

  test("settings alone give each dump its task, and each JVM line too", async () => {
    // Spark 4.1's own dumps run beside the probe's.
    const builtIn = ["faulthandler.enabled=true", "tracebackDumpIntervalSeconds=5", "idleTimeoutSeconds=6"];
    const { events, tasks } = await runTasks([
      ...(await probeSettings("--every", "1s", "--log4j")),
      ...builtIn.flatMap((setting) => ["--conf", `spark.python.worker.${setting}`]),
    ]);
    const said = [...tasks.values()];
    expect(said).toHaveLength(3 * 2 * WORKERS + 5);
    expect(new Set(said.filter(({ kind }) => kind === "rdd").map(({ pid }) => pid)).size).toBe(WORKERS);
    expectExactDumps({ events, tasks });
    expect(events.some(({ message }) => message.startsWith("Timeout (0:00:05)!"))).toBe(version === "4.1");

    const idle = events.filter(({ message }) => message.startsWith("Idle timeout reached"));
    expect(idle.some((event) => tasks.get(event["spark.task.id"])?.kind === "gil")).toBe(version === "4.1");

    // Before Spark 4.2 these lines don't name their task.
    const timings = events.filter(({ message }) => message.startsWith("Times: total"));
    expect(new Set(timings.map((event) => event["spark.task.id"])).size).toBe(said.length - 1);
    expect(timings.filter((event) => !tasks.has(event["spark.task.id"]))).toEqual([]);
  });

  test("one call in the UDF does the same", async () => {
    const result = await runTasks((await probeSettings()).slice(0, 2), "--call-start");
    expect(result.tasks.size).toBe(2 * WORKERS);
    expectExactDumps(result);
  });

  async function runExample(...args: string[]) {
    const alerts = [];
    const receiver = createServer(async (request, response) => {
      alerts.push({ ...((await json(request)) as object), at: Date.now() });
      response.end();
    }).listen(0, HOST);
    await once(receiver, "listening");
    const out = scratch();
    try {
      const { stdout } = await execute(join(LIVE, "run.sh"), args, {
        OUT: out,
        MASTER: spark.master,
        EXECUTOR_LOGS: spark.work,
        SPARKTAIL_BIN: BIN,
        SPARKTAIL_WEBHOOK: `http://${HOST}:${receiver.address().port}`,
      });
      const log = readFileSync(join(out, "driver.log"), "utf8");
      const app = /app-\d+-\d+/.exec(log)![0];
      const query = (command) => rows(command, "--store", join(out, "sparktail.db"), "--app", app);
      return {
        stdout,
        alerts: alerts.filter((alert) => alert["spark.app.id"] === app),
        hungAt: Number(/not answering \S+ from (\S+)/.exec(log)![1]) * 1000,
        tasks: await query("tasks"),
        incidents: await query("stuck"),
      };
    } finally {
      receiver.close();
    }
  }

  const longTasks = (tasks) =>
    tasks.filter((task) => task.duration_ms > 1.5 * LIVE_STUCK_AFTER).map((task) => task["spark.task.index"]);

  test("the live example alerts on the hung task within 5 seconds, and not on the slow one", async () => {
    const { alerts, hungAt, tasks, incidents } = await runExample();
    const line =
      readFileSync(join(LIVE, "job.py"), "utf8")
        .split("\n")
        .findIndex((text) => text.includes("urlopen(")) + 1;
    const tid = tasks.find((task) => task["spark.task.index"] === 3)["spark.task.id"];
    const hang = { "spark.task.id": tid, "stack.site.function": "fetch_price", "stack.site.line": line };
    expect(alerts).toMatchObject([{ status: "firing", rule: "stuck", ...hang }, { status: "resolved" }]);
    expect(alerts[0].at - hungAt - LIVE_STUCK_AFTER).toBeLessThan(5000);
    expect(longTasks(tasks)).toEqual(expect.arrayContaining([0, 3]));
    expect(incidents).toMatchObject([{ verdict: "stuck", ...hang }]);
  });

  test("with a timeout, the live example ends with no incident", async () => {
    const { stdout, alerts, tasks, incidents } = await runExample("--timeout", "3");
    expect(stdout).toContain("Priced 50 of 51 orders");
    expect(longTasks(tasks)).toContain(0);
    expect([alerts, incidents]).toEqual([[], []]);
  });
});
