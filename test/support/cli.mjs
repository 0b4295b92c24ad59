// Runs the built command, as a user would.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { gunzipSync } from "node:zlib";

export const ROOT = fileURLToPath(new URL("../..", import.meta.url));
export const BIN = process.env.SPARKTAIL_TEST_BIN ?? join(ROOT, "dist/sparktail.js");
export const RUNS = readdirSync(join(ROOT, "test/corpus"));

export const logsOf = (run) => join(ROOT, "test/corpus", run, "logs");
export const truthOf = (run) => JSON.parse(readFileSync(join(ROOT, "test/corpus", run, "truth.json"), "utf8"));

/** A corpus run as `{path: text}`, with rolled files joined. */
export function treeOf(run) {
  const tree = {};
  const names = readdirSync(logsOf(run), { recursive: true }).filter((name) => /driver\.log|std/.test(name));
  for (const name of names.sort().reverse()) {
    const bytes = readFileSync(join(logsOf(run), name));
    const active = name.replace(/--.*/, "");
    tree[active] = (tree[active] ?? "") + (name.endsWith(".gz") ? gunzipSync(bytes) : bytes);
  }
  return tree;
}

const scratchRoot = mkdtempSync(join(process.env.SPARKTAIL_TEST_SCRATCH ?? tmpdir(), "sparktail-test-"));
const children = new Set();
process.on("exit", () => {
  for (const child of children) child.kill("SIGKILL");
  rmSync(scratchRoot, { recursive: true, force: true });
});

export const scratch = () => mkdtempSync(join(scratchRoot, "t"));

const environment = (env) => ({ ...process.env, NO_COLOR: "1", TZ: "UTC", ...env });

/** Resolves with the exit code, whatever it is. */
export function run(args, { env, input, cwd = scratchRoot, nodeArgs = [] } = {}) {
  return new Promise((resolve) => {
    const options = { env: environment(env), cwd, maxBuffer: 2 ** 30 };
    const child = execFile("node", [...nodeArgs, BIN, ...args], options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, stderr }),
    );
    child.stdin.on("error", () => {}).end(input);
  });
}

/** Throws unless it succeeds. */
export async function sparktail(...args) {
  const result = await run(args);
  if (result.code !== 0) throw new Error(`sparktail ${args.join(" ")} gave ${result.code}:\n${result.stderr}`);
  return result;
}

export const parseLines = (text) =>
  text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
export const rows = async (...args) => parseLines((await sparktail(...args, "--json")).stdout);

/** For commands that keep running. `stop` resolves with the exit code. */
export function start(args, { env, cwd = scratchRoot, command = ["node"] } = {}) {
  const child = spawn(command[0], [...command.slice(1), BIN, ...args], { env: environment(env), cwd });
  children.add(child);
  const started = { child, stdout: "", stderr: "" };
  child.stdout.setEncoding("utf8").on("data", (text) => (started.stdout += text));
  child.stderr.setEncoding("utf8").on("data", (text) => (started.stderr += text));
  started.exited = once(child, "close").then(([code, signal]) => (children.delete(child), code ?? signal));
  started.stop = (signal = "SIGTERM") => (child.kill(signal), started.exited);
  return started;
}

/** Polls until `check` gives something truthy without throwing. */
export async function until(check, timeoutMs = 30_000) {
  for (const deadline = Date.now() + timeoutMs; ; await sleep(100)) {
    try {
      const result = await check();
      if (result) return result;
      if (Date.now() > deadline) throw new Error(`still not true: ${check}`);
    } catch (error) {
      if (Date.now() > deadline) throw error;
    }
  }
}
