import { describe, expect, inject, test } from "vitest";
import { logsOf, parseLines, run, RUNS, sparktail, start, treeOf } from "../support/cli.mjs";
import { faultyProxy } from "../support/faulty-proxy.mjs";
import { line } from "../support/logs.ts";
import { contents, writeTree } from "../support/pipeline.ts";
import { PLACES } from "../support/rewrites.ts";
import { elasticStore } from "../support/stores.ts";

const CORPUS = RUNS.map(logsOf);
const THREADS = ["--threads", "3"];
const untimed = ({ stderr }) => stderr.replace(/ in \S+:/, ":");

test("threads write the same events to standard output, and say the same of odd files", async () => {
  const odd = writeTree({
    "latin.log": Buffer.from(line(0, "A", "café"), "latin1"),
    "binary.log": Buffer.alloc(500, 1),
    "cut.log.gz": Buffer.of(0x1f, 0x8b, 8, 0),
  });
  const [one, many] = await Promise.all(
    [[], THREADS].map((flags) => run(["ingest", ...CORPUS, odd, "--store", "-", ...flags])),
  );
  const events = ({ stdout }) =>
    parseLines(stdout)
      .map(({ "event.ingested": _, ...event }) => JSON.stringify(event))
      .sort();
  expect(events(many)).toEqual(events(one));
  expect(untimed(many)).toBe(untimed(one));
  expect(many).toMatchObject({ code: 1, stderr: expect.stringMatching(/binary\.log[^]*latin\.log[^]*cut\.log\.gz/) });
});

test.each([
  [["--store", "s.db"], "SQLite takes one writer"],
  [["--store", "-", "--follow"], "cannot be used with"],
])("threads refuse %s", async (flags, said) => {
  expect(await run(["ingest", CORPUS[0], ...THREADS, ...flags])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining(said),
  });
});

describe.skipIf(!inject("searchUrl"))("into a search server", () => {
  const url = inject("searchUrl");
  async function ingested(paths, ...flags) {
    const { store, flags: where } = await elasticStore(url);
    const summary = untimed(await sparktail("ingest", ...paths, ...where, ...flags));
    return { summary, ...(await contents(store)) };
  }

  test.each([
    ["the corpus", () => CORPUS],
    [
      "executors that name no application",
      () => [writeTree(PLACES["Kubernetes pods, CRI"](treeOf("hang-http-3.5")).tree)],
    ],
  ])("threads store the same documents and verdicts for %s", async (_, pathsOf) => {
    const paths = pathsOf();
    const many = await ingested(paths, ...THREADS);
    expect(many.incidents).not.toEqual([]);
    expect(many).toEqual(await ingested(paths));
  });

  test("a refusal in a thread is one line", async () => {
    const proxy = await faultyProxy(url, ({ isBulk }) => (isBulk ? { status: 401, body: {} } : undefined));
    const { prefix } = await elasticStore(url);
    expect(await run(["ingest", ...CORPUS, "--store", proxy.url, "--index-prefix", prefix, ...THREADS])).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^sparktail: .*\(401\).*\n$/),
    });
    await proxy.close();
  });

  test("a signal stops them, and the same command adds the rest", async () => {
    const proxy = await faultyProxy(
      url,
      ({ isBulk }) => void (isBulk && !command.child.killed && command.child.kill()),
    );
    const { store, prefix, flags } = await elasticStore(url);
    // Each is more than a thread can send without waiting for a reply.
    const logs = writeTree(
      Object.fromEntries(["a", "b", "c"].map((name) => [`${name}.log`, line(0, name, "x".repeat(2000)).repeat(6000)])),
    );
    const command = start(["ingest", logs, "--store", proxy.url, "--index-prefix", prefix, ...THREADS]);
    expect(await command.exited).toBe(1);
    expect(command.stderr).toContain("stopped before the end");
    await proxy.close();
    const stored = async () => (await store.group("events", ["log.logger"])).map(({ count }) => count);
    expect(Math.max(...(await stored()))).toBeLessThan(6000);
    await sparktail("ingest", logs, ...flags, ...THREADS);
    expect(await stored()).toEqual([6000, 6000, 6000]);
  });
});
