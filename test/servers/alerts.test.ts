import { spawn } from "node:child_process";
import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject, onTestFinished, test } from "vitest";
import { Ledger } from "../../alert/ledger.ts";
import { logsOf, rows, run, RUNS, scratch, sparktail, start, truthOf, until } from "../support/cli.mjs";
import {
  APP,
  driverStart,
  finished,
  line,
  pythonFailure,
  quickTasks,
  rounds,
  running,
  START,
  waitingIn,
} from "../support/logs.ts";
import { memoryStore, writeTree } from "../support/pipeline.ts";
import { startReceiver } from "../support/receiver.mjs";
import { lacks, which } from "../support/services/availability.mjs";
import { freePorts } from "../support/services/ports.mjs";
import { uniqueName } from "../support/stores.ts";

const EXECUTOR = `${APP}/0/stderr`;
const HANG = running(0, 1) + quickTasks(10, 20) + rounds(5, 90, () => waitingIn("call_llm"));
const sqlite = () => ["--store", join(scratch(), "s.db")];
const STORES = {
  SQLite: sqlite,
  ...(inject("searchUrl") && {
    "the search server": () => ["--store", inject("searchUrl"), "--index-prefix", uniqueName()],
  }),
};

async function stored(files, store = sqlite()) {
  const folder = writeTree(files);
  await sparktail("ingest", folder, ...store);
  const grow = (path, text) => (appendFileSync(join(folder, path), text), sparktail("ingest", folder, ...store));
  return { store, grow, watch: (...flags) => rows("watch", "--once", ...store, ...flags) };
}

describe.each(Object.keys(STORES))("in %s", (name) => {
  test("each hang of the corpus raises one alert, healthy runs none, and a second watch none", async () => {
    const store = STORES[name]();
    await sparktail("ingest", ...RUNS.map(logsOf), ...store);
    const { url, taken } = await startReceiver();
    const watch = () => sparktail("watch", "--once", "--stuck-after", "20s", "--webhook", url, ...store);
    await watch();
    const hangs = RUNS.flatMap((each) => truthOf(each).notes.filter(({ what }) => what === "hang"));
    expect(
      taken
        .filter(({ rule }) => rule === "stuck")
        .map((alert) => `${alert["spark.app.id"]} ${alert.tasks}`)
        .sort(),
    ).toEqual(hangs.map(({ app, tid }) => `${app} ${tid}`).sort());
    const troubled = new Set(
      RUNS.flatMap((each) =>
        truthOf(each)
          .notes.filter(({ what }) => what === "hang" || what === "fail")
          .map(({ app }) => app),
      ),
    );
    expect(taken.filter((alert) => !troubled.has(alert["spark.app.id"]))).toEqual([]);
    taken.length = 0;
    await watch();
    expect(taken).toEqual([]);
  });

  test("several watchers raise it once, and resolve it once when the task ends", async () => {
    const { grow, watch } = await stored({ [EXECUTOR]: HANG }, STORES[name]());
    const { url, taken } = await startReceiver();
    const four = () =>
      Promise.all(
        [1, 2, 3, 4].map(() => watch("--webhook", url, "--kibana", "https://kibana.example/base", "--space", "ops")),
      );
    await four();
    expect(taken).toMatchObject([
      {
        status: "firing",
        severity: "critical",
        "spark.task.id": 1,
        "stack.site.function": "call_llm",
        "stack.site.line": 18,
        advice: expect.arrayContaining([expect.stringContaining("timeout=(")]),
      },
    ]);
    expect(decodeURIComponent(taken[0].link)).toMatch(
      /^https:\/\/kibana\.example\/base\/s\/ops\/app\/discover#.*index:'\w+-ops-events'.*spark\.task\.candidates: 1/,
    );
    await grow(EXECUTOR, finished(95, 1));
    await four();
    await four();
    expect(taken.slice(1)).toMatchObject([{ status: "resolved", key: taken[0].key }]);
  });
});

test.each(RUNS.filter((each) => each.startsWith("hang")))("%s alone raises nothing but its hangs", async (each) => {
  const store = sqlite();
  await sparktail("ingest", logsOf(each), ...store);
  expect((await rows("watch", "--once", "--stuck-after", "20s", ...store)).map(({ rule }) => rule)).toEqual(
    truthOf(each)
      .notes.filter(({ what }) => what === "hang")
      .map(() => "stuck"),
  );
});

