import { describe, expect, test } from "vitest";
import { Heads } from "../ingest/heads.ts";
import { LAYOUTS } from "../ingest/layouts.ts";
import { placeOf } from "../ingest/places.ts";
import { memberOf } from "../ingest/rotation.ts";
import { APP, driverStart, line } from "./support/logs.ts";
import { eventsOf, readTree } from "./support/pipeline.ts";

describe.each(LAYOUTS)("$name", ({ samples }) => {
  test.each(samples)("%s", (text, ...[level, logger, thread]) => {
    // Whatever layout the stream had so far.
    for (const [layout, { loose }] of LAYOUTS.entries()) {
      if (loose) continue;
      const record = new Heads().read(`${text}\n`, 0, text.length, 0, { layout });
      expect([record.level, record.logger, record.thread, record.text.slice(0, 5)]).toEqual([
        level,
        logger,
        thread,
        "Hello",
      ]);
    }
  });
});

test.each([
  "\tat a.B.c(B.scala:9)",
  "[CIRCULAR REFERENCE: java.io.IOException]",
  "2025-06-01 10:00:01",
  "INFORMATION is short",
  "25/06/01 10:00:01,total,7",
  '{"ts": 5}',
])("%s starts no record", (text) => {
  expect(new Heads().read(`${text}\n`, 0, text.length, 0, { layout: 0 })).toBeUndefined();
});

test.each([
  ["%d{yy/MM/dd HH:mm:ss.SSS} %t %p %c{1}: %m%n%ex", "25/06/01 10:00:01.250 dispatcher 1 WARN Foo: hi"],
  ["%-5level [%d{dd MMM yyyy hh:mm:ss a}] <%logger{36}> %msg%n", "WARN  [01 Jun 2025 10:00:01 AM] <a.Foo> hi"],
  ["%highlight{%5p}{FATAL=red} %d{ISO8601} %c:%L | %m%n", " WARN 2025-06-01T10:00:01,000 Foo:12 | hi"],
  ["%d{yyyy-MM-dd'T'HH:mm:ssXXX} %p %F %X{user} -- %m", "2025-06-01T12:00:01+02:00 WARN Foo.scala ann -- hi"],
])("--pattern %s", async (pattern, text) => {
  const [event] = await eventsOf(`${text}\n`, { pattern });
  expect([event.message, event["log.level"], event["@timestamp"].slice(0, 19)]).toEqual([
    "hi",
    "WARN",
    "2025-06-01T10:00:01",
  ]);
});

test.each([
  ["%d %p", "%m"],
  ["%d %zz %m", "%zz"],
  ["%d{QQ} %m", '"Q"'],
])("--pattern %s is refused, naming %s", (pattern, cause) => {
  expect(() => new Heads(pattern)).toThrow(cause);
});

describe("times", () => {
  const timesOf = async (zone, ...stamps) =>
    (await eventsOf(stamps.map((each) => `${each} INFO A: x\n`).join(""), { zone })).map(
      (event) => event["@timestamp"],
    );

  test("a zone in the text outranks --timezone", async () => {
    expect(await timesOf("Asia/Tokyo", "2025-06-01T10:00:01.250+0200")).toEqual(["2025-06-01T08:00:01.250Z"]);
  });

  test("the hour that comes twice when clocks go back is read forwards", async () => {
    const times = await timesOf(
      "Europe/Madrid",
      "25/10/26 02:10:00",
      "25/10/26 02:59:00",
      "25/10/26 02:01:00",
      "25/10/26 03:00:00",
    );
    expect(times.map((time) => time.slice(11, 16))).toEqual(["00:10", "00:59", "01:01", "02:00"]);
  });

  test("a line with no time takes its neighbour's, and is marked", async () => {
    const events = await eventsOf(`before\n${line(5, "A", "x")}after\n`);
    expect(events.map((event) => [event["@timestamp"], event["log.flags"]])).toEqual([
      ["2025-06-01T10:00:05.000Z", ["estimated-time"]],
      ["2025-06-01T10:00:05.000Z", undefined],
      ["2025-06-01T10:00:05.000Z", ["estimated-time"]],
    ]);
  });
});

const T = "task 2.0 in stage 5.0 (TID 41)";
const IDS = {
  "spark.task.id": 41,
  "spark.stage.id": 5,
  "spark.stage.attempt": 0,
  "spark.task.index": 2,
  "spark.task.attempt": 0,
  "spark.task.basis": "stated",
};

