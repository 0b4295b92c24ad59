import { describe, expect, test } from "vitest";
import { header, idle, line, pythonThread, running, waitingIn } from "./support/logs.ts";
import { eventsOf } from "./support/pipeline.ts";

const only = async (text, settings?) => {
  const events = await eventsOf(text, settings);
  expect(events.map(({ message }) => message.split("\n")[0])).toHaveLength(1);
  return events[0];
};
const site = (event) => `${event["stack.site.function"]} ${event["stack.site.file"]}:${event["stack.site.line"]}`;
const ERROR = line(1, "Executor", "It failed", "ERROR");
const RUNNER =
  "\tat org.apache.spark.api.python.BasePythonRunner$ReaderIterator.handlePythonException(PythonRunner.scala:572)\n";
const TRACEBACK =
  'Traceback (most recent call last):\n  File "/app/job.py", line 12, in score\n    return 1 / n\n           ~~^~~\nZeroDivisionError: division by zero\n';

describe("JVM exceptions", () => {
  const text = `${ERROR}org.apache.spark.SparkException: Task failed while writing rows.
free text, at the margin

\tat org.apache.spark.sql.Writer.write(Writer.scala:9)
\tat com.acme.Job$.$anonfun$main$3(Job.scala:20)
\tat org.apache.spark.scheduler.Task.run(Task.scala:141)
\tSuppressed: java.lang.IllegalStateException: closing
\t\tat com.acme.Job$.close(Job.scala:99)
\t\t... 2 more
Caused by: java.lang.RuntimeException: no rate
for CHF
\tat com.google.common.base.Preconditions.check(Preconditions.java:1)
\tat com.acme.Rates.find(Rates.scala:41)
\t... 2 more
Caused by: java.io.IOException: refused
\tat java.base/java.net.Socket.connect(Socket.java:1)
\t... 3 more
`;

  test("causes, suppressed ones and free text make one event, named after the first error that is no wrapper", async () => {
    const event = await only(text);
    expect(event).toMatchObject({
      "error.type": "java.lang.RuntimeException",
      "error.message": "no rate\nfor CHF",
      "error.root.type": "java.io.IOException",
      "error.root.message": "refused",
      "error.chain": ["org.apache.spark.SparkException", "java.lang.RuntimeException", "java.io.IOException"],
    });
    expect(site(event)).toBe("com.acme.Rates.find Rates.scala:41");
  });

  test("a print after the frames is not part of it", async () => {
    expect((await eventsOf(`${text}rows written: 7\n`)).at(-1).message).toBe("rows written: 7");
  });

  test("an uncaught one is not part of the record before it", async () => {
    expect(
      await eventsOf(`${ERROR}Exception in thread "main" java.lang.Error: x\n\tat a.B.c(B.java:1)\n`),
    ).toHaveLength(2);
  });

  test("an uncaught one needs no log line", async () => {
    expect(
      await only(
        'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space\n\tat com.acme.Job.main(Job.java:3)\n',
      ),
    ).toMatchObject({ "error.type": "java.lang.OutOfMemoryError", "spark.condition": "out-of-memory" });
  });
});

