import { join } from "node:path";
import { gunzipSync } from "node:zlib";
import { expect, inject, onTestFinished, test } from "vitest";
import { logsOf, RUNS, scratch, sparktail } from "../support/cli.mjs";

const searchUrl = inject("searchUrl");

async function reportData(store: string[]): Promise<object[]> {
  await sparktail("ingest", ...RUNS.map(logsOf), ...store);
  const { stdout } = await sparktail("report", "--out", "-", ...store);
  return Array.from(stdout.matchAll(/<script type="text\/plain" id="[\w-]+">([^<]+)/g), ([, packed]) => ({
    ...JSON.parse(gunzipSync(Buffer.from(packed!, "base64")).toString()),
    written: undefined,
  }));
}

test.skipIf(!searchUrl)("a report from Elasticsearch has the same data as one from SQLite", async () => {
  const prefix = `report-${process.pid}-${Date.now()}`;
  onTestFinished(async () => {
    const indices = (await (await fetch(`${searchUrl}/${prefix}-*/_settings`)).json()) as object;
    for (const index of Object.keys(indices)) await fetch(`${searchUrl}/${index}`, { method: "DELETE" });
    await fetch(`${searchUrl}/_index_template/${prefix}-*`, { method: "DELETE" });
  });
  const fromSqlite = await reportData(["--store", join(scratch(), "store.db")]);
  expect(fromSqlite.length).toBeGreaterThan(RUNS.length);
  expect(await reportData(["--store", searchUrl, "--index-prefix", prefix])).toEqual(fromSqlite);
});