describe("stated tasks", () => {
  test.each([
    [`25/06/01 10:00:01.250 Executor task launch worker for ${T} INFO Mine: hi`],
    [`25/06/01 10:00:01 INFO [${T}] Mine: hi`],
    [`25/06/01 10:00:01 INFO ${T} Mine: hi`],
    [`{"ts":"2025-06-01T10:00:01.250Z","level":"INFO","msg":"hi","context":{"task_name":"${T}"},"logger":"Mine"}`],
    [`{"ts":"2025-06-01T10:00:01.250Z","level":"INFO","msg":"hi","context":{"mdc.taskName":"${T}"},"logger":"Mine"}`],
  ])("%s", async (text) => expect(await eventsOf(`${text}\n`)).toMatchObject([{ ...IDS, message: "hi" }]));

  test("an old thread name, and Databricks' detector, give the TID alone", async () => {
    const events = await eventsOf(
      `25/06/01 10:00:01 INFO [Executor task launch worker for task 41] Mine: hi\n${line(2, "HangingTaskDetector", "Task 41 is probably not making progress", "WARN")}`,
    );
    expect(events.map((event) => [event["spark.task.id"], event["spark.stage.id"]])).toEqual([
      [41, undefined],
      [41, undefined],
    ]);
  });

  test("Spark 4.2's runner gives a partition, which is no index", async () => {
    const [event] = await eventsOf(line(1, "PythonRunner", "Times: total = 5 - task 2.0 in stage 5 (TID 41)"));
    expect([
      event["spark.task.id"],
      event["spark.stage.id"],
      event["spark.task.index"],
      event["spark.stage.attempt"],
    ]).toEqual([41, 5, undefined, undefined]);
  });

  test.each([
    `Starting ${T} (h, executor 3, partition 9, PROCESS_LOCAL, 9128 bytes)`,
    `Starting ${T} (h,executor 3, partition 9, PROCESS_LOCAL, `,
    `Starting ${T} ([2001:db8::7], executor 3, partition 9, PROCESS_LOCAL, 1 bytes)`,
    "Starting task 2.0 in stage 5.0 (TID 41, h, executor 3, partition 9, PROCESS_LOCAL, 1 bytes)",
  ])("%s", async (message) => {
    const { tasks } = await readTree({ "a.log": line(1, "TaskSetManager", message) });
    expect(tasks).toMatchObject([
      { "spark.task.id": 41, "spark.executor.id": "3", "spark.task.partition": 9, state: "running" },
    ]);
  });

  test("a stage has its job only where that is sure", async () => {
    const job = (id, final, parents) => [
      `Got ${id === 8 ? "map stage " : ""}job ${id} (x) with 1 output partitions`,
      `Final stage: ResultStage ${final} (x)`,
      `Parents of final stage: List(${parents})`,
    ];
    const stage = (id) => [
      `Adding task set ${id}.0 with 1 tasks`,
      `Starting task 0.0 in stage ${id}.0 (TID ${id}) (h, executor 0, partition 0, ANY, 1 bytes)`,
    ];
    const messages = [
      ...job(7, 5, "ShuffleMapStage 4"),
      ...stage(2),
      ...job(8, 6, ""),
      ...stage(3),
      ...stage(4),
      ...stage(6),
    ];
    const { tasks } = await readTree({ "a.log": messages.map((message) => line(1, "DAGScheduler", message)).join("") });
    expect(tasks.map((each) => each["spark.job.id"])).toEqual([7, undefined, 7, 8]);
  });
});

describe("applications", () => {
  test("several in one driver log stay apart, with the lines before each ID", async () => {
    const { events, runs } = await readTree({
      "driver.log": `banner\n${driverStart(APP, "a")}${driverStart("app-20250601095600-0001", "b")}`,
    });
    expect(
      events
        .map((event) => `${event["spark.app.id"]}`.slice(-1))
        .sort()
        .join(""),
    ).toBe("0000111");
    expect(runs.map((each) => each["spark.app.name"]).sort()).toEqual(["a", "b"]);
  });

  test("an ID that comes thousands of lines late is filled in", async () => {
    const [first, ...rest] = driverStart().split(/(?<=\n)/);
    const { events, runs } = await readTree({
      "driver.log": first + line(0, "Netty", "x".repeat(100), "DEBUG").repeat(3000) + rest.join(""),
    });
    expect(events.filter((event) => event["spark.app.id"] === APP)).toHaveLength(3003);
    expect(runs).toHaveLength(1);
  });

  test("two drivers that start in the same second, in files of one name, stay apart", async () => {
    const { events } = await readTree({
      "a/driver.log": `banner\n${driverStart(APP)}`,
      "b/driver.log": `banner\n${driverStart("app-20250601095500-0001")}`,
    });
    expect(events).toHaveLength(8);
  });

  test("YARN's second attempt is a run of its own", async () => {
    const text = (attempt) =>
      line(1, "ApplicationMaster", `ApplicationAttemptId: appattempt_1750000000000_0007_00000${attempt}`) +
      line(2, "TaskSetManager", `Starting ${T} (h, executor 3, partition 2, ANY, 1 bytes)`);
    const { tasks } = await readTree({ "one.log": text(1), "two.log": text(2) });
    expect(tasks.map((each) => [each["spark.run.id"], each["spark.app.id"]])).toEqual([
      ["application_1750000000000_0007", "application_1750000000000_0007"],
      ["application_1750000000000_0007_attempt2", "application_1750000000000_0007"],
    ]);
  });

  test("Synapse's emitter names application and executor on each record", async () => {
    const record = (executorId) =>
      JSON.stringify({
        timestamp: "2025-06-01T10:00:01.250Z",
        category: "Log",
        applicationId: "application_1_0007",
        executorId,
        properties: { message: "hi", level: "WARN", logger_name: "a.B", thread_name: "main" },
      });
    const events = await eventsOf(`${record("driver")}\n${record("3")}\n`);
    expect(
      events
        .map((event) =>
          [
            event["spark.app.id"],
            event["spark.role"],
            event["spark.executor.id"],
            event["log.level"],
            event.message,
          ].join(),
        )
        .sort(),
    ).toEqual(["application_1_0007,driver,,WARN,hi", "application_1_0007,executor,3,WARN,hi"]);
  });
});