describe("Python errors", () => {
  const expected = {
    "error.type": "ZeroDivisionError",
    "error.message": "division by zero",
    "stack.site.function": "score",
    "stack.site.line": 12,
  };
  const notebook = (frames) =>
    `${"-".repeat(75)}\nZeroDivisionError${" ".repeat(25)}Traceback (most recent call last)\n${frames}\nZeroDivisionError: division by zero\n`;

  test.each(
    Object.entries({
      alone: TRACEBACK,
      "under Python's logging": `2025-06-01 10:00:01,250 ERROR orders: it failed\n${TRACEBACK}`,
      "under its default layout": `ERROR:root:it failed\n${TRACEBACK}`,
      "in a PythonException": `${ERROR}org.apache.spark.api.python.PythonException: ${TRACEBACK}\n${RUNNER}`,
      "in Spark 4.2's wrapper": `${ERROR}org.apache.spark.api.python.PythonException: [PYTHON_EXCEPTION] An exception was thrown from the Python worker: ${TRACEBACK} SQLSTATE: 38000\n${RUNNER}`,
      "on Windows": TRACEBACK.replace("/app/", "C:\\work\\"),
      "from a zip": TRACEBACK.replace("/app/", "/tmp/spark-1/userFiles-2/deps.zip/"),
      "with no source": TRACEBACK.replace(/    return.*\n.*\n/, ""),
      "with Python 3.13's several lines of source": TRACEBACK.replace(
        "    return 1 / n\n",
        "    return (\n        ...<2 lines>...\n    )\n",
      ),
      "in IPython 8": notebook("File /app/job.py:12, in score(n)\n     11 def score(n):\n---> 12     return 1 / n\n"),
      "in IPython 7": notebook("/app/job.py in score(n)\n     11 def score(n):\n---> 12     return 1 / n\n"),
      "from PySparkLogger": `${JSON.stringify({ ts: "2025-06-01 10:00:01.250", level: "ERROR", logger: "a", msg: "m", exception: { class: "ZeroDivisionError", msg: "division by zero", stacktrace: [{ class: null, method: "score", file: "/app/job.py", line: "12" }] } })}\n`,
      "from RedirectConsolePlugin": TRACEBACK.replaceAll(/^(?=.)/gm, "25/06/01 10:00:01 ERROR stderr: "),
    }),
  )("one error %s", async (_, text) => {
    expect(await only(text)).toMatchObject({
      ...expected,
      "stack.fingerprint": (await only(TRACEBACK))["stack.fingerprint"],
    });
  });

  test("a notebook's cell numbers don't change the fingerprint", async () => {
    const prints = await Promise.all(
      [
        "Cell In[3], line 2, in score(n)\n----> 2 1 / n\n",
        "File <command-4711>:2, in score(n)\n----> 2 1 / n\n",
        "<ipython-input-9-ab12> in score(n)\n----> 2 1 / n\n",
      ].map(async (frames) => (await only(notebook(frames)))["stack.fingerprint"]),
    );
    expect(new Set(prints).size).toBe(1);
  });

  test("a hidden traceback still has its type", async () => {
    const event = await only(`${ERROR}org.apache.spark.api.python.PythonException: ValueError: bad price\n\n${RUNNER}`);
    expect(event).toMatchObject({
      "error.type": "ValueError",
      "error.message": "bad price",
      "stack.runtime": "python",
    });
    expect(event["stack.site.function"]).toBeUndefined();
  });

  test("a chain keeps its root cause", async () => {
    const event = await only(
      `${TRACEBACK}\nDuring handling of the above exception, another exception occurred:\n\n${TRACEBACK.replace("ZeroDivisionError: division by zero", "KeyboardInterrupt")}`,
    );
    expect(event).toMatchObject({
      "error.type": "KeyboardInterrupt",
      "error.chain": ["KeyboardInterrupt", "ZeroDivisionError"],
      "error.root.message": "division by zero",
    });
  });

  test("two tracebacks in a row, or one after an INFO line, are events of their own", async () => {
    expect((await eventsOf(line(1, "A", "fine") + TRACEBACK + TRACEBACK)).map((event) => event["error.type"])).toEqual([
      undefined,
      "ZeroDivisionError",
      "ZeroDivisionError",
    ]);
  });

  test("one that a log record cuts into is torn, and has no fingerprint", async () => {
    const [first, second] = [TRACEBACK.split("\n").slice(0, 3).join("\n"), TRACEBACK.split("\n").slice(1).join("\n")];
    const events = await eventsOf(`${first}\n${line(1, "A", "fine")}${second}`);
    expect(events.map((event) => [event["stack.torn"], event["stack.fingerprint"]])).toEqual([
      [true, undefined],
      [undefined, undefined],
      [true, undefined],
    ]);
  });

  test("its task is inferred only when one was running", async () => {
    const [one, two] = [
      await eventsOf(running(0, 1) + TRACEBACK),
      await eventsOf(running(0, 1) + running(0, 2) + TRACEBACK),
    ].map((events) => events.at(-1));
    expect(one).toMatchObject({ "spark.task.id": 1, "spark.task.basis": "inferred" });
    expect([two["spark.task.id"], two["spark.task.candidates"]]).toEqual([undefined, [1, 2]]);
  });
});

