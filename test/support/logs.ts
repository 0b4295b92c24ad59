// Builds small Spark logs around one situation.
export const START = Date.UTC(2025, 5, 1, 10);
export const APP = "app-20250601095500-0000";

export const stamp = (second, start = START) =>
  new Date(start + second * 1000).toISOString().replace(/^..(..)-(..)-(..)T(.{8}).*/, "$1/$2/$3 $4");
export const line = (second, logger, message, level = "INFO", start = START) =>
  `${stamp(second, start)} ${level} ${logger}: ${message}\n`;
export const task = (tid, attempt = 0, stage = 0) => `task ${tid}.${attempt} in stage ${stage}.0 (TID ${tid})`;

export const running = (second, tid) => line(second, "Executor", `Running ${task(tid)}`);
export const finished = (second, tid) =>
  line(second, "Executor", `Finished ${task(tid)}. 2312 bytes result sent to driver`);

const LIB = "/usr/lib/python3.11";
const frame = ([file, number, name]) => `  File "${file}", line ${number} in ${name}\n`;
const SPARK = `${LIB}/site-packages/pyspark`;
const WORKER = [
  [`${SPARK}/worker.py`, 1247, "main"],
  [`${SPARK}/daemon.py`, 74, "worker"],
  ["<frozen runpy>", 198, "_run_module_as_main"],
];

export const SOCKET = [
  [`${LIB}/socket.py`, 718, "readinto"],
  [`${LIB}/site-packages/requests/api.py`, 87, "get"],
];
export const pythonThread = (...frames) =>
  `Thread 0x00007f3c5ac67740 (most recent call first):\n${[...frames, ...WORKER].map(frame).join("")}`;
export const waitingIn = (name, number = 18) => pythonThread(...SOCKET, ["/app/job.py", number, name]);
export const computing = (number) => pythonThread(["/app/job.py", 50 + (number % 7), "crunch"]);
export const idle = () => pythonThread([`${SPARK}/serializers.py`, 594, "read_int"]);

export const header = (second, pid) =>
  `\n=== Thread dump at 20${stamp(second).replaceAll(/[/:]/g, "").replace(" ", "_")} (PID: ${pid}) ===\n\n`;

/** Tasks `from` up to `to`, which each take two seconds. */
export function quickTasks(from, to, second = 0) {
  const tids = Array.from({ length: to - from }, (_, index) => from + index);
  return tids.map((tid) => running(second, tid)).join("") + tids.map((tid) => finished(second + 2, tid)).join("");
}

/** A header and a dump from each worker, every five seconds. A worker is a function from the second to its stack. */
export function rounds(from, to, ...workers) {
  let text = "";
  for (let second = from; second <= to; second += 5)
    text += workers.map((worker, index) => header(second, 100 + index) + worker(second)).join("");
  return text;
}

export const pythonFailure = (
  second,
  tid,
  { error = "ValueError: bad price", site = "parse_price", start = START } = {},
) =>
  line(second, "Executor", `Exception in ${task(tid)}`, "ERROR", start) +
  `org.apache.spark.api.python.PythonException: Traceback (most recent call last):\n  File "/app/job.py", line 26, in ${site}\n    return int(text)\n${error}\n\n` +
  "\tat org.apache.spark.api.python.BasePythonRunner$ReaderIterator.handlePythonException(PythonRunner.scala:572)\n\tat java.base/java.lang.Thread.run(Thread.java:829)\n";

export const driverStart = (app = APP, name = "nightly", start = START, version = "3.5.5") =>
  line(0, "SparkContext", `Running Spark version ${version}`, "INFO", start) +
  line(0, "SparkContext", `Submitted application: ${name}`, "INFO", start) +
  line(0, "StandaloneSchedulerBackend", `Connected to Spark cluster with app ID ${app}`, "INFO", start);
