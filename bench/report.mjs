// Measures the report of a large run: its size, the time to write it, and the time to open it.
// Usage: node bench/report.mjs [tasks]
/* global document, requestAnimationFrame */
import { mkdirSync, writeFileSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { launch, openReport } from "../test/support/browser.mjs";
import { rows, scratch, sparktail } from "../test/support/cli.mjs";

const APP = "app-20250601100000-0001";
const START = Date.UTC(2025, 5, 1, 10);
const [EXECUTORS, CORES, STAGE_TASKS, FAILS_EVERY] = [50, 4, 2000, 100];
const OPENINGS = 5;

const WORKER = `  File "/opt/spark/python/lib/pyspark.zip/pyspark/worker.py", line 1247 in main
  File "<frozen runpy>", line 198 in _run_module_as_main`;
const dump = (step, line) => `Thread 0x00007f3c5ac67740 (most recent call first):
  File "/jobs/steps.py", line ${line} in step_${step}
  File "/jobs/main.py", line 24 in process
${WORKER}
`;
const traceback = (tid) => `org.apache.spark.api.python.PythonException: Traceback (most recent call last):
  File "/jobs/steps.py", line ${10 + (tid % 7)}, in parse_${tid % 7}
ValueError: bad row ${tid}

${"\tat org.apache.spark.rdd.RDD.iterator(RDD.scala:331)\n".repeat(30)}`;

/** Writes a synthetic run's logs. One task in 100 fails, one in 10 is dumped, and the last never ends. */
export function writeLargeRun(folder, tasks) {
  let seed = 1;
  const random = () => (seed = (seed * 48271) % 2147483647) / 2147483647;
  const driver = [];
  const executors = Array.from({ length: EXECUTORS }, () => []);
  const log = (stream, time, text) =>
    stream.push([time, `${new Date(time).toISOString().slice(0, 23).replace("T", " ")} ${text}`]);
  log(driver, START, "INFO SparkContext: Running Spark version 3.5.5");
  log(driver, START, "INFO SparkContext: Submitted application: large");
  log(driver, START, `INFO StandaloneSchedulerBackend: Connected to Spark cluster with app ID ${APP}`);

  const free = Array(EXECUTORS * CORES).fill(START);
  for (let tid = 0; tid < tasks; tid++) {
    const index = tid % STAGE_TASKS;
    if (index === 0) free.fill(Math.max(...free) + 500);
    const slot = free.indexOf(Math.min(...free));
    const [id, start, took] = [slot % EXECUTORS, free[slot], 500 + Math.floor(random() * random() * 8000)];
    const [own, end] = [executors[id], (free[slot] = start + took)];
    const task = `task ${index}.0 in stage ${Math.floor(tid / STAGE_TASKS)}.0 (TID ${tid})`;
    const host = `10.0.0.${id}`;
    log(
      driver,
      start,
      `INFO TaskSetManager: Starting ${task} (${host}, executor ${id}, partition ${index}, PROCESS_LOCAL, 9128 bytes)`,
    );
    log(own, start, `INFO Executor: Running ${task}`);
    if (tid % 10 === 0)
      own.push([start + 200, dump(Math.floor(random() * random() * 40), 1 + Math.floor(random() * 5))]);
    if (tid === tasks - 1) {
      for (let beat = 1; beat <= 12; beat++) log(own, start + beat * 10_000, "INFO BlockManager: Removing RDD 1");
    } else if (tid % FAILS_EVERY === 1) {
      log(own, end, `ERROR Executor: Exception in ${task}\n${traceback(tid)}`);
      log(driver, end, `WARN TaskSetManager: Lost ${task} (${host} executor ${id}): ${traceback(tid)}`);
    } else {
      log(own, end, `INFO Executor: Finished ${task}. ${2000 + (took % 999)} bytes result sent to driver`);
      log(
        driver,
        end,
        `INFO TaskSetManager: Finished ${task} in ${took} ms on ${host} (executor ${id}) (${index + 1}/${STAGE_TASKS})`,
      );
    }
  }

  const write = (path, stream) =>
    writeFileSync(
      path,
      stream
        .sort((a, b) => a[0] - b[0])
        .map(([, text]) => `${text}\n`)
        .join(""),
    );
  write(join(folder, "driver.log"), driver);
  executors.forEach((stream, id) => {
    const home = join(folder, "work", APP, String(id));
    mkdirSync(home, { recursive: true });
    write(join(home, "stderr"), stream);
  });
}

/** From the start of navigation to the frame after the timeline was painted. */
async function openingMs(browser, path) {
  const { page, problems } = await openReport(browser, path);
  await page.waitForFunction(() => document.querySelector("canvas")?.hasAttribute("width"));
  const ms = await page.evaluate(() => new Promise((done) => requestAnimationFrame(() => done(performance.now()))));
  await page.close();
  if (problems.length > 0) throw new Error(problems.join("\n"));
  return Math.round(ms);
}

async function measure(tasks) {
  const [logs, store] = [scratch(), join(scratch(), "store.db")];
  writeLargeRun(logs, tasks);
  await sparktail("ingest", logs, "--store", store);
  const began = performance.now();
  const [{ path, bytes }] = await rows("report", "--store", store, "--out", `${store}.html`);
  const writeMs = Math.round(performance.now() - began);

  const browser = await launch();
  const openMs = [];
  try {
    while (openMs.length < OPENINGS) openMs.push(await openingMs(browser, path));
  } finally {
    await browser.close();
  }
  const machine = `${cpus().length} × ${cpus()[0].model}, Node ${process.version}, Chromium ${browser.version()}`;
  console.log({
    tasks,
    bytes,
    writeMs,
    openMs,
    medianOpenMs: openMs.toSorted((a, b) => a - b)[OPENINGS >> 1],
    machine,
  });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) await measure(Number(process.argv[2] ?? 100_000));
