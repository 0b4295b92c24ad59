// usage: npm run bench [-- SECTION...]      docs/performance.md has the method.
import { rmSync } from "node:fs";
import { cpus } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import Database from "better-sqlite3";
import { logsOf, scratch, sparktail, start } from "../test/support/cli.mjs";
import { topicName } from "../test/support/kafka.mjs";
import { startKafka } from "../test/support/services/kafka.mjs";
import { startOpenSearch } from "../test/support/services/opensearch.mjs";
import { load, manyRuns, smallFiles, tenfold } from "./loads.mjs";
import { compare, cpuOf, startEndpoint, timeNode, timeSparktail } from "./measure.mjs";
import { PEERS, timePeer } from "./peers.mjs";

const MB = Number(process.env.BENCH_MB ?? 200);
const KINDS = ["tasks", "stacks"];
const endpoint = await startEndpoint();

const round = (value, digits = 1) => Number(value.toFixed(digits));
const rate = ({ bytes }, { cpu }) => round(bytes / 1e6 / cpu);
const show = (title, results, row) => {
  console.log(`\n${title}`);
  console.table(Object.fromEntries(Object.entries(results).map(([name, result]) => [name, row(result, name)])));
};
const peers = (time) => Object.fromEntries(Object.keys(PEERS).map((name) => [name, () => time(name)]));

async function toEndpoint(input, ...command) {
  await endpoint.clear();
  const result = await timeSparktail(
    ...(command.length > 0 ? command : ["ingest", input.folder]),
    "--store",
    endpoint.url,
  );
  const { documents } = await endpoint.tally();
  if (documents < input.starts) throw new Error(`sparktail delivered ${documents} of ${input.starts} records`);
  return result;
}

async function peerToEndpoint(name, input) {
  await endpoint.clear();
  const result = await timePeer(name, input, endpoint.url, "peer", async () => (await endpoint.tally()).documents);
  if ((await endpoint.tally()).bytes < input.bytes) throw new Error(`${name} cut records short`);
  return result;
}

