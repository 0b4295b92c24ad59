import { describe, expect, test } from "vitest";
import {
  APP,
  computing,
  driverStart,
  finished,
  idle,
  line,
  pythonThread,
  quickTasks,
  rounds,
  running,
  SOCKET,
  stamp,
  task,
  waitingIn,
} from "./support/logs.ts";
import { readTree } from "./support/pipeline.ts";

const EXECUTOR = `${APP}/0/stderr`;
const judge = (stderr, others = {}) => readTree({ [EXECUTOR]: stderr, ...others }, { stuckAfter: 60_000 });
const verdicts = async (stderr, others?) =>
  (await judge(stderr, others)).incidents.map(
    (each) =>
      `${each.verdict} ${each["spark.task.id"]} ${each["stack.site.function"] ?? each["evidence.sites"]?.length}`,
  );
const hung = (name) => () => waitingIn(name);
const SIBLINGS = quickTasks(10, 20);

test("tasks that can't be told apart get each site's fix, and then the safety net", async () => {
  const inChild = () => pythonThread(["/usr/lib/python3.11/subprocess.py", 550, "run"], ["/app/job.py", 30, "convert"]);
  const { incidents } = await judge(running(0, 1) + running(0, 2) + SIBLINGS + rounds(5, 90, hung("call"), inChild));
  expect(incidents[0].advice.map((each) => /requests|subprocess|killOnIdleTimeout/.exec(each)[0])).toEqual([
    "requests",
    "subprocess",
    "killOnIdleTimeout",
  ]);
});

describe("one long task among quick siblings", () => {
  test("is stuck with an unchanged wait", async () => {
    expect(await verdicts(running(0, 1) + SIBLINGS + rounds(5, 90, hung("call"), idle))).toEqual(["stuck 1 call"]);
  });

  test("is nothing before the threshold", async () => {
    expect(await verdicts(running(0, 1) + SIBLINGS + rounds(5, 55, hung("call")))).toEqual([]);
  });

  test("is a suspect after two dumps, or if its waits keep changing", async () => {
    expect(await verdicts(running(0, 1) + SIBLINGS + rounds(85, 90, hung("call")))).toEqual(["suspect 1 call"]);
    expect(
      (
        await verdicts(
          running(0, 1) + SIBLINGS + rounds(5, 90, (second) => waitingIn(second % 10 ? "read" : "write"), idle),
        )
      )[0],
    ).toMatch(/^suspect 1/);
  });

  test("is no longer stuck once it computes again", async () => {
    expect(
      await verdicts(
        running(0, 1) + SIBLINGS + rounds(5, 90, (second) => (second < 70 ? waitingIn("call") : computing(second))),
      ),
    ).toEqual(["suspect 1 crunch"]);
  });

  test.each([
    ["3.5.5", "run `sparktail probe`. For"],
    ["4.1.0", "tracebackDumpIntervalSeconds=30"],
  ])("with no dumps on Spark %s is a suspect, with how to get them", async (version, advice) => {
    const { incidents } = await judge(running(0, 1) + SIBLINGS + line(90, "A", "x"), {
      "driver.log": driverStart(APP, "a", undefined, version),
    });
    expect(incidents).toMatchObject([{ verdict: "suspect", advice: [expect.stringContaining(advice)] }]);
  });

  test("inside a library with no timeout gets the ways round it", async () => {
    const stack = () =>
      pythonThread(
        ...SOCKET,
        ["/usr/lib/python3.11/site-packages/jira/client.py", 9, "issue"],
        ["/app/job.py", 3, "f"],
      );
    const [{ advice }] = (await judge(running(0, 1) + SIBLINGS + rounds(5, 90, stack))).incidents;
    for (const way of ["setdefaulttimeout", "watchdog", "proxy", "patch", "killOnIdleTimeout"])
      expect(advice.join()).toContain(way);
  });

  test("that times out stays an incident", async () => {
    const { incidents } = await judge(
      running(0, 1) +
        SIBLINGS +
        rounds(5, 90, hung("call")) +
        line(92, "Executor", `Exception in ${task(1)}`, "ERROR") +
        rounds(95, 150, idle),
    );
    expect(incidents).toMatchObject([{ verdict: "stuck", state: "failed", duration_ms: 92_000 }]);
  });

  test("that hangs in a JDBC read is diagnosed from JVM dumps", async () => {
    const frames = [
      "sun.nio.ch.Net.poll",
      "org.postgresql.core.PGStream.receiveChar",
      "org.postgresql.jdbc.PgPreparedStatement.executeQuery",
      "org.apache.spark.sql.execution.datasources.jdbc.JDBCRDD.compute",
      "org.apache.spark.executor.Executor$TaskRunner.run",
    ];
    const dump = (second) =>
      `20${stamp(second).replaceAll("/", "-")}\nFull thread dump OpenJDK:\n\n"Executor task launch worker for ${task(1)}" #3 daemon prio=5\n${frames.map((frame) => `\tat ${frame}(X.java:1)\n`).join("")}\n`;
    const { incidents } = await judge(running(0, 1) + SIBLINGS, {
      [`${APP}/0/stdout`]: [30, 60, 90].map(dump).join(""),
    });
    expect(incidents).toMatchObject([
      {
        verdict: "stuck",
        "stack.wait": "socket",
        "stack.runtime": "jvm",
        advice: [expect.stringContaining("queryTimeout")],
      },
    ]);
  });
});

