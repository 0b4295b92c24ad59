import { appendFileSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, inject, test } from "vitest";
import { all, is } from "../../index-templates/filter.ts";
import { SAVED_QUERIES } from "../../index-templates/queries.ts";
import { applyRetention, setRetention } from "../../store/retention.ts";
import { SqliteStore } from "../../store/sqlite.ts";
import { findAll } from "../../store/store.ts";
import { logsOf, rows, run, RUNS, scratch, sparktail } from "../support/cli.mjs";
import { APP, driverStart, line, pythonFailure, running, START } from "../support/logs.ts";
import { contents, ingest, memoryStore, treeOf, writeTree } from "../support/pipeline.ts";
import { PLACES } from "../support/rewrites.ts";
import { lacks } from "../support/services/availability.mjs";
import { ELASTICSEARCH_NEEDS, ELASTICSEARCH_VERSIONS, startElasticsearch } from "../support/services/elasticsearch.mjs";
import { elasticStore, uniqueName } from "../support/stores.ts";

const DAY = 86_400_000;
const CORPUS = RUNS.map(logsOf);
// The headers, crashes and idle timeouts agree with grep on the corpus.
const SAVED_COUNTS = {
  "thread-dump-headers": 530,
  "socket-waits": 137,
  "jvm-waiting-on-python": 6,
  "lock-waits": 29,
  "python-errors": 44,
  "jvm-errors": 17,
  "worker-crashes": 4,
  "idle-timeouts": 9,
  "out-of-memory": 0,
  "lost-executors": 0,
  "arrow-fallbacks": 0,
  deadlocks: 0,
  "torn-stacks": 259,
};

const reference = memoryStore();
await ingest(reference, CORPUS);

