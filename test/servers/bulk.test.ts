import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, inject, test } from "vitest";
import { logsOf, parseLines, rows, run, scratch, sparktail, start, until } from "../support/cli.mjs";
import { faultyProxy } from "../support/faulty-proxy.mjs";
import { line } from "../support/logs.ts";
import { writeTree } from "../support/pipeline.ts";
import { uniqueName } from "../support/stores.ts";

const url = inject("searchUrl");
const LOGS = logsOf("failures-3.5");
const EVENTS = parseLines((await sparktail("ingest", LOGS, "--store", "-")).stdout).length;
const itemsOf = (body) => body.toString().match(/^\{"index".*\n.*\n|^\{"delete".*\n/gm);

describe.skipIf(!url)("faults between sparktail and the real server", () => {
  let proxy;
  afterEach(() => proxy?.close());

  async function through(fault, logs = LOGS) {
    proxy = await faultyProxy(url, fault);
    const [prefix, dead] = [["--index-prefix", uniqueName()], join(scratch(), "dead.ndjson")];
    return {
      dead,
      direct: ["--store", url, ...prefix],
      args: ["ingest", logs, "--store", proxy.url, ...prefix, "--dead-letters", dead],
      count: async () => (await rows("search", "--limit", "0", "--store", url, ...prefix)).length,
    };
  }

  /** Keeps the chosen items from the server, and reports this error for them. */
  const refusing = (body, isRefused, status, type) => {
    const items = itemsOf(body);
    const refused = items.map(isRefused);
    const merge = (real) => ({
      errors: true,
      items: refused.map((each) => (each ? { index: { status, error: { type, reason: "injected" } } } : real.shift())),
    });
    if (refused.every(Boolean)) return { status: 200, body: merge([]) };
    return {
      send: items.filter((_, index) => !refused[index]).join(""),
      after: (reply) => void (reply.body = merge(reply.body.items)),
    };
  };

  test.each([
    [429, "es_rejected_execution_exception"],
    [503, "unavailable_shards_exception"],
    [403, "cluster_block_exception"],
    [400, "index_closed_exception"],
    [400, "validation_exception"],
    [404, "index_not_found_exception"],
  ])("items refused with %i %s are sent again, and only they", async (status, type) => {
    const sizes = [];
    const { args, count, dead } = await through(
      ({ isBulk, body }) =>
        (isBulk && sizes.push(itemsOf(body).length) === 1 && refusing(body, (_, index) => index < 7, status, type)) ||
        undefined,
    );
    await sparktail(...args);
    expect([sizes[1], await count(), existsSync(dead)]).toEqual([7, EVENTS, false]);
  });

  test.each([
    ["a 429 for the whole request", { status: 429 }],
    ["a 502", { status: 502 }],
    ["a reply that is lost after the write", { after: () => "drop" }],
  ])("%s doubles and loses nothing", async (_, fault) => {
    let requests = 0;
    const { args, count } = await through(({ isBulk }) => (isBulk && requests++ % 2 === 0 ? fault : undefined));
    await sparktail(...args);
    expect(await count()).toBe(EVENTS);
  });

  test("what can never succeed is dead-lettered once, and can be replayed", async () => {
    const { args, count, dead, direct } = await through(({ isBulk, body }) =>
      isBulk
        ? refusing(
            body,
            (item) => /-events-.*\n.*"message":"Submitted application/.test(item),
            400,
            "document_parsing_exception",
          )
        : undefined,
    );
    expect(await run(args)).toMatchObject({
      code: 1,
      stderr: expect.stringContaining(`1 item could not be stored, and went to ${dead}`),
    });
    expect(await count()).toBe(EVENTS - 1);
    await sparktail("replay", dead, ...direct);
    expect(await count()).toBe(EVENTS);
  });

  test("a 413 halves the request, and a lone document that is too large is dead-lettered", async () => {
    const text = Array.from({ length: 2000 }, (_, second) =>
      line(second, "A", second === 700 ? "big ".repeat(80_000) : "small"),
    ).join("");
    const { args, count, dead } = await through(
      ({ body }) => (body.length > 200_000 ? { status: 413 } : undefined),
      writeTree({ "a.log": text }),
    );
    expect((await run(args)).code).toBe(1);
    expect([await count(), parseLines(readFileSync(dead, "utf8"))]).toMatchObject([
      1999,
      [{ reason: expect.stringContaining("413") }],
    ]);
  });

  test("a follower waits out a 401, and a kill meanwhile loses nothing", async () => {
    let refusals = 0;
    let refuse = true;
    const { args, count } = await through(({ isBulk }) =>
      isBulk && refuse && ++refusals ? { status: 401 } : undefined,
    );
    const first = start([...args, "--follow"]);
    await until(() => refusals >= 3);
    expect(first.stderr).toContain("refused the credentials");
    await first.stop("SIGKILL");

    const second = start([...args, "--follow"]);
    await until(() => second.stderr.includes("retrying"));
    refuse = false;
    await until(async () => (await count()) === EVENTS);
    expect(await second.stop()).toBe(0);
  });

  test("a replay with no checkpoints finds the same IDs in the same dated index", async () => {
    const prefix = uniqueName();
    const flags = ["--store", url, "--index-prefix", prefix];
    await sparktail("ingest", LOGS, ...flags);
    await fetch(`${url}/${prefix}-checkpoints`, { method: "DELETE" });
    await sparktail("ingest", LOGS, ...flags);
    const indices = await (await fetch(`${url}/_cat/indices/${prefix}-events-*?format=json`)).json();
    expect(indices).toMatchObject([{ index: `${prefix}-events-2027.01.02`, "docs.count": String(EVENTS) }]);
  });
});