describe("several long tasks on one executor", () => {
  const TWO = running(0, 1) + running(0, 2) + SIBLINGS;

  test("on one line are all stuck there", async () => {
    expect(await verdicts(TWO + rounds(5, 90, hung("call"), hung("call")))).toEqual(["stuck 1 call", "stuck 2 call"]);
  });

  test("that can't be told apart each list both sites", async () => {
    expect(await verdicts(TWO + rounds(5, 90, hung("a"), hung("b")))).toEqual(["stuck 1 2", "stuck 2 2"]);
  });

  test("are told apart by when they started", async () => {
    expect(
      await verdicts(
        running(0, 1) +
          SIBLINGS +
          rounds(5, 15, hung("a"), idle) +
          running(17, 2) +
          rounds(20, 90, hung("a"), hung("b")),
      ),
    ).toEqual(["stuck 1 a", "stuck 2 b"]);
  });

  test("of which one computes are only suspects, until that one finishes", async () => {
    const both = TWO + rounds(5, 90, hung("call"), computing);
    expect(await verdicts(both)).toEqual(["suspect 1 2", "suspect 2 2"]);
    expect(await verdicts(both + finished(91, 2) + rounds(95, 130, hung("call"), idle))).toEqual([
      "stuck 1 call",
      "suspect 2 crunch",
    ]);
  });

  test("of which only one dumps are not both stuck", async () => {
    expect(await verdicts(TWO + rounds(5, 90, hung("call"), idle))).toEqual(["suspect 1 call", "suspect 2 call"]);
  });

  test("a skewed task is not blamed for the waits of short tasks round it", async () => {
    let text = running(0, 1) + SIBLINGS;
    for (let second = 5, tid = 100; second <= 90; second += 5, tid += 3) {
      const tids = [tid, tid + 1, tid + 2];
      text +=
        tids.map((each) => running(second - 1, each)).join("") +
        rounds(second, second, computing, hung("call"), hung("call"), hung("call")) +
        tids.map((each) => finished(second + 2, each)).join("");
    }
    expect((await verdicts(text))[0]).toMatch(/^suspect 1/);
  });

  test("Spark's own dumps of two workers on one line don't run the clock twice as fast", async () => {
    const { incidents } = await judge(TWO + `Timeout (0:00:10)!\n${waitingIn("call")}`.repeat(16));
    expect(incidents.map((each) => [each.verdict, each.duration_ms])).toEqual([
      ["stuck", 80_000],
      ["stuck", 80_000],
    ]);
  });
});

describe("with less evidence", () => {
  test("an unchanged wait with no finished sibling is a suspect", async () => {
    expect(await verdicts(running(0, 1) + rounds(5, 90, hung("call")))).toEqual(["suspect 1 call"]);
  });

  test("a long task with no sibling and no dump is not called healthy", async () => {
    const { incidents, runs } = await judge(running(0, 1) + line(90, "A", "x"));
    expect(incidents).toEqual([]);
    expect(runs[0].gaps).toEqual([expect.stringContaining("no finished sibling and no dump")]);
  });

  test("with no task lines, the wait is an incident of its process", async () => {
    const { incidents, runs } = await judge(rounds(5, 90, hung("call"), idle));
    expect(incidents).toMatchObject([
      { verdict: "suspect", "spark.executor.id": "0", "stack.site.function": "call", "process.pid": 100 },
    ]);
    expect(runs[0].gaps).toEqual([expect.stringContaining("INFO")]);
  });

  test("so is a hang in the driver", async () => {
    const { incidents } = await readTree({ "driver.log": driverStart() + rounds(5, 90, hung("call")) });
    expect(incidents).toMatchObject([{ verdict: "suspect", "spark.role": "driver", "stack.site.function": "call" }]);
  });
});

describe("the driver's side", () => {
  const starts = (second, name, executor = 0) =>
    line(second, "TaskSetManager", `Starting ${name} (h, executor ${executor}, partition 0, ANY, 1 bytes)`);
  const lost = (second, name, reason) =>
    line(second, "TaskSetManager", `Lost ${name} (h executor 0): ${reason}`, "WARN");
  const done = [2, 3, 4, 5]
    .map(
      (tid) =>
        starts(0, task(tid), 1) + line(2, "TaskSetManager", `Finished ${task(tid)} in 2000 ms on h (executor 1) (1/5)`),
    )
    .join("");
  const driver = (rest) => ({ "driver.log": driverStart() + starts(0, task(1)) + done + rest });

  test("names the task of an executor at WARN", async () => {
    expect(await verdicts(rounds(5, 90, hung("call"), idle), driver(""))).toEqual(["stuck 1 call"]);
  });

  test("a task whose executor was lost is no hang", async () => {
    const { incidents, tasks } = await judge(
      running(0, 1) + rounds(5, 15, hung("call")),
      driver(lost(135, task(1), "ExecutorLostFailure (executor 0 exited) Reason: Executor heartbeat timed out")),
    );
    expect([incidents, tasks[0].state]).toEqual([[], "failed"]);
  });

  test("a speculative copy that lost its race is no hang", async () => {
    const copy = "task 1.1 in stage 0.0 (TID 9)";
    const rest =
      starts(5, copy) +
      line(80, "TaskSetManager", `Finished ${task(1)} in 9000 ms on h (executor 0) (5/5)`) +
      lost(80, copy, "TaskKilled (another attempt succeeded)");
    expect(await verdicts("", driver(rest))).toEqual([]);
  });

  test("tasks that outlive their application are killed, not running", async () => {
    const { tasks, runs } = await judge(
      running(0, 1),
      driver(line(30, "SparkContext", "Successfully stopped SparkContext")),
    );
    expect(tasks[0]).toMatchObject({ state: "killed", reason: "the application ended", duration_ms: 30_000 });
    expect(runs[0]["tasks.running"]).toBe(0);
  });
});