/** What every store has to do. `open` gives an empty one. */
function contract(open) {
  describe("with the corpus in it", () => {
    let store, flags;
    beforeAll(async () => {
      ({ store, flags } = await open());
      await ingest(store, CORPUS);
    });

    test("has the same events, tasks, incidents and runs, and a second ingest adds nothing", async () => {
      const expected = JSON.stringify(await contents(reference), (_, value) =>
        value?.constructor === Object ? Object.fromEntries(Object.entries(value).sort()) : value,
      );
      const again = await ingest(store, CORPUS);
      expect([again.read.bytes, again.stored.events]).toEqual([0, 0]);
      expect(await contents(store)).toEqual(JSON.parse(expected));
    });

    test.each(Object.keys(SAVED_QUERIES))("the saved query %s", async (name) => {
      const ids = (events) => events.map((event) => event["event.id"]).sort();
      const found = await rows("search", "--saved", name, "--limit", "0", ...flags);
      expect(found).toHaveLength(SAVED_COUNTS[name]);
      expect(ids(found)).toEqual(ids(await findAll(reference, "events", { where: SAVED_QUERIES[name].where })));
    });

    test("pages past 10,000 hits", async () => {
      const { length } = await findAll(reference, "events", {});
      expect(length).toBeGreaterThan(10_000);
      expect(await rows("search", "--limit", "0", ...flags)).toHaveLength(length);
    });

    test("answers stacks and stuck alike", async () => {
      const stacks = await rows("stacks", ...flags);
      expect(stacks.filter((row) => row["stack.site.function"] === "parse_price")).toMatchObject([
        { runs: 2, count: 4, jobs: ["load-orders"] },
      ]);
      const stuck = await rows("stuck", "--stuck-after", "30s", ...flags);
      expect(stuck.filter(({ verdict }) => verdict === "stuck").map((row) => row["spark.task.id"])).toEqual([
        13, 1, 6, 11, 3, 5, 4,
      ]);
    });
  });

  test("finds words inside dotted names, in any script, and takes a query as plain text", async () => {
    const { store } = await open();
    const messages = [
      "java.lang.OutOfMemoryError: Java heap space",
      "in call_llm at /app/sites.py",
      "Échec: 処理 失敗 in Zürich",
      'a "quoted" OR (x*)',
    ];
    await ingest(store, writeTree({ "a.log": messages.map((message) => line(1, "A", message)).join("") }));
    const found = async (phrase) =>
      (await findAll(store, "events", { where: { phrase } })).map(({ message }) => messages.indexOf(message));
    const phrases = [
      "OutOfMemoryError",
      "outofmemoryerror",
      "lang.OutOfMemoryError",
      "Memory",
      "call_llm",
      "sites.py",
      "llm call",
      "échec",
      "失敗",
      "zurich",
      '"quoted" OR (x*',
    ];
    expect(await Promise.all(phrases.map(found))).toEqual([[0], [0], [0], [], [1], [1], [], [2], [2], [], [3]]);
  });

  test("takes grown logs' rest, replaces the provisional record, and fills in a late application ID", async () => {
    const { store } = await open();
    const [first, ...rest] = driverStart().split(/(?<=\n)/);
    const text = first + line(0, "A", "x").repeat(2100) + rest.join("") + pythonFailure(1, 7);
    const folder = scratch();
    for (const length of [30_000, text.length - 100, text.length])
      await ingest(store, writeTree({ "driver.log": text.slice(0, length) }, folder));
    const whole = memoryStore();
    await ingest(whole, folder);
    expect(await contents(store)).toEqual(JSON.parse(JSON.stringify(await contents(whole))));
    expect(await findAll(store, "events", { where: is("spark.app.id", APP) })).toHaveLength(2104);
    expect(await findAll(store, "events", { where: { phrase: "Thread.java" } })).toHaveLength(1);
  });

  test("joins executors that name no application to their driver", async () => {
    const { store } = await open();
    const { app, tree } = PLACES["Kubernetes pods, CRI"](treeOf("hang-http-3.5"));
    await ingest(store, writeTree(tree));
    const { events, incidents, runs } = await contents(store);
    expect(new Set([...events, ...runs].map((doc) => doc["spark.app.id"]))).toEqual(new Set([app]));
    expect(incidents).toMatchObject([{ verdict: "stuck", "spark.task.id": 13 }]);
  });

  test("keeps the higher version, and lets one of two claim", async () => {
    const { store } = await open();
    const checkpoint = (body, version) => ({
      doc: { "event.id": "c", "@timestamp": "2025-06-01T00:00:00.000Z", body },
      version,
    });
    store.put("checkpoints", [checkpoint("new owner", 2e15)]);
    expect(await store.flush()).toEqual(new Set());
    store.put("checkpoints", [checkpoint("former owner", 1e15)]);
    store.remove([{ collection: "checkpoints", id: "c", version: 5 }]);
    expect(await store.flush()).toEqual(new Set(["c"]));
    expect((await store.get("checkpoints", ["c", "none"])).get("c").doc.body).toBe("new owner");
    expect((await Promise.all(["a", "b"].map((body) => store.claim("state", checkpoint(body, 1))))).sort()).toEqual([
      false,
      true,
    ]);
  });

  test("stores very long keywords and odd characters", async () => {
    const { store } = await open();
    const json = JSON.stringify({
      ts: "2025-06-01T10:00:01Z",
      level: "INFO",
      msg: "a\u0000b 😀 \ud800",
      logger: "é".repeat(40_000),
    });
    await ingest(store, writeTree({ "a.log": `${json}\n` }));
    expect((await contents(store)).events).toMatchObject([{ message: expect.stringContaining("a\u0000b 😀") }]);
  });

  test("deletes nothing until a retention is set, and then only what is older", async () => {
    const { store } = await open();
    const runAt = (app, start) =>
      driverStart(app, "a", start) +
      line(
        1,
        "TaskSetManager",
        "Starting task 0.0 in stage 0.0 (TID 0) (h, executor 0, partition 0, ANY, 1 bytes)",
        "INFO",
        start,
      );
    await ingest(
      store,
      writeTree({ "old.log": runAt("app-20250601095500-0001", START), "new.log": runAt(APP, START + 9 * DAY) }),
    );
    const apps = async () => [
      ...new Set(
        Object.values(await contents(store))
          .flat()
          .map((doc) => doc["spark.app.id"]),
      ),
    ];
    await applyRetention(store, START + 10 * DAY);
    expect(await apps()).toHaveLength(2);
    await setRetention(store, 7 * DAY);
    await applyRetention(store, START + 10 * DAY);
    expect(await apps()).toEqual([APP]);
    expect(await findAll(store, "events", { where: all({ phrase: "Submitted" }) })).toHaveLength(1);
  });

  test("a stream keeps the time zone that it was first read in", async () => {
    const { flags } = await open();
    const folder = writeTree({ "a.log": running(0, 1) });
    await sparktail("ingest", folder, "--timezone", "Asia/Tokyo", ...flags);
    appendFileSync(join(folder, "a.log"), running(1, 2));
    await sparktail("ingest", folder, ...flags);
    expect((await rows("search", ...flags)).map((event) => event["@timestamp"].slice(11, 19))).toEqual([
      "01:00:00",
      "01:00:01",
    ]);
  });
}

