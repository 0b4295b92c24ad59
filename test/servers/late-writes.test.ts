// A half line is stored under an ID that the whole line doesn't have, so it has to be taken back.
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, inject, test } from "vitest";
import { scratch, sparktail, start, until } from "../support/cli.mjs";
import { faultyProxy } from "../support/faulty-proxy.mjs";
import { createTopic } from "../support/kafka.mjs";
import { line } from "../support/logs.ts";
import { contents, readTree, writeTree } from "../support/pipeline.ts";
import { elasticStore } from "../support/stores.ts";

const [url, brokers] = [inject("searchUrl"), inject("kafkaBrokers")];
const WHOLE = { "a.log": line(0, "A", "first") + line(1, "A", "second and whole") + line(2, "A", "third") };
const HALF = { "a.log": WHOLE["a.log"].split(" and whole")[0] };

async function expectOnlyTheWhole(store) {
  const [{ events, runs }, clean] = [await contents(store), await readTree(WHOLE, { stuckAfter: 60_000 })];
  expect(events).toEqual(clean.events);
  expect(runs).toEqual(clean.runs);
}

/** Holds up the first write of a stream's checkpoint. */
async function gate(mayGoOn = () => true) {
  const state = { reached: false, open: false };
  const proxy = await faultyProxy(url, async ({ isBulk, body }) => {
    if (state.reached && !mayGoOn(body.toString())) return { status: 503 };
    if (!isBulk || !body.includes("provisional")) return;
    state.reached = true;
    await until(() => state.open, 120_000);
  });
  return Object.assign(state, proxy);
}

describe.skipIf(!url)("a half line stays away", () => {
  test("when the request that stored it arrives again, late", async () => {
    const { store, prefix, flags } = await elasticStore(url);
    const requests = [];
    const proxy = await faultyProxy(url, ({ isBulk, body }) => void (isBulk && requests.push(body)));
    const folder = writeTree(HALF);
    await sparktail("ingest", folder, "--store", proxy.url, "--index-prefix", prefix);
    proxy.close();
    await sparktail("ingest", writeTree(WHOLE, folder), ...flags);
    const late = requests.filter((body) => body.includes(`"${prefix}-events-`));
    expect(late).toHaveLength(1);
    await fetch(`${url}/_bulk`, { method: "POST", body: late[0], headers: { "content-type": "application/json" } });
    await expectOnlyTheWhole(store);
  });

  test.skipIf(!brokers)("when a consumer commits it after its partition's next owner has begun", async () => {
    const { store, prefix } = await elasticStore(url);
    const on = ["--kafka", brokers, "--topic", await createTopic(brokers, 1)];
    const [folder, state] = [scratch(), join(scratch(), "ship.db")];
    const ship = (tree) => sparktail("ship", writeTree(tree, folder), ...on, "--state", state);
    const consume = (through, ...flags) =>
      start([
        "consume",
        ...on,
        "--group",
        prefix,
        "--session-timeout",
        "6s",
        "--store",
        through.url,
        "--index-prefix",
        prefix,
        ...flags,
      ]);
    // The former owner ends its one commit, and gets no chance to mend it.
    const formerGate = await gate((body) => !/provisional|"delete"/.test(body));
    const nextGate = await gate();

    await ship(HALF);
    const former = consume(formerGate);
    await until(() => formerGate.reached);
    former.child.kill("SIGSTOP");
    await ship(WHOLE);
    const next = consume(nextGate, "--until-idle");
    await until(() => nextGate.reached, 60_000);
    formerGate.open = true;
    former.child.kill("SIGCONT");
    await sleep(3000);
    await former.stop("SIGKILL");
    nextGate.open = true;

    expect(await next.exited).toBe(0);
    // The former owner may have won the partition back before it was killed, which leaves the rest to whoever comes next.
    expect(await consume({ url }, "--until-idle").exited).toBe(0);
    await expectOnlyTheWhole(store);
    for (const each of [formerGate, nextGate]) each.close();
  });
});