const SECTIONS = {
  async peers() {
    for (const kind of KINDS) {
      const input = load(kind, MB);
      const results = await compare({
        "sparktail, bulk": () => toEndpoint(input),
        "sparktail, --store -": () => timeSparktail("ingest", input.folder, "--store", "-"),
        ...peers((name) => peerToEndpoint(name, input)),
      });
      const times = (peer, { cpu }) => results[peer] && round(results[peer].cpu / cpu, 2);
      show(`${MB} MB of ${kind}`, results, (result) => ({
        "MB per CPU-second": rate(input, result),
        "x Fluent Bit": times("Fluent Bit", result),
        "x rsyslog": times("rsyslog", result),
        "peak MB": round(result.memory, 0),
      }));
    }
  },

  async forms() {
    const inputs = {
      ...Object.fromEntries(
        ["plain", "json", "cri", "gzip", "non-ascii"].map((form) => [form, load("tasks", MB, form)]),
      ),
      "20,000 small files": smallFiles(20_000),
    };
    const results = await compare(
      Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, () => toEndpoint(input)])),
    );
    show("Forms of task logs, to bulk requests", results, (result, name) => ({
      "MB per CPU-second": rate(inputs[name], result),
      "cost per byte": round(rate(inputs.plain, results.plain) / rate(inputs[name], result), 2),
      "peak MB": round(result.memory, 0),
    }));
  },

  async memory() {
    const inputs = Object.fromEntries(
      KINDS.flatMap((kind) => [
        [`${MB} MB of ${kind}`, load(kind, MB)],
        [`${10 * MB} MB of ${kind}`, tenfold(load(kind, MB))],
      ]),
    );
    const results = await compare(
      Object.fromEntries(Object.entries(inputs).map(([name, input]) => [name, () => toEndpoint(input)])),
      1,
    );
    show("Ten times the input", results, (result, name) => ({
      "MB per CPU-second": rate(inputs[name], result),
      "peak MB": round(result.memory, 0),
    }));
  },

  async threads() {
    for (const kind of KINDS) {
      const input = load(kind, MB);
      const counts = [...new Set([1, 2, cpus().length])];
      const results = await compare(
        Object.fromEntries(
          counts.map((count) => [count, () => toEndpoint(input, "ingest", input.folder, "--threads", String(count))]),
        ),
      );
      show(`${MB} MB of ${kind}, by threads`, results, ({ wall, cpu, memory }) => ({
        seconds: round(wall),
        "CPU seconds": round(cpu),
        "peak MB": round(memory, 0),
      }));
    }
  },

  async sqlite() {
    for (const kind of KINDS) {
      const input = load(kind, MB / 2);
      const path = join(scratch(), "s.db");
      const results = await compare({
        sparktail: () => (rmSync(path, { force: true }), timeSparktail("ingest", input.folder, "--store", path)),
        "bare inserts": async () => bareInserts(path),
      });
      show(`${MB / 2} MB of ${kind}, into SQLite`, results, ({ wall, memory }) => ({
        seconds: round(wall),
        "x bare": round(wall / results["bare inserts"].wall, 2),
        "peak MB": memory && round(memory, 0),
      }));
    }
  },

  async server() {
    const server = process.env.SPARKTAIL_TEST_SEARCH_URL ? undefined : await startOpenSearch({ heap: "2g" });
    const url = server?.url ?? process.env.SPARKTAIL_TEST_SEARCH_URL;
    const inFreshIndex = async (time) => {
      const name = topicName();
      const result = await time(name);
      await fetch(`${url}/${name}*`, { method: "DELETE" });
      return result;
    };
    const indexed = async (name) =>
      (await (await fetch(`${url}/${name}/_stats/indexing`)).json())._all?.primaries.indexing?.index_total ?? 0;
    for (const kind of KINDS) {
      const input = load(kind, MB / 4);
      const results = await compare({
        sparktail: () =>
          inFreshIndex((name) => timeSparktail("ingest", input.folder, "--store", url, "--index-prefix", name)),
        ...(PEERS["Fluent Bit"] && {
          "Fluent Bit": () => inFreshIndex((name) => timePeer("Fluent Bit", input, url, name, () => indexed(name))),
        }),
      });
      show(`${MB / 4} MB of ${kind}, into the search server`, results, ({ wall, cpu }) => ({
        seconds: round(wall),
        "own CPU seconds": round(cpu),
      }));
    }
    await server?.stop();
  },

  async kafka() {
    const server = process.env.SPARKTAIL_TEST_KAFKA ? undefined : await startKafka();
    for (const kind of KINDS) {
      const input = load(kind, MB);
      let on;
      const results = await compare({
        files: () => toEndpoint(input),
        ship: () =>
          timeSparktail(
            "ship",
            input.folder,
            ...(on = ["--kafka", server?.brokers ?? process.env.SPARKTAIL_TEST_KAFKA, "--topic", topicName()]),
            "--state",
            join(scratch(), "ship.db"),
          ),
        consume: () => toEndpoint(input, "consume", ...on, "--group", topicName(), "--until-idle"),
      });
      show(`${MB} MB of ${kind}, through Kafka`, results, (result) => ({
        "MB per CPU-second": rate(input, result),
        "of files' rate": round(results.files.cpu / result.cpu, 2),
        seconds: round(result.wall),
        "peak MB": round(result.memory, 0),
      }));
    }
    await server?.stop();
  },

  async quiet() {
    const follower = start(["ingest", smallFiles(5000).folder, "--follow", "--store", join(scratch(), "s.db")]);
    await sleep(90_000);
    const before = cpuOf(follower.child.pid);
    await sleep(60_000);
    console.log(
      `\nFollowing 5,000 quiet files: ${round(((cpuOf(follower.child.pid) - before) / 60) * 100, 2)}% of a core`,
    );
    await follower.stop();
  },

  async queries() {
    const stores = {};
    for (const count of [100, 1000])
      await sparktail(
        "ingest",
        manyRuns(count).folder,
        "--store",
        (stores[count] = join(process.env.BENCH_KEEP ?? scratch(), `${count}.db`)),
      );
    const results = {};
    for (const query of [
      "stuck",
      "runs",
      "stacks",
      "search",
      "search ValueError",
      "search task",
      "search --saved socket-waits",
      "search --level ERROR",
      "search --task 7",
    ]) {
      results[query] = await compare(
        Object.fromEntries(
          Object.entries(stores).map(([count, path]) => [
            count,
            () => timeSparktail(...query.split(" "), "--store", path),
          ]),
        ),
        7,
      );
    }
    show("Queries, in milliseconds", results, ({ 100: few, 1000: many }) => ({
      "100 runs": round(few.wall * 1000, 0),
      "1,000 runs": round(many.wall * 1000, 0),
      ratio: round(many.wall / few.wall, 2),
    }));
  },

  async startup() {
    let store;
    const results = await compare(
      {
        "node -e 0": () => timeNode(["-e", "0"]),
        ingest: () => timeSparktail("ingest", logsOf("hang-http-3.5"), "--store", (store = join(scratch(), "s.db"))),
        stuck: () => timeSparktail("stuck", "--store", store),
      },
      21,
    );
    show("One corpus run", results, ({ wall }) => ({
      milliseconds: round(wall * 1000, 0),
      "x node": round(wall / results["node -e 0"].wall, 2),
    }));
  },
};

/** The same rows into the same schema, full-text index included. Only the inserts and their commits are timed. */
function bareInserts(path) {
  const [from, to] = [new Database(path), new Database(join(scratch(), "bare.db"))];
  to.pragma(`page_size = ${from.pragma("page_size", { simple: true })}`);
  to.pragma("journal_mode = WAL");
  to.pragma("synchronous = NORMAL");
  for (const sql of from
    .prepare(
      "SELECT sql FROM sqlite_schema WHERE sql NOT NULL AND name NOT LIKE 'words_%' AND name NOT LIKE 'sqlite_%'",
    )
    .pluck()
    .all())
    to.exec(sql);
  let wall = 0;
  for (const table of ["events", "tasks"]) {
    const page = from.prepare(`SELECT * FROM ${table} WHERE row > ? ORDER BY row LIMIT 100000`).raw();
    const insert = to.prepare(`INSERT INTO ${table} VALUES (${page.columns().map(() => "?")})`);
    for (let after = 0, rows; (rows = page.all(after)).length > 0; after = rows.at(-1)[0]) {
      const started = performance.now();
      to.transaction(() => {
        for (const row of rows) insert.run(...row);
        if (table === "events")
          to.prepare("INSERT INTO words (rowid, message) SELECT row, message FROM events WHERE row > ?").run(after);
      })();
      wall += (performance.now() - started) / 1000;
    }
  }
  for (const db of [from, to]) db.close();
  return { wall };
}

const wanted = process.argv.length > 2 ? process.argv.slice(2) : Object.keys(SECTIONS);
console.log(
  `${cpus().length} x ${cpus()[0].model}, Node ${process.version}; peers: ${Object.keys(PEERS).join(", ") || "none"}`,
);
for (const name of wanted) {
  if (!SECTIONS[name]) throw new Error(`no section ${name}; there are ${Object.keys(SECTIONS).join(", ")}`);
  await SECTIONS[name]();
}