describe("SQLite", () =>
  contract(() => {
    const path = join(scratch(), "s.db");
    return { store: new SqliteStore(path, true), flags: ["--store", path] };
  }));

describe.skipIf(!inject("searchUrl"))("the shared search server", () =>
  contract(() => elasticStore(inject("searchUrl"))),
);

describe.skipIf(lacks("Elasticsearch", ELASTICSEARCH_NEEDS)).each(ELASTICSEARCH_VERSIONS)(
  "Elasticsearch %s, with TLS and security",
  (version) => {
    let server, ca, admin;
    beforeAll(async () => {
      server = await startElasticsearch({ version, secure: true });
      ca = readFileSync(server.caFile, "utf8");
      admin = ["--ca", server.caFile, "--username", server.username, "--password", server.password];
    });
    afterAll(() => server?.stop());

    contract(async () => {
      const { store, flags } = await elasticStore(server.url, {
        ca,
        username: server.username,
        password: server.password,
      });
      return { store, flags: [...flags, ...admin] };
    });

    const ingestWith = (env, ...flags) => run(["ingest", logsOf("hang-http-3.5"), ...flags], { env });

    test("an untrusted certificate, or a wrong key, is one line that names the cause", async () => {
      expect(await ingestWith({}, "--store", server.url)).toMatchObject({
        code: 1,
        stderr: expect.stringMatching(/^sparktail: .*certificate is not trusted.*--ca\n$/),
      });
      expect(
        await ingestWith({ SPARKTAIL_API_KEY: "bm86bm8=" }, "--store", server.url, "--ca", server.caFile),
      ).toMatchObject({ code: 1, stderr: expect.stringMatching(/^sparktail: .*refused the credentials \(401\).*\n$/) });
    });

    test("a key with only the documented privileges writes and reads, once `setup` has run", async () => {
      const prefix = uniqueName();
      const { Client } = await import("@elastic/elasticsearch");
      const client = new Client({
        node: server.url,
        tls: { ca },
        auth: { username: server.username, password: server.password },
      });
      const keyWith = async (...privileges) => ({
        SPARKTAIL_API_KEY: (
          await client.security.createApiKey({
            name: "k",
            role_descriptors: { r: { indices: [{ names: [`${prefix}-*`], privileges }] } },
          })
        ).encoded,
      });
      const [writer, reader] = [await keyWith("auto_configure", "write", "read", "maintenance"), await keyWith("read")];
      const flags = ["--store", server.url, "--ca", server.caFile, "--index-prefix", prefix];

      expect(await ingestWith(writer, ...flags)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("sparktail setup"),
      });
      await sparktail("setup", ...flags, ...admin);
      expect(await ingestWith(reader, ...flags)).toMatchObject({
        code: 1,
        stderr: expect.stringContaining("security_exception"),
      });
      expect(await ingestWith(writer, ...flags)).toMatchObject({ code: 0 });
      expect((await run(["stuck", ...flags], { env: reader })).stdout).toContain("(TID 13)");

      await sparktail("setup", "--retention", "1d", ...flags, ...admin);
      const old = writeTree({ "old.log": driverStart(APP, "a", START) });
      await run(["ingest", old, ...flags], { env: writer });
      const oldEvents = async () => (await run(["search", "--until", "2025-07-01", ...flags], { env: reader })).stdout;
      expect((await ingestWith(writer, ...flags)).stderr).toContain("could not apply the retention");
      expect(await oldEvents()).not.toBe("");
      const expirer = await keyWith(
        "auto_configure",
        "write",
        "read",
        "maintenance",
        "view_index_metadata",
        "delete_index",
      );
      expect((await ingestWith(expirer, ...flags)).stderr).not.toContain("retention");
      expect(await oldEvents()).toBe("");
      await client.close();
    });
  },
);