describe("fingerprints", () => {
  const jvm = async (...frames) =>
    (
      await only(
        `java.lang.IllegalStateException: ${Math.random()}\n${frames.map((frame) => `\tat ${frame}\n`).join("")}`,
      )
    )["stack.fingerprint"];
  const python = async (...frames) =>
    (
      await only(
        `Traceback (most recent call last):\n${frames.map(([file, name]) => `  File "${file}", line ${1 + Math.floor(Math.random() * 99)}, in ${name}\n`).join("")}ValueError: x\n`,
      )
    )["stack.fingerprint"];

  test.each([
    ["com.acme.Job$.$anonfun$main$3(Job.scala:1)", "com.acme.Job$.$anonfun$main$17$adapted(Job.scala:2)"],
    ["com.acme.Job$.$anonfun$main$3(Job.scala:1)", "com.acme.Job$$anonfun$main$1.apply(Job.scala:2)"],
    ["com.acme.Job.lambda$run$0(Job.java:1)", "app//com.acme.Job.lambda$run$4(Job.java:2)"],
    ["$line14.$read$$iw$$iw.f(<console>:1)", "$line3.$read$$iw$$iw$$iw.f(<console>:2)"],
    [
      "org.apache.spark.GeneratedClass$GeneratedIteratorForCodegenStage1.agg_doConsume_0$(Unknown Source)",
      "org.apache.spark.GeneratedClass$GeneratedIteratorForCodegenStage12.agg_doConsume_3$(Unknown Source)",
    ],
    [
      "sun.reflect.GeneratedMethodAccessor12.invoke(Unknown Source)",
      "jdk.internal.reflect.GeneratedMethodAccessor7.invoke(Unknown Source)",
    ],
    ["com.sun.proxy.$Proxy12.get(Unknown Source)", "jdk.proxy2/jdk.proxy2.$Proxy40.get(Unknown Source)"],
    [
      "com.acme.Job$$Lambda$677/0x0000000100725040.apply(Unknown Source)",
      "com.acme.Job$$Lambda/0x00007f275c561630.apply(Unknown Source)",
    ],
  ])("%s is as %s", async (a, b) => {
    const outer = "org.apache.spark.scheduler.Task.run(Task.scala:141)";
    expect(await jvm(a, outer)).toBe(await jvm(b, outer));
  });

  test("folders, recursion, lambdas and PySpark's frames don't count, but functions do", async () => {
    const plain = await python(["/app/job.py", "walk"]);
    expect(
      await python(
        ["/x/pyspark.zip/pyspark/worker.py", "main"],
        ["/srv/v2/job.py", "<lambda>"],
        ...Array(9).fill(["/srv/v2/job.py", "walk"]),
      ),
    ).toBe(plain);
    expect(await python(["/app/job.py", "run"])).not.toBe(plain);
    expect(await jvm("com.acme.A.one(A.java:1)")).not.toBe(await jvm("com.acme.A.two(A.java:1)"));
  });
});

describe("the user's code", () => {
  const installed = (path, name) => [`/venv/lib/python3.11/site-packages/${path}.py`, 7, name];
  const stack = pythonThread(
    installed("requests/api", "get"),
    installed("obscure_sdk/client", "call"),
    installed("mailkit/sites", "call_llm"),
    installed("pandas/core/series", "map"),
  );

  test("is the first unknown package on the way in", async () => {
    expect(await only(stack)).toMatchObject({ "stack.site.function": "call_llm", "stack.through": "obscure_sdk.call" });
  });

  test("--user-code and --library overrule that", async () => {
    expect((await only(stack, { userCode: ["obscure_sdk"] }))["stack.site.function"]).toBe("call");
    expect((await only(stack, { libraries: ["mailkit", "obscure_sdk"] }))["stack.site.function"]).toBeUndefined();
  });
});

