import { cpSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { Browser, BrowserContextOptions, Locator, Page } from "playwright-core";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { writeLargeRun } from "../bench/report.mjs";
import { SqliteStore } from "../store/sqlite.ts";
import { launch, openReport } from "./support/browser.mjs";
import { logsOf, rows, RUNS, scratch, sparktail } from "./support/cli.mjs";
import { lacks } from "./support/services/availability.mjs";

const HANG = "app-20270102144607-0000";
const THREE_HANGS = "app-20270102144929-0000";
const FAILING = "app-20270102145720-0000";
const HEALTHY = "app-20270102145507-0000";

async function storeOf(...ingestArgs: string[]): Promise<string> {
  const store = join(scratch(), "store.db");
  await sparktail("ingest", ...ingestArgs, "--store", store);
  return store;
}

async function reportOf(store: string, ...args: string[]): Promise<string> {
  const out = join(scratch(), "report.html");
  await sparktail("report", "--store", store, "--out", out, ...args);
  return out;
}

function logFile(lines: string[], folder = scratch(), name = "driver.log"): string {
  writeFileSync(join(folder, name), `${lines.join("\n")}\n`);
  return join(folder, name);
}

const opening = (name: string, app = "app-20250601100000-0001", time = "25/06/01 10:00:00"): string[] => [
  `${time} INFO SparkContext: Running Spark version 3.5.5`,
  `${time} INFO SparkContext: Submitted application: ${name}`,
  `${time} INFO StandaloneSchedulerBackend: Connected to Spark cluster with app ID ${app}`,
  `${time} INFO TaskSetManager: Starting task 0.0 in stage 0.0 (TID 0) (10.0.0.1, executor 1, partition 0, PROCESS_LOCAL, 9 bytes)`,
];
const LOST = "25/06/01 10:00:05 WARN TaskSetManager: Lost task 0.0 in stage 0.0 (TID 0) (10.0.0.1 executor 1):";

const section = (page: Page, name: string): Locator => page.getByRole("region", { name, exact: true });
const shows = (where: Locator, text: string | RegExp): Promise<void> =>
  expect.poll(() => where.innerText(), { timeout: 15_000 }).toMatch(text);
const hasCount = (what: Locator, count: number): Promise<void> =>
  expect.poll(() => what.count(), { timeout: 15_000 }).toBe(count);

/** Finds a kind of bar by its colour, as a reader does, and clicks it. */
async function clickBar(page: Page, look: string): Promise<void> {
  const canvas = page.locator("canvas[width]");
  const position = await canvas.evaluate((element: HTMLCanvasElement, look) => {
    const color = parseInt(getComputedStyle(element).getPropertyValue(`--task-${look}`).slice(1), 16);
    // From a copy, as Chromium warns of repeated reads of one canvas.
    const copy = new OffscreenCanvas(element.width, element.height).getContext("2d")!;
    copy.drawImage(element, 0, 0);
    const { data, width } = copy.getImageData(0, 0, element.width, element.height);
    for (let at = 0; at < data.length; at += 4) {
      if (data[at + 3] === 255 && ((data[at]! << 16) | (data[at + 1]! << 8) | data[at + 2]!) === color)
        return { x: ((at / 4) % width) + 1, y: Math.floor(at / 4 / width) + 1 };
    }
    throw new Error(`no ${look} bar is painted`);
  }, look);
  await canvas.click({ position });
}

describe.skipIf(lacks("Chromium", ["chromium"]))("the report in Chromium", () => {
  let browser: Browser;
  let corpus: string;
  beforeAll(async () => {
    [browser, corpus] = await Promise.all([launch(), storeOf(...RUNS.map(logsOf))]);
  }, 120_000);
  afterAll(() => browser?.close());

  /** The test fails if the page logs an error or makes a request. */
  async function open(path: string, options?: BrowserContextOptions & { hash?: string }): Promise<Page> {
    const { page, problems } = await openReport(browser, path, options);
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    return page;
  }

  const openRun = async (app: string, options?: BrowserContextOptions & { hash?: string }): Promise<Page> =>
    open(await reportOf(corpus, "--app", app), options);

  describe("a hang", () => {
    test("starts with what hung, where, for how long, and the fix", async () => {
      const verdict = section(await openRun(HANG), "Verdict");
      await shows(verdict, /Stuck\s+A task hung for 1m 1\ds/);
      await shows(verdict, "Waiting on a socket in call_llm (sites.py:18), through requests.get");
      await shows(verdict, "Pass a timeout: requests.get(");
    });

    test("has the JVM's thread beside Python's, with library frames folded", async () => {
      const page = await openRun(HANG);
      const [jvm, python] = ["JVM", "Python"].map((name) => page.getByRole("group", { name, exact: true }));
      await shows(jvm!, "Waiting for its Python worker");
      expect((await jvm!.boundingBox())!.y).toBe((await python!.boundingBox())!.y);
      expect(await python!.locator(".frame .place").allInnerTexts()).toEqual([
        "sites.py:18",
        "extract_mail.py:24",
        "extract_mail.py:39",
      ]);
      await python!.getByText("12 frames in requests").click();
      await shows(python!, /readinto\s+socket.py:718/);
    });

    test("opens the hung task from its bar, and Back closes it", async () => {
      const page = await openRun(HANG);
      await clickBar(page, "stuck");
      const panel = page.getByRole("dialog", { name: "TID 13" });
      await shows(panel, "Running task 7.0 in stage 1.0 (TID 13)");
      await shows(panel, /in \d+ dumps, until [\d:]+\s+A Python thread waiting on a socket in call_llm/);
      await page.goBack();
      await hasCount(panel, 0);
    });

    test("can be explored by keyboard", async () => {
      const page = await openRun(HANG);
      const timeline = section(page, "Timeline");
      await timeline.getByRole("application").focus();
      await shows(timeline.getByRole("status"), "(TID 13)");
      await page.keyboard.press("ArrowUp");
      await shows(timeline.getByRole("status"), "finished");
      const [tid] = /TID \d+/.exec(await timeline.getByRole("status").innerText())!;
      await page.keyboard.press("Enter");
      await shows(page.getByRole("dialog", { name: tid }), "Finished task");
      await page.keyboard.press("Escape");
      await hasCount(page.locator("canvas:focus"), 1);

      const flame = section(page, "Where workers spend their time");
      await flame.getByRole("button", { name: "All busy threads" }).focus();
      for (const [key, lands] of [
        ["ArrowDown", "Python workers"],
        ["ArrowRight", "Executor JVMs"],
      ] as const) {
        await page.keyboard.press(key);
        await shows(page.locator(":focus"), lands);
      }
      await page.keyboard.press("Enter");
      await hasCount(flame.getByRole("button", { name: "call_llm" }), 0);
    });

    test("zooms to a stage, and stays there when a task's panel narrows the timeline", async () => {
      const page = await openRun(HANG);
      const ticks = page.locator(".ticks");
      await shows(ticks, "14:47:30");
      await page.getByRole("button", { name: "Zoom to Stage 0" }).click();
      await shows(ticks, "14:46:31");
      await clickBar(page, "finished");
      await shows(page.getByRole("dialog"), "in stage 0.0");
      await shows(ticks, /^14:46:2\d[^]*14:46:3[2-5]$/);
      await page.getByRole("button", { name: "Fit" }).click();
      await shows(ticks, "14:47:30");
    });

    test("draws all busy threads in the flame graph, and no idle one", async () => {
      const flame = section(await openRun(HANG), "Where workers spend their time");
      const stacks = await rows("stacks", "--kind", "dump", "--app", HANG, "--store", corpus);
      const total = stacks.reduce((sum: number, { count }: { count: number }) => sum + count, 0);
      await hasCount(flame.getByRole("button", { name: `All busy threads: ${total} dumped threads` }), 1);
      await hasCount(flame.getByRole("button", { name: "readinto" }), 0);
      await flame.getByRole("button", { name: "All frames" }).click();
      await shows(flame, "readinto (socket.py:718)");
      expect(await flame.innerText()).not.toContain("_dump_forever");
    });

    test("shows each of several, with the pool's thread beside the one that waits for it", async () => {
      const page = await openRun(THREE_HANGS);
      await shows(section(page, "Verdict"), /3 tasks hung[^]*fetch_attachment[^]*await_token[^]*_embed_one/);
      const threads = section(page, "Threads");
      await threads.getByRole("button", { name: "TID 11" }).click();
      await shows(threads, /No JVM dump[^]*socket in _embed_one[^]*lock in embed_batch/);
    });

    test("is judged anew under --stuck-after", async () => {
      const page = await open(await reportOf(corpus, "--app", HANG, "--stuck-after", "10m"));
      await shows(section(page, "Verdict"), /Cannot tell[^]*1 task still running, too soon to judge/);
    });

    test("follows what --library decided at ingest", async () => {
      const page = await open(await reportOf(await storeOf(logsOf("hang-http-3.5"), "--library", "sites")));
      await shows(section(page, "Threads").locator(".frame.site"), /process\s+extract_mail.py:24/);
    });

    test("still gives its verdict where scripts are off", async () => {
      const page = await openRun(HANG, { javaScriptEnabled: false });
      await shows(page.locator("body"), /A task hung for .*call_llm \(sites.py:18\)/);
    });
  });

  describe("a failing run", () => {
    test("names the line, and groups and filters its failures", async () => {
      const page = await openRun(FAILING);
      await shows(section(page, "Verdict"), /The run failed[^]*RuntimeError in lookup_customer \(load_orders.py:36\)/);
      await shows(section(page, "Verdict"), "Root cause: KeyError");
      const failures = section(page, "Failures");
      const stacks = await rows("stacks", "--kind", "exception", "--app", FAILING, "--store", corpus);
      await hasCount(failures.getByRole("listitem"), stacks.length);

      await failures.getByRole("searchbox").fill("no such thing");
      await shows(failures, "No failure matches.");
      await failures.getByRole("searchbox").fill("valueerror LITERAL");
      await hasCount(failures.getByRole("listitem"), 1);
      await failures.getByText("ValueError in parse_price").click();
      await shows(failures.locator(".frame.site"), /parse_price\s+load_orders.py:26/);
      await failures.getByRole("link", { name: "TID 3" }).click();
      await shows(page.getByRole("dialog"), /Failed[^]*invalid literal for int\(\)/);
    });

    test("marks failed tasks on the timeline", async () => {
      const page = await openRun(FAILING);
      await clickBar(page, "failed");
      await shows(page.getByRole("dialog"), /State\s+failed/);
    });

    test("lists tasks that failed with no stack", async () => {
      const log = logFile([...opening("lost"), `${LOST} ExecutorLostFailure (executor 1 exited) Reason: node gone`]);
      const page = await open(await reportOf(await storeOf(log)));
      await shows(section(page, "Verdict"), /1 failed task[^]*ExecutorLostFailure/);
      await section(page, "Failures").getByText("ExecutorLostFailure").click();
      await shows(section(page, "Failures"), "No stack was logged");
    });
  });

  test("a healthy run says so, and its tasks open", async () => {
    const page = await openRun(HEALTHY);
    await shows(section(page, "Verdict"), /This run is healthy\s+It ran 8 tasks/);
    await clickBar(page, "finished");
    await shows(page.getByRole("dialog"), "Finished task");
    await hasCount(section(page, "Failures"), 0);
    await hasCount(page.getByRole("note"), 0);
  });

  test.each([
    ["no tasks", (lines: string[]) => lines.slice(0, 40), "No log shows a task starting"],
    [
      "no end",
      (lines: string[]) => lines.slice(0, lines.findLastIndex((line) => line.includes("Finished task")) + 1),
      "No log shows the application ending",
    ],
  ])("logs with %s say what is missing", async (_, cut, missing) => {
    const lines = readFileSync(join(logsOf("slow-healthy-3.5"), "driver.log"), "utf8").split("\n");
    const verdict = section(await open(await reportOf(await storeOf(logFile(cut(lines))))), "Verdict");
    await shows(verdict, "Cannot tell whether this run is healthy");
    await shows(verdict, missing);
  });

  test("a run whose events have expired is not called healthy", async () => {
    const store = await storeOf(logsOf("slow-healthy-3.5"));
    const sqlite = new SqliteStore(store, false);
    await sqlite.dropEventsBefore("2100.01.01");
    await sqlite.close();
    await shows(
      section(await open(await reportOf(store)), "Verdict"),
      /Cannot tell[^]*no longer has this run's events/,
    );
  });

  test("with executors at WARN, a hang belongs to its process", async () => {
    const folder = scratch();
    cpSync(join(logsOf("hang-http-3.5"), "work"), folder, {
      recursive: true,
      filter: (path) => !path.endsWith("stdout"),
    });
    for (const executor of ["0", "1"]) {
      const path = join(folder, HANG, executor, "stderr");
      writeFileSync(path, readFileSync(path, "utf8").replaceAll(/^.* INFO .*\n/gm, ""));
    }
    const page = await open(await reportOf(await storeOf(folder)));
    await shows(section(page, "Verdict"), /A thread waited for[^]*call_llm[^]*No log shows a task starting/);
    await shows(section(page, "Threads").locator(".frame.site"), "call_llm");
  });

  describe("many runs", () => {
    test("the grid shows where each fingerprint began, and leads into that run", async () => {
      const page = await open(await reportOf(corpus));
      const grid = section(page, "Fingerprints by run");
      await grid.getByRole("searchbox").fill("parse_price");
      await hasCount(grid.locator("tbody tr"), 1);
      await hasCount(grid.locator("tbody").getByRole("link"), 2);
      await grid.getByRole("link", { name: `2 failures in ${FAILING}, where it began` }).click();
      await shows(section(page, "Failures").locator("details[open]"), "ValueError in parse_price");

      await page.getByRole("link", { name: "All runs" }).click();
      await page.getByRole("combobox", { name: "Job" }).selectOption("load-orders");
      await hasCount(section(page, "Runs").locator("tbody tr"), 2);
      await grid.getByRole("button", { name: "Threads" }).click();
      await shows(grid, "Nothing matches.");
    });

    test("every run opens", async () => {
      const page = await open(await reportOf(corpus));
      for (const run of await rows("runs", "--store", corpus)) {
        await section(page, "Runs").getByRole("link", { name: run["event.id"] }).click();
        await shows(section(page, "Timeline"), `${run["tasks.started"].toLocaleString("en")} tasks`);
        await page.goBack();
      }
    });

    test("a link can point at a task of a run", async () => {
      const page = await open(await reportOf(corpus), { hash: `#run=${HANG}&task=13` });
      await shows(page.getByRole("dialog"), "call_llm");
    });

    test("more than fit are summarised, and it says so", async () => {
      const folder = scratch();
      for (let run = 100; run < 205; run++) {
        const time = `25/06/01 ${String(run).replace(/\d$/, ":0$&")}:00`;
        logFile(opening("often", `app-20250601100000-0${run}`, time), folder, `driver-${run}.log`);
      }
      const page = await open(await reportOf(await storeOf(folder)));
      await shows(page.getByRole("note"), /latest 100 of 105 runs. 30 runs are here in detail/);
      await section(page, "Runs").getByRole("link").last().click();
      await shows(page.getByRole("note"), "sparktail report --app app-20250601100000-0105");
    });
  });

  test("markup in a log is shown as text", async () => {
    const markup = `</script></title></noscript><img src=x onerror=alert(1)><b id="injected">`;
    const log = logFile([
      ...opening(markup),
      `${LOST} org.apache.spark.api.python.PythonException: Traceback (most recent call last):`,
      `  File "/jobs/<i>.py", line 3, in <svg onload=alert(2)>`,
      `ValueError: ${markup} \u202eevil`,
    ]);
    const page = await open(await reportOf(await storeOf(log)));
    await shows(page.getByRole("heading", { level: 1 }), markup);
    await shows(section(page, "Verdict"), `${markup} \\u202eevil`);
    await section(page, "Verdict").getByRole("link", { name: "TID 0" }).click();
    const panel = page.getByRole("dialog");
    await shows(panel.locator(".frame.site"), "<svg onload=alert(2)>");
    await panel.getByText("Log text").click();
    await shows(panel.locator(".raw pre"), `ValueError: ${markup}`);
    expect(await page.title()).toContain(markup);
    await hasCount(page.locator("img, i, #injected, [onload]"), 0);
  });

  test("the policy refuses a script that is not the page's own", async () => {
    const path = await reportOf(corpus, "--app", HANG);
    writeFileSync(path, readFileSync(path, "utf8").replace("<body>", "<body><script>document.title = 'ran'</script>"));
    const { page, problems } = await openReport(browser, path);
    onTestFinished(() => page.close());
    expect(await page.title()).toBe("extract-mail · sparktail");
    expect(problems).toEqual([expect.stringContaining("Content Security Policy")]);
  });

  test("the theme follows the system, and can be switched", async () => {
    const page = await openRun(HANG, { colorScheme: "dark" });
    const scheme = (): Promise<string> => page.locator("html").evaluate((html) => getComputedStyle(html).colorScheme);
    await clickBar(page, "stuck");
    expect(await scheme()).toBe("dark");
    await page.getByRole("button", { name: "Close" }).click();
    await page.getByRole("button", { name: "Light theme" }).click();
    await expect.poll(scheme).toBe("light");
    await clickBar(page, "stuck");
  });

  test("100,000 tasks fit in 10 MB, and it says what it leaves out", { timeout: 300_000 }, async () => {
    const logs = scratch();
    writeLargeRun(logs, 100_000);
    const path = await reportOf(await storeOf(logs));
    expect(readFileSync(path).length).toBeLessThan(10_000_000);

    const page = await open(path);
    const timeline = section(page, "Timeline");
    await shows(timeline, "100,000 tasks · 50 stages · 50 executors");
    await shows(timeline.getByRole("note"), /Events are included for [\d,]+ tasks/);
    await clickBar(page, "suspect");
    await shows(page.getByRole("dialog", { name: "TID 99999" }), "Running task");
    await page.keyboard.press("Escape");
    await timeline.getByLabel("Open a TID").fill("0");
    await page.keyboard.press("Enter");
    await shows(page.getByRole("dialog"), /no room for this task's events. sparktail search --app \S+ --task 0/);
  });
});
