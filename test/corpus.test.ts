import { describe, expect, test } from "vitest";
import { logsOf, RUNS, truthOf } from "./support/cli.mjs";
import { contents, ingest, memoryStore, treeOf } from "./support/pipeline.ts";

const END_STATE = { Success: "finished", ExceptionFailure: "failed", TaskKilled: "killed" };
// The function that a task noted, and the functions that it calls.
const CALLEES = { embed_batch: ["_embed_one"], crunch: ["_tokenize", "_score", "<genexpr>"] };
const isSite = (found, site) => found === site || CALLEES[site]?.includes(found);

const results = {};
for (const run of RUNS) {
  const store = memoryStore();
  const { stored } = await ingest(store, logsOf(run), { zone: truthOf(run).timezone });
  results[run] = { ...(await contents(store)), made: stored.events };
}

describe.each(RUNS)("%s", (run) => {
  const { notes, tasks: realTasks } = truthOf(run);
  const { events, tasks, incidents } = results[run];

  test("the tasks that hung, and no others, are stuck, each at its line", () => {
    const hangs = notes.filter(({ what }) => what === "hang").sort((a, b) => a.tid - b.tid);
    const stuck = incidents.filter(({ verdict }) => verdict === "stuck");
    expect(stuck.map((each) => [each["spark.task.id"], each["spark.executor.id"], each["stack.wait"]])).toEqual(
      hangs.map(({ tid, executor, wait }) => [tid, executor, wait]),
    );
    for (const [index, { site, pid }] of hangs.entries()) {
      expect(isSite(stuck[index]["stack.site.function"], site)).toBe(true);
      expect([undefined, pid]).toContain(stuck[index]["process.pid"]);
    }
  });

  test("tasks match Spark's event log", () => {
    const byId = new Map(tasks.map((task) => [task["event.id"], task]));
    for (const { app, tid, stage, executor, end } of realTasks) {
      expect(byId.get(`${app}/${tid}`)).toMatchObject({
        "spark.stage.id": stage,
        "spark.executor.id": executor,
        ...(END_STATE[end] && { state: END_STATE[end] }),
      });
    }
  });

  test("no dump is given another worker's task or PID", () => {
    const wrong = events
      .filter(
        (event) =>
          event["stack.kind"] === "dump" && event["stack.runtime"] === "python" && event["spark.task.id"] !== undefined,
      )
      .filter((event) => {
        const note = notes.find(({ tid, site }) => tid === event["spark.task.id"] && site);
        return (event["process.pid"] ?? note.pid) !== note.pid || !isSite(event["stack.site.function"], note.site);
      });
    expect(wrong).toEqual([]);
    expect(events.filter((event) => event["stack.wait"] === "idle" && event["spark.task.candidates"])).toEqual([]);
  });

  test("every frame is in some event, and every event in a run", () => {
    const frames = (text) => text.match(/^\s*(?:at \S+\(.*\)|File "[^"\n]+", line \d+,? in \S+)$/gm)?.length ?? 0;
    expect(frames(events.map(({ message }) => message).join("\n"))).toBeGreaterThanOrEqual(
      frames(Object.values(treeOf(run)).join("\n")),
    );
    expect(events).toHaveLength(results[run].made);
    expect(events.filter((event) => !event["spark.app.id"])).toEqual([]);
  });
});

test("each failure has its error, task and line, and one fingerprint in driver and executor on both versions", () => {
  const prints = {};
  for (const run of ["failures-3.5", "failures-json-4.1"]) {
    for (const { what, tid, site, error } of truthOf(run).notes.filter((note) =>
      ["fail", "crash", "handled"].includes(note.what),
    )) {
      const copies = results[run].events.filter(
        (event) => event["spark.task.candidates"]?.includes(tid) && event["stack.site.function"] === site,
      );
      if (what === "crash" && copies.length === 0) continue;
      expect(copies.map((event) => event["spark.role"])).toContain("executor");
      for (const copy of copies) {
        expect(copy["error.type"]).toBe(error ?? "Fatal Python error");
        (prints[site] ??= new Set()).add(copy["stack.fingerprint"]);
      }
    }
  }
  // Stored fingerprints are compared across releases: these change only with the algorithm's version.
  expect(Object.fromEntries(Object.entries(prints).map(([site, all]) => [site, [...all]]))).toEqual({
    parse_price: ["f1-7b8bbf50b7f0d2d5"],
    lookup_customer: ["f1-7afc031d628b134e"],
    validate_all: ["f1-a3f3020fa6e58da3"],
    swallow: ["f1-c91bcfc9342abc29"],
    decode_image: ["f1-ce0924d12586e73e"],
  });
});

test("a skewed task is a suspect that is computing", () => {
  const [skew] = results["hang-wheel-skew-3.5"].incidents.filter(({ verdict }) => verdict === "suspect");
  expect(skew).toMatchObject({ "spark.task.id": 8, state: "finished", "stack.wait": "none" });
  expect(skew.advice.join()).toContain("skew");
});

test.each(["slow-healthy-3.5", "busy-rolling-4.1", "restart-debug-3.1"])("%s has no incident and succeeded", (run) => {
  expect(results[run].incidents).toEqual([]);
  expect(new Set(results[run].runs.map(({ outcome }) => outcome))).toEqual(new Set(["succeeded"]));
});

test("a second session that the driver never announces is not counted to the first", () => {
  const started = results["restart-debug-3.1"].events.filter(({ message }) => message.startsWith("Starting task"));
  expect(new Set(started.map((event) => event["spark.app.id"]))).toEqual(new Set(["app-20270102151156-0001"]));
});

test("the JVM's side of a hang waits for Python, and its housekeeping is idle", () => {
  const threads = results["hang-http-3.5"].events.filter(
    (event) => event["stack.kind"] === "dump" && event["stack.runtime"] === "jvm",
  );
  expect(
    threads
      .filter((event) => event["stack.wait"] !== "idle")
      .map((event) => [event["spark.task.id"], event["stack.wait"]]),
  ).toEqual(Array(3).fill([13, "python-worker"]));
  expect(new Set(threads.map((event) => event["stack.dump.id"])).size).toBe(6);
});