describe("waits", () => {
  const at = (spec) => {
    const [module, name] = spec.split(":");
    return [`/usr/lib/python3.11/${module.replace("+", "site-packages/")}.py`, 1, name];
  };

  test.each([
    ["socket", "ssl:read ssl:recv_into socket:readinto +botocore/httpsession:send"],
    ["socket", "ssl:do_handshake"],
    ["socket", "socket:getaddrinfo +urllib3/util/connection:create_connection"],
    ["socket", "+urllib3/util/connection:create_connection"],
    ["socket", "socket:create_connection http/client:connect"],
    ["socket", "+httpcore/_backends/sync:read +httpx/_api:get"],
    ["socket", "selectors:select asyncio/base_events:_run_once"],
    ["subprocess", "selectors:select subprocess:_communicate subprocess:run"],
    ["subprocess", "subprocess:_try_wait"],
    ["lock", "threading:wait queue:get"],
    ["lock", "threading:_wait_for_tstate_lock threading:join"],
    ["sleep", "+tenacity/nap:sleep"],
    ["none", "json/decoder:raw_decode"],
    ["none", "+numpy/linalg/linalg:svd"],
  ])("%s: %s", async (wait, frames) => {
    expect((await only(pythonThread(...frames.split(" ").map(at), ["/app/job.py", 1, "f"])))["stack.wait"]).toBe(wait);
  });

  const jvm = (name, state, ...frames) =>
    `"${name}" #35 daemon prio=5 os_prio=0 tid=0x1 nid=0x2 runnable\n   java.lang.Thread.State: ${state}\n${frames.map((frame) => `\tat ${frame}(X.java:1)\n`).join("")}`;
  const TASK = "Executor task launch worker for task 2.0 in stage 5.0 (TID 41)";
  const RUN = "org.apache.spark.executor.Executor$TaskRunner.run";

  test.each([
    [
      "socket",
      41,
      jvm(
        TASK,
        "RUNNABLE",
        "sun.nio.ch.Net.poll",
        "sun.nio.ch.NioSocketImpl.park",
        "org.postgresql.core.PGStream.receiveChar",
        "org.apache.spark.sql.execution.datasources.jdbc.JDBCRDD.compute",
        RUN,
      ),
    ],
    ["socket", 41, jvm(TASK, "RUNNABLE", "java.net.Inet6AddressImpl.lookupAllHostAddr", "com.acme.Job.f", RUN)],
    ["lock", 41, jvm(TASK, "BLOCKED (on object monitor)", "com.acme.Job.f", RUN)],
    ["sleep", 41, jvm(TASK, "TIMED_WAITING", "java.lang.Thread.sleep0", "com.acme.Job.f", RUN)],
    [
      "subprocess",
      41,
      jvm(TASK, "WAITING", "java.lang.Object.wait", "java.lang.ProcessImpl.waitFor", "com.acme.Job.f", RUN),
    ],
    ["none", 41, jvm(TASK, "RUNNABLE", "java.util.regex.Pattern.match", "com.acme.Job.f", RUN)],
    [
      "idle",
      undefined,
      jvm(TASK, "TIMED_WAITING", "jdk.internal.misc.Unsafe.park", "java.util.concurrent.ThreadPoolExecutor.getTask"),
    ],
    [
      "idle",
      undefined,
      jvm("rpc-client-3-1", "RUNNABLE", "sun.nio.ch.EPoll.wait", "io.netty.channel.nio.NioEventLoop.run"),
    ],
    [
      "idle",
      undefined,
      jvm(
        "main",
        "WAITING",
        "jdk.internal.misc.Unsafe.park",
        "org.apache.spark.scheduler.DAGScheduler.runJob",
        "com.acme.Job.main",
      ),
    ],
  ])("JVM %s, task %s", async (wait, tid, text) => {
    const event = await only(text);
    expect([event["stack.wait"], event["spark.task.id"]]).toEqual([wait, tid]);
  });
});

