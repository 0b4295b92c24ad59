import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ROOT, run, scratch, sparktail } from "./support/cli.mjs";

/** The arguments that a shell makes of what the command prints. */
async function probe(...args: string[]) {
  const out = join(scratch(), "it's here");
  const { stdout } = await sparktail("probe", "--out", out, ...args);
  const words = execFileSync("sh", ["-c", `printf '%s\\n' ${stdout}`], { encoding: "utf8" })
    .trim()
    .split("\n");
  return { out, words };
}

test("writes the probe, and prints settings that survive a shell", async () => {
  const { out, words } = await probe("--spark", "4.1.2", "--every", "1.5s");
  const file = join(out, "pyspark_sparktail.py");
  expect(readdirSync(out)).toEqual(["pyspark_sparktail.py"]);
  expect(readFileSync(file, "utf8")).toBe(readFileSync(join(ROOT, "probe/pyspark_sparktail.py"), "utf8"));
  expect(words).toEqual([
    ...["--py-files", file],
    ...["--conf", "spark.python.worker.module=pyspark_sparktail"],
    ...["--conf", `spark.executorEnv.PYTHONPATH=${out}:..`],
    ...["--conf", "spark.executorEnv.SPARKTAIL_PROBE_SECONDS=1.5"],
  ]);
});

test.each([[["--spark", "3.5"]], [[]]])("replaces the daemon unless Spark is known to be 4: %j", async (args) => {
  expect((await probe(...args)).words).toContain("spark.python.daemon.module=pyspark_sparktail");
});

test.each([
  ["3.2", "log4j.properties", "log4j.configuration"],
  ["3.3", "log4j2.properties", "log4j.configurationFile"],
  ["4.0", "log4j2.properties", "log4j.configurationFile"],
])("Spark %s gets %s", async (version, file, property) => {
  const { out, words } = await probe("--spark", version, "--log4j");
  expect(readdirSync(out)).toEqual([file, "pyspark_sparktail.py"]);
  expect(words).toContain(`spark.executor.extraJavaOptions=-D${property}=file://${encodeURI(out)}/${file}`);
});

test.each([
  [["--spark", "latest"], "such as 3.5"],
  [["--spark", "2.4"], "from 3.0 on"],
  [["--every", "100ms"], "1s or more"],
  [["--log4j"], "needs --spark"],
  [["--out", "taken"], "EEXIST"],
])("refuses %j, and writes nothing", async (args, message) => {
  const cwd = scratch();
  writeFileSync(join(cwd, "taken"), "");
  expect(await run(["probe", ...args], { cwd })).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining(message),
  });
  expect(readdirSync(cwd)).toEqual(["taken"]);
});
