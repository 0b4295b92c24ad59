import { execFile } from "node:child_process";
import { existsSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { beforeAll, expect, test } from "vitest";
import { logsOf, ROOT, rows, run, scratch, sparktail } from "./support/cli.mjs";

const store = join(scratch(), "store.db");
beforeAll(() => sparktail("ingest", logsOf("hang-http-3.5"), logsOf("failures-3.5"), "--store", store), 120_000);

test("writes sparktail-report.html by default, and prints its path", async () => {
  const cwd = scratch();
  const { stdout } = await run(["report", "--store", store], { cwd });
  expect(stdout).toMatch(/sparktail-report\.html\n$/);
  expect(readFileSync(join(cwd, "sparktail-report.html"), "utf8")).toContain("<title>2 runs");
});

test("--json describes the file, and --name chooses its runs", async () => {
  const path = join(scratch(), "out.html");
  const described = await rows("report", "--store", store, "--out", path, "--name", "load-orders");
  expect(described).toEqual([{ path, bytes: statSync(path).size, runs: 1 }]);
});

test("--out - writes the page, with the licences of what it bundles", async () => {
  const { stdout } = await sparktail("report", "--store", store, "--out", "-");
  expect(stdout).toMatch(/^<!doctype html>[^]*<\/html>\n$/);
  for (const notice of ["Jason Miller", "Mike Bostock", "SIL OPEN FONT LICENSE"]) expect(stdout).toContain(notice);
});

test.each([
  [["--app", "nope"], "the store has no runs of nope"],
  [["--until", "2001-01-01"], "the store has no runs that match"],
  [["--out", store], "that is the store"],
  [["--out", "no/such/folder.html"], "no such file or directory"],
])("%j fails in one line, and writes nothing", async (args, message) => {
  const cwd = scratch();
  const { code, stderr } = await run(["report", "--store", store, ...args], { cwd });
  expect([code, stderr.trimEnd().split("\n")]).toEqual([1, [expect.stringContaining(message)]]);
  expect(existsSync(join(cwd, "sparktail-report.html"))).toBe(false);
  expect(await rows("runs", "--store", store)).toHaveLength(2);
});

test("the demo names the hang and writes its report, whatever the reader's settings", async () => {
  const env = { ...process.env, NO_COLOR: "1", SPARKTAIL_APP: "another", SPARKTAIL_STUCK_AFTER: "1h" };
  const { stdout } = await promisify(execFile)("node", [join(ROOT, "scripts/demo.mjs")], { env, cwd: scratch() });
  expect(stdout).toMatch(/STUCK.*\(TID 13\).*\n.*waiting on a socket in call_llm/);
  const path = join(ROOT, ".demo/report.html");
  expect(stdout).toContain(path);
  expect(readFileSync(path, "utf8")).toContain("A task hung for");
});