describe("other dumps", () => {
  test("a header dump from Windows", async () => {
    const events = await eventsOf(String.raw`=== Thread dump at 20250601_100501 (PID: 4711) ===

Thread 0x00001b2c (most recent call first):
  File "Python311\Lib\socket.py", line 705 in readinto
  File ".venv\Lib\site-packages\requests\api.py", line 73 in get
  File "billing\src\rates.py", line 41 in fetch_rate
`);
    expect(site(events[1])).toBe(String.raw`fetch_rate billing\src\rates.py:41`);
    expect(events[1]).toMatchObject({
      "stack.wait": "socket",
      "process.pid": 4711,
      "stack.dump.id": events[0]["event.id"],
      "@timestamp": "2025-06-01T10:05:01.000Z",
      "stack.fingerprint": expect.any(String),
    });
  });

  test("a thread copied from the Spark UI", async () => {
    const frames = `java.base@17.0.9/sun.nio.ch.SocketDispatcher.read0(Native Method) 
java.base@17.0.9/java.io.BufferedInputStream.read(BufferedInputStream.java:263) => holding Monitor(java.io.BufferedInputStream@90210) 
app//org.apache.spark.sql.execution.python.BasePythonUDFRunner$$anon$1.read(PythonUDFRunner.scala:83) 
`;
    expect(await only(frames)).toMatchObject({ "stack.kind": "dump", "stack.wait": "python-worker" });
    expect(
      await only(`61\tExecutor task launch worker for task 2.0 in stage 5.0 (TID 41)\tRUNNABLE\t\n${frames}`),
    ).toMatchObject({ "stack.wait": "python-worker", "spark.task.id": 41 });
  });

  test("py-spy and pystack", async () => {
    const spy = await eventsOf(
      'Process 4711: python -m pyspark.daemon\nPython v3.11.4 (/usr/bin/python3)\n\nThread 4711 (idle): "MainThread"\n    readinto (socket.py:705)\n    get (requests/api.py:73)\n    fetch_rate (rates.py:41)\n    main (pyspark/worker.py:9)\n',
    );
    const stack = await eventsOf(
      'Dumping threads for process 4711\nTraceback for thread 4711 (python3) [] (most recent call last):\n    (Python) File "/app/rates.py", line 41, in fetch_rate\n        requests.get(url)\n    (Python) File "/usr/lib/python3.11/socket.py", line 705, in readinto\n',
    );
    for (const events of [spy, stack])
      expect(events).toMatchObject([
        { "stack.kind": "dump-header" },
        { "stack.wait": "socket", "stack.site.function": "fetch_rate", "stack.site.line": 41, "process.pid": 4711 },
      ]);
  });

  test("Python 3.14 names its threads", async () => {
    expect(await only(waitingIn("f").replace(" (most", " [worker 1] (most"))).toMatchObject({
      "process.thread.name": "worker 1",
      "stack.wait": "socket",
    });
  });

  test("Databricks' and Spark 4's, with no banner", async () => {
    const thread = (title) =>
      `${title}\n    - waiting on <0x1> (a java.lang.Object)\n    at java.lang.Object.wait(Native Method)\n    at com.acme.Job.f(Job.java:3)\n\n    Locked synchronizers: count = 1\n      - java.util.concurrent.ThreadPoolExecutor$Worker@1\n\n`;
    const events = await eventsOf(
      thread('"pool-3" id=61 state=WAITING') + thread('"pool-4" daemon prio=5 Id=62 WAITING'),
    );
    expect(events.map((event) => [event["process.thread.name"], event["stack.wait"], event["stack.dump.id"]])).toEqual(
      ["pool-3", "pool-4"].map((name) => [name, "lock", events[0]["event.id"]]),
    );
  });

  test.each([
    "java.lang.Thread.sleep(Native Method)\ncom.acme.Job.f(Job.java:3)\n",
    '"Executor task launch worker" daemon Id=61 TIMED_WAITING\n\tat java.lang.Thread.sleep(Native Method)\n\tat com.acme.Job.f(Job.java:3)\n',
  ])("the task reaper's", async (thread) => {
    expect(await only(line(1, "Executor", "Thread dump from task 41:", "WARN") + thread)).toMatchObject({
      "stack.kind": "dump",
      "spark.task.id": 41,
      "stack.wait": "sleep",
      "stack.site.function": "com.acme.Job.f",
    });
  });

  test("a deadlock report", async () => {
    const text =
      'Found one Java-level deadlock:\n=============================\n"a":\n  waiting to lock monitor 0x1,\n  which is held by "b"\n\nJava stack information for the threads listed above:\n===\n"a":\n\tat com.acme.Job.f(Job.java:3)\n\t- waiting to lock <0x1>\n\nFound 1 deadlock.\n';
    expect(await eventsOf(`${text}Heap\n`)).toMatchObject([
      { "spark.condition": "deadlock", "stack.wait": "lock", "stack.site.function": "com.acme.Job.f" },
      { message: "Heap" },
    ]);
  });
});