describe("the rules", () => {
  test("five hundred tasks on one line make one alert", async () => {
    const executor = (id) => [
      `${APP}/${id}/stderr`,
      running(0, id) + quickTasks(1000 + 2 * id, 1002 + 2 * id) + rounds(70, 90, () => waitingIn("call_llm")),
    ];
    const { watch } = await stored(Object.fromEntries(Array.from({ length: 500 }, (_, id) => executor(id))));
    expect(await watch()).toMatchObject([
      { count: 500, title: expect.stringContaining("500 tasks in call_llm (job.py:18)") },
    ]);
  });

  test("a suspect is a warning after ten times the threshold", async () => {
    const { watch, grow } = await stored({ [EXECUTOR]: running(0, 1) + quickTasks(10, 20) + line(590, "A", "x") });
    expect(await watch()).toEqual([]);
    await grow(EXECUTOR, line(601, "A", "x"));
    expect(await watch()).toMatchObject([{ rule: "suspect", severity: "warning", tasks: [1] }]);
  });

  test("logs that stop in mid-run are a warning", async () => {
    const path = join(scratch(), "s.db");
    const follower = start(["ingest", writeTree({ "driver.log": driverStart() }), "--follow", "--store", path]);
    await until(async () => (await rows("runs", "--store", path))[0].outcome === "running");
    await follower.stop("SIGKILL");
    const rules = join(writeTree({ "rules.yml": "logs-stopped:\n  after: 1s\n" }), "rules.yml");
    expect(await rows("watch", "--once", "--store", path)).toEqual([]);
    expect(
      await until(async () => (await rows("watch", "--once", "--store", path, "--rules", rules))[0]),
    ).toMatchObject({ rule: "logs-stopped", "spark.app.id": APP });
  });

  const failures = (tids, every = 1) => tids.map((tid) => pythonFailure(tid * every, tid)).join("");
  const asLost = (text) =>
    text.replaceAll(/ERROR Executor: Exception in (.*)\n/g, "WARN TaskSetManager: Lost $1 (h executor 0): ");

  test("a failure that executor and driver both log counts once towards a repeat", async () => {
    const { watch, grow } = await stored({
      [EXECUTOR]: failures([1, 2, 3, 4]),
      "driver.log": driverStart() + asLost(failures([1, 2, 3, 4])),
    });
    expect(await watch()).toEqual([]);
    await grow(EXECUTOR, failures([5]));
    expect(await watch()).toMatchObject([
      {
        rule: "repeated-stack",
        count: 5,
        tasks: [1, 2, 3, 4, 5],
        "error.type": "ValueError",
        "stack.site.function": "parse_price",
      },
    ]);
    expect(await watch()).toEqual([]);
    await grow(EXECUTOR, failures([5001, 5002, 5003, 5004, 5005]));
    expect(await watch()).toMatchObject([{ tasks: [5001, 5002, 5003, 5004, 5005] }]);
  });

  test("failures that are spread wider than the window are no repeat", async () => {
    expect(await (await stored({ [EXECUTOR]: failures([1, 2, 3, 4, 5, 6], 200) })).watch()).toEqual([]);
  });

  test("a rule may count dumps by wait, and idle threads never count", async () => {
    const store = sqlite();
    await sparktail("ingest", logsOf("slow-healthy-3.5"), ...store);
    const rules = join(
      writeTree({
        "r.json": JSON.stringify({ repeats: [{ name: "slow-api", wait: "socket", count: 20, window: "5m" }] }),
      }),
      "r.json",
    );
    expect(await rows("watch", "--once", "--rules", rules, ...store)).toMatchObject([
      { rule: "slow-api", count: 36, "stack.site.function": "poll_rows" },
    ]);
  });

  test("a stack is new only to a job that has run without it", async () => {
    const runOf = (number, name, text) => [
      `${number}.log`,
      driverStart(`app-20250601095500-000${number}`, name, START + number * 60_000) + asLost(text),
    ];
    const [known, other] = [pythonFailure(998, 1), pythonFailure(999, 2, { site: "other" })];
    const { watch } = await stored(
      Object.fromEntries([
        runOf(1, "a", known),
        runOf(2, "b", other),
        runOf(3, "a", known + other),
        runOf(4, "a", other),
      ]),
    );
    expect(await watch()).toMatchObject([
      { rule: "new-stack", "spark.app.id": "app-20250601095500-0003", "stack.site.function": "other" },
    ]);
  });

  test.each([
    ["stuk: false", /stuk/],
    ["repeats:\n  - window: soon", /repeats\.0\.window/],
    ["repeats:\n  - wait: idle", /repeats\.0\.wait/],
    ["a: [", /r\.yml/],
  ])("the file %j is refused in one line", async (text, cause) => {
    const { store } = await stored({ "a.log": "x\n" });
    const { code, stderr } = await run([
      "watch",
      "--once",
      ...store,
      "--rules",
      join(writeTree({ "r.yml": text }), "r.yml"),
    ]);
    expect([code, stderr.trim().split("\n")]).toEqual([1, [expect.stringMatching(cause)]]);
  });
});

