// The probe in a real Python, without Spark. SPARKTAIL_TEST_PYTHON picks another Python.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROOT, until } from "./support/cli.mjs";
import { APP, line, task } from "./support/logs.ts";
import { readTree } from "./support/pipeline.ts";
import { lacks } from "./support/services/availability.mjs";

const PYTHON = process.env.SPARKTAIL_TEST_PYTHON ?? "python3";
const STUCK_AFTER = 3000;

function startWorker(scenario: string, seconds = "1") {
  const env = { ...process.env, PYTHONPATH: join(ROOT, "probe"), SPARKTAIL_PROBE_SECONDS: seconds };
  const script = join(ROOT, "test/probe-logs/jobs/worker.py");
  const child = spawn(PYTHON, ["-B", "-u", script, scenario], { env, detached: true });
  const output = { stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (output.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (output.stderr += text));
  // The standby shares stderr, so this also shows that it has gone.
  return { child, output, closed: once(child, "close") };
}

async function runWorker(scenario: string, seconds?: string) {
  const { output, closed } = startWorker(scenario, seconds);
  const [code] = await closed;
  return { ...output, code };
}

/** Stops the worker in mid-task, once it has been dumped often enough. */
async function watchWorker(scenario: string, dumps = 6, seconds?: string) {
  const { child, output, closed } = startWorker(scenario, seconds);
  try {
    await until(() => output.stderr.split(" main=1 ").length > dumps);
  } finally {
    process.kill(-child.pid!, "SIGKILL");
    await closed;
  }
  return output;
}

/** As an executor's log in which task 7 starts with the worker, beside siblings that are over at once. */
function judge(stderr: string, siblings: number[] = [], ending = "") {
  const [, stamp, age] = /probe v1 at (\S+) .* age=(\S+)/.exec(stderr)!;
  const start = Date.parse(stamp) - Number(age) * 1000;
  const log = (second: number, message: string) => line(second, "Executor", message, "INFO", start);
  const text = [
    ...[7, ...siblings].map((tid) => log(0, `Running ${task(tid)}`)),
    ...siblings.map((tid) => log(0, `Finished ${task(tid)}. 9 bytes result sent to driver`)),
    stderr,
    ending && log(5, ending),
  ];
  return readTree({ [`work/${APP}/0/stderr`]: text.join("") }, { stuckAfter: STUCK_AFTER });
}

const verdicts = async (...args: Parameters<typeof judge>) =>
  (await judge(...args)).incidents.map(({ verdict }) => verdict);

describe.skipIf(lacks("Python on Linux", process.platform === "linux" && [PYTHON]))("the probe", () => {
  test.concurrent.each([
    ["reads_socket", "reads_socket", "socket"],
    ["sleeps", "sleeps", "sleep"],
    ["waits_for_idle_child", "waits_for_idle_child", "subprocess"],
    ["waits_for_hung_pool", "reads_socket", "socket"],
    ["hangs_beside_busy_thread", "reads_socket", "socket"],
    ["sleeps_with_gil", "sleeps_with_gil", "sleep"],
  ])("proves a lone task stuck: %s", async (scenario, site, wait) => {
    const { stderr, stdout } = await watchWorker(scenario);
    const { incidents, events } = await judge(stderr);
    expect(incidents).toMatchObject([
      { verdict: "stuck", "spark.task.id": 7, "stack.site.function": site, "stack.wait": wait },
    ]);
    expect(events.filter((event) => event["stack.torn"])).toEqual([]);
    expect(stderr).not.toMatch(/hunter2|pyspark_sparktail/);
    expect(stdout).toBe("");
  });

  test.concurrent.each(["makes_short_calls", "waits_for_working_pool"])("clears an outlier: %s", async (scenario) => {
    expect(await verdicts((await watchWorker(scenario)).stderr, [1, 2, 3])).toEqual([]);
  });

  test.concurrent("clears a slow task for good once it has finished", async () => {
    const { stderr } = await runWorker("ends_after_short_calls");
    expect(await verdicts(stderr, [1, 2, 3], `Finished ${task(7)}. 9 bytes result sent to driver`)).toEqual([]);
  });

  test.concurrent("only suspects a loop around a native call, and only if it is an outlier", async () => {
    const { stderr } = await watchWorker("sleeps_for_each_row");
    expect(await verdicts(stderr)).toEqual([]);
    expect(await verdicts(stderr, [1, 2, 3])).toEqual(["suspect"]);
  });

  test.concurrent("judges a library's wait that keeps waking by the task's siblings", async () => {
    const { stderr } = await watchWorker("polls_child");
    expect(await verdicts(stderr)).toEqual(["suspect"]);
    expect(await verdicts(stderr, [1, 2, 3])).toEqual(["stuck"]);
  });

  test.concurrent("doesn't prove a wait stuck that a working thread may end", async () => {
    expect(await verdicts((await watchWorker("waits_for_queue")).stderr)).toEqual(["suspect"]);
  });

  test.concurrent("dumps as a wait reaches the interval, not only as the task does", async () => {
    const { stderr } = await watchWorker("works_then_sleeps", 2, "5");
    const waits = Array.from(stderr.matchAll(/ asleep=(\S+)/g), ([, seconds]) => Number(seconds));
    // By the task's clock alone, the second dump would come 7 or 8 seconds into the wait.
    expect(waits[0]).toBeLessThan(5);
    expect(waits[1]).toBeGreaterThanOrEqual(5);
    expect(waits[1]).toBeLessThan(6.9);
  });

  test.concurrent("keeps a hang that timed out, and says when its task ends", async () => {
    const { stderr } = await runWorker("times_out");
    expect(stderr.match(/ended=1/g)).toHaveLength(1);
    const { incidents } = await readTree({ stderr }, { stuckAfter: STUCK_AFTER });
    expect(incidents).toMatchObject([{ verdict: "stuck", state: "finished", "spark.task.id": 7 }]);
  });

  test.concurrent("says that a task has ended when its worker dies", async () => {
    expect((await runWorker("dies")).stderr).toMatch(/tid=7 .* ended=1 threads=0 crc=\w+\) ===\n$/);
  });

  test.concurrent.each([
    ["runs_short_tasks_then_idles", ""],
    ["waits_for_all", "threads=1\nno children\n"],
  ])("goes unnoticed: %s", async (scenario, stdout) => {
    expect(await runWorker(scenario)).toEqual({ code: 0, stdout, stderr: "" });
  });

  test.concurrent("keeps no variable alive", async () => {
    expect((await runWorker("frees_variables")).stdout).toBe("freed\n");
  });

  test.concurrent("doesn't dump a task's forked child", async () => {
    const { stderr, code } = await runWorker("forks");
    expect([code, new Set(stderr.match(/pid=\d+/g)).size]).toEqual([0, 1]);
  });

  test.concurrent("keeps both ends of a deep stack", async () => {
    const { events } = await judge((await runWorker("recurses")).stderr);
    const { message } = events.find((event) => event["stack.site.function"] === "recurses");
    expect(message.match(/File "/g)).toHaveLength(130);
    expect(message).toContain("in <module>");
  });

  test.concurrent("leaves faulthandler's timer to Spark", async () => {
    const { stderr } = await runWorker("uses_faulthandler");
    expect(stderr.slice(stderr.indexOf("Probe thread"))).toMatch(/^Probe thread.*Timeout \(0:00:01\)!/s);
    // Its dumps show the probe's thread.
    const threads = (await judge(stderr)).events.filter(({ message }) => message.includes("pyspark_sparktail.py"));
    expect(threads[0]).toMatchObject({ "stack.wait": "idle", "stack.fingerprint": expect.any(String) });
  });

  test.concurrent.each([
    ["breaks_probe", "1", "ZeroDivisionError"],
    ["breaks_probe", "soon", "ValueError"],
  ])("lets the task finish after a fault: %s every %s", async (scenario, seconds, error) => {
    const { code, stdout, stderr } = await runWorker(scenario, seconds);
    expect([code, stdout]).toEqual([0, "done\n"]);
    expect(stderr.trim().split("\n")).toEqual([expect.stringContaining(error)]);
  });

  // One at a time, as each needs its share of a core.
  test.each(["computes_natively", "computes_with_gil", "waits_for_busy_grandchild"])(
    "calls work skew, not a hang: %s",
    async (scenario) => {
      const { stderr } = await watchWorker(scenario, 5);
      expect(await verdicts(stderr)).toEqual([]);
      expect((await judge(stderr, [1, 2, 3])).incidents).toMatchObject([
        { verdict: "suspect", "stack.site.function": scenario, advice: [expect.stringContaining("skew")] },
      ]);
    },
  );
});
