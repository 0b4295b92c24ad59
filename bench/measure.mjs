// Times processes, through Linux's /proc and bash.
import { execFile, fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { BIN } from "../test/support/cli.mjs";

export const ROUNDS = Number(process.env.BENCH_ROUNDS ?? 3);

/** User and system time of all its threads, in seconds. */
export function cpuOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1].split(" ");
  return (Number(fields[11]) + Number(fields[12])) / 100;
}

export const memoryOf = (pid, field = "VmHWM") =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1]) / 1024;

/** Runs node to its end, with stdout thrown away. Gives seconds of CPU and of the clock, and peak MB. */
export async function timeNode(args) {
  const started = performance.now();
  const { stderr } = await promisify(execFile)("bash", [
    "-c",
    'exec node "$@" > /dev/null',
    "-",
    "-r",
    fileURLToPath(new URL("usage.cjs", import.meta.url)),
    ...args,
  ]);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr.trim().split("\n").at(-1));
  return {
    cpu: (userCPUTime + systemCPUTime) / 1e6,
    wall: (performance.now() - started) / 1000,
    memory: maxRSS / 1024,
    stderr,
  };
}

export const timeSparktail = (...args) => timeNode([BIN, ...args]);

/** Takes the contenders in turn, round after round, and gives each one's medians. */
export async function compare(contenders, rounds = ROUNDS) {
  const results = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  for (let round = 0; round < rounds; round++)
    for (const [name, measure] of Object.entries(contenders)) results[name].push(await measure());
  const median = (all, key) => all.map((each) => each[key]).sort((a, b) => a - b)[all.length >> 1];
  return Object.fromEntries(
    Object.entries(results).map(([name, all]) => [
      name,
      { cpu: median(all, "cpu"), wall: median(all, "wall"), memory: median(all, "memory") },
    ]),
  );
}

export async function startEndpoint() {
  const child = fork(fileURLToPath(new URL("endpoint.mjs", import.meta.url)));
  const [port] = await once(child, "message");
  child.unref();
  child.channel.unref();
  const url = `http://127.0.0.1:${port}`;
  return {
    url,
    clear: () => fetch(`${url}/tally`, { method: "DELETE" }),
    tally: async () => (await fetch(`${url}/tally`)).json(),
  };
}