describe("dumps that share a pipe", () => {
  test("headers of the same second give no PID to any dump", async () => {
    const events = await eventsOf(header(5, 1) + waitingIn("f") + header(5, 2) + idle());
    expect(events.filter((event) => event["stack.kind"] === "dump").map((event) => event["process.pid"])).toEqual([
      undefined,
      undefined,
    ]);
  });

  test("dumps that come before their headers are not given the previous header's PID", async () => {
    const events = await eventsOf(
      line(0, "A", "x") + [1, 2, 3, 4].map((pid) => waitingIn(`f${pid}`) + header(5 * pid, pid)).join(""),
    );
    expect(events.filter((event) => event["stack.kind"] === "dump" && event["process.pid"])).toEqual([]);
  });

  test("a log record in the middle of a frame is still a record, and the thread is torn", async () => {
    const text = waitingIn("f");
    const events = await eventsOf(text.slice(0, 100) + running(1, 7) + text.slice(100));
    expect(events.map((event) => event["stack.torn"] ?? event.message)).toEqual([
      true,
      "Running task 7.0 in stage 0.0 (TID 7)",
      true,
    ]);
  });
});

test.each([
  ["idle-timeout", "Idle timeout reached for Python worker (timeout: 30 seconds). No data received"],
  ["idle-timeout", "Terminating Python worker process due to idle timeout"],
  ["lost-executor", "Lost executor 3 on h: Remote RPC client disassociated."],
  ["lost-executor", "Lost task 2.0 in stage 5.0 (TID 41) (h executor 3): ExecutorLostFailure (executor 3 exited)"],
  [
    "out-of-memory",
    "Lost executor 3 on h: Container killed by YARN for exceeding physical memory limits. 5 GB of 5 GB",
  ],
  [
    "out-of-memory",
    "Lost executor 3 on h: \nThe executor with id 3 exited with exit code 137.\n\t termination reason: OOMKilled",
  ],
  [undefined, 'throw new SparkOutOfMemoryError("No enough memory");'],
  ["worker-crash", "Python worker exited unexpectedly (crashed)"],
  [undefined, "Launching with -XX:OnOutOfMemoryError='kill %p'"],
])("the condition %s: %s", async (condition, message) => {
  expect((await only(line(1, "X", message, "WARN")))["spark.condition"]).toBe(condition);
});

test("an Arrow fallback", async () => {
  const text =
    "/x/pyspark/sql/pandas/conversion.py:111: UserWarning: toPandas attempted Arrow optimization because 'spark.sql.execution.arrow.pyspark.enabled' is set to true; however, failed by the reason below:\n  Unsupported type\n";
  expect((await only(text))["spark.condition"]).toBe("arrow-fallback");
});