test.each([
  [
    "/l/application_17_0007/container_e12_17_0007_01_000003/stderr",
    { app: "application_17_0007", role: "executor", executor: undefined },
  ],
  [
    "/l/application_17_0007/container_17_0007_02_000001/stdout",
    { app: "application_17_0007", attempt: 2, role: undefined },
  ],
  ["applications/00e/jobs/00f/attempts/2/SPARK_EXECUTOR/3/stderr", { app: "00f", attempt: 2, executor: "3" }],
  ["C:\\logs\\work\\app-20250601095500-0000\\3\\stderr", { app: APP, executor: "3" }],
  [
    "/var/log/pods/etl_a-1f-exec-3_6b1d0c7e-1111-2222-3333-444455556666/spark-kubernetes-executor/0.log",
    { app: undefined, executor: "3" },
  ],
  ["jr_0123456789abcdef0123_g-9a0b", { app: "jr_0123456789abcdef0123", role: "executor", executor: undefined }],
  ["j-2AXX/steps/s-1/stderr", { app: undefined, role: undefined }],
  ["dag_id=d/run_id=r/task_id=t/attempt=1.log", { app: undefined, role: undefined }],
])("the path %s", (path, ids) => {
  const place = placeOf(path);
  expect(Object.keys(ids).map((key) => place[key])).toEqual(Object.values(ids));
});

test.each([
  [
    [
      "stderr--2025-06-01--10-00-28--0395.gz",
      "stderr--2025-06-01--10-00-28--0395--2",
      "stderr--2025-06-01--10-00-28--0395--10",
      "stderr--2025-06-02",
      "stderr",
    ],
  ],
  [["log4j-2025-06-01-09.log.gz", "log4j-2025-06-01-10.log", "log4j-active.log"]],
  [["2025-06-01-10.stacktrace.log.gz", "stacktrace.log"]],
  [["app.log.10.gz", "app.log.2", "app.log.1", "app.log"]],
  [["archived/stderr_2.gz", "archived/stderr/stderr_10.gz", "stderr.gz"]],
])("%j is one stream, in that order", (names) => {
  const members = names.map(memberOf);
  expect(new Set(members.map(({ active }) => active)).size).toBe(1);
  expect(members.map(({ order }) => order)).toEqual(members.map(({ order }) => order).sort());
});

test("a live container's end line, and a file that ends mid-line, in yarn logs", async () => {
  const section = (name, text, end) =>
    `Container: container_17_0007_01_000003 on n\nLogAggregationType: LOCAL\n${"=".repeat(30)}\nLogType:${name}\nLogLength:9\nLogContents:\n${text}End of LogType:${name}${end}\n${"*".repeat(30)}\n`;
  const events = await eventsOf(
    section("stderr", "cut sho", ".This log file belongs to a running container and so may not be complete.") +
      section("stdout", "whole\n", ""),
  );
  expect(events.map(({ message }) => message).sort()).toEqual(["cut sho", "whole"]);
});

test("CloudWatch's exports, where one event holds many lines", async () => {
  const message = "25/06/01 10:00:01 ERROR A: failed\njava.io.IOException: x\n\tat a.B.c(B.scala:9)";
  for (const text of [
    `2025-06-01T10:00:01.250Z ${message}\n`,
    `${JSON.stringify({ message, timestamp: 1, ingestionTime: 2 })}\n`,
  ]) {
    expect(await eventsOf(text)).toMatchObject([{ "log.level": "ERROR", "error.type": "java.io.IOException" }]);
  }
});

test("a stdout line between the pieces of a stderr line joins nothing", async () => {
  const at = "2025-06-01T10:00:01.123456789Z";
  const events = await eventsOf(
    `${at} stderr P 25/06/01 10:00:01 INFO Exec\n${at} stdout F printed\n${at} stderr F utor: Running on\n`,
  );
  expect(events.map((event) => `${event["log.logger"]}:${event.message}`).sort()).toEqual([
    "Executor:Running on",
    "undefined:printed",
  ]);
});