describe("delivery", () => {
  test("a backfill pages no one, while late logs do", async () => {
    const { url, taken } = await startReceiver();
    const anHourAgo = new Date(Date.now() - 3_600_000).toISOString();
    const late = [1, 2, 3, 4, 5].map((tid) => pythonFailure(tid, tid, { start: Date.parse(anHourAgo) })).join("");
    const folder = writeTree({ [EXECUTOR]: HANG + finished(95, 1) });
    const follower = start(["ingest", folder, "--follow", ...sqlite(), "--webhook", url]);
    await sleep(3000);
    writeTree({ "late.log": late }, folder);
    await until(() => taken.length > 0);
    expect([await follower.stop(), taken.map(({ rule }) => rule)]).toEqual([0, ["repeated-stack"]]);
  });

  test("--once applies --max-age only when it is given", async () => {
    const { watch } = await stored({ [EXECUTOR]: HANG });
    expect([(await watch("--max-age", "1d")).length, (await watch()).length]).toEqual([0, 1]);
  });

  test("it is retried until the receiver takes it, and the URL stays out of the logs", async () => {
    const { store } = await stored({ [EXECUTOR]: HANG });
    const refusals = [[500], [500], [302, { location: "/" }], [429, { "retry-after": "1" }]];
    const { url, taken } = await startReceiver(() => refusals.shift());
    const once = await run(["watch", "--once", ...store], { env: { SPARKTAIL_SLACK: url } });
    expect(once).toMatchObject({ code: 1, stderr: expect.stringContaining("the slack receiver answered 302") });
    const watcher = start(["watch", "--slack", url, "--log-level", "debug", ...store]);
    await until(() => taken.length > 0);
    await watcher.stop();
    expect([taken.length, refusals.length]).toEqual([1, 0]);
    expect(once.stderr + watcher.stderr + watcher.stdout).not.toContain("s3cr3tpath");
  });

  test.each([
    ["p%40ss", "p@ss"],
    ["100%sure", "100%sure"],
  ])("the password %s in a receiver's URL is sent as %s", async (written, meant) => {
    const { store } = await stored({ [EXECUTOR]: HANG });
    const sent = [];
    const { url } = await startReceiver(({ headers }) => void sent.push(headers.authorization));
    await run(["watch", "--once", "--webhook", url.replace("//", `//me:${written}@`), ...store]);
    expect(sent).toEqual([`Basic ${btoa(`me:${meant}`)}`]);
  });

  test("log text can't ping a channel", async () => {
    const error = "ValueError: <!channel> <@U1> @here <https://evil.example|click> & *bold*";
    const { watch } = await stored({
      [EXECUTOR]: [1, 2, 3, 4, 5].map((tid) => pythonFailure(tid, tid, { error })).join(""),
    });
    const { url, taken } = await startReceiver();
    await watch("--slack", url);
    expect(taken).toMatchObject([{ text: expect.stringContaining("&lt;!channel&gt; &lt;@U1&gt;"), mrkdwn: false }]);
    expect(taken[0].text).not.toMatch(/[<>]|@here/);
  });

  test("a receiver that forgets is reminded, without the alert being raised again", async () => {
    const sent = [];
    const ledger = new Ledger(memoryStore(), {
      name: "am",
      id: "am",
      keepAliveMs: 0,
      send: async (_, status) => void sent.push(status),
    });
    const alert = { key: "k", ended: false, since: "2025-06-01T10:00:00.000Z", until: "2025-06-01T10:00:00.000Z" };
    const outcomes = [];
    for (const found of [[alert], [alert], [], []])
      outcomes.push(...(await ledger.reconcile(found, () => true, false)));
    expect([sent, outcomes.map(({ status }) => status)]).toEqual([
      ["firing", "firing", "resolved"],
      ["firing", "resolved"],
    ]);
  });

  test.skipIf(lacks("Alertmanager", ["prometheus-alertmanager"]))(
    "a real Alertmanager shows it, passes it on, and drops it when it is resolved",
    async () => {
      const [{ url, taken }, [port]] = [await startReceiver(), await freePorts(1)];
      const folder = writeTree({
        "am.yml": JSON.stringify({
          route: { receiver: "hook", group_by: ["key"], group_wait: "0s", group_interval: "1s" },
          receivers: [{ name: "hook", webhook_configs: [{ url }] }],
        }),
      });
      const server = spawn(
        which("prometheus-alertmanager"),
        [
          `--config.file=${folder}/am.yml`,
          `--storage.path=${folder}`,
          `--web.listen-address=127.0.0.1:${port}`,
          "--cluster.listen-address=",
        ],
        { stdio: "ignore" },
      );
      onTestFinished(() => void server.kill());
      const address = `http://127.0.0.1:${port}`;
      const active = async () => (await fetch(`${address}/api/v2/alerts`)).json();
      await until(active);

      const { watch, grow } = await stored({ [EXECUTOR]: HANG });
      await watch("--alertmanager", address);
      expect(await active()).toMatchObject([
        {
          labels: { alertname: "sparktail-stuck", severity: "critical", app: APP },
          annotations: { tasks: "1", site: "/app/job.py:18 in call_llm" },
        },
      ]);
      await until(() => taken.length === 1);
      await grow(EXECUTOR, finished(95, 1));
      await watch("--alertmanager", address);
      await until(() => taken.length === 2);
      expect([await active(), taken.map(({ status }) => status)]).toEqual([[], ["firing", "resolved"]]);
    },
  );
});
