import { spawn } from "node:child_process";
import { once } from "node:events";
import { closeSync, openSync, readFileSync, rmSync } from "node:fs";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { run } from "./run.mjs";

const BOOT_TIMEOUT_MS = 240_000;

// OpenSearch and Elasticsearch refuse to run as root.
const NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : undefined;

// Kills the server's process group once our end of its stdin closes, which happens even if we get SIGKILL.
const WATCHDOG = 'exec 3<&0; (read -r _ <&3; kill -s KILL 0) & exec "$@" </dev/null 3<&-';

/**
 * Runs a server in a new temporary folder, and resolves once it is ready.
 *
 * `prepare(folder)` fills the folder and returns `{ command, env, isReady, details }`.
 * `isReady(log)` is polled with the output of the current boot. `details` become part of the result.
 */
export async function startServer(name, prepare) {
  const folder = await mkdtemp(join(tmpdir(), `sparktail-${name}-`));
  const logFile = join(folder, "console.log");
  let plan, child;

  async function boot() {
    child = launch(plan, folder, logFile);
    const deadline = Date.now() + BOOT_TIMEOUT_MS;
    for (;;) {
      await sleep(250);
      const log = readFileSync(logFile, "utf8");
      if (!isRunning(child)) throw new Error(`${name} exited while starting:\n${log.slice(-4000)}`);
      if (Date.now() > deadline) throw new Error(`${name} was not ready in time:\n${log.slice(-4000)}`);
      if (await plan.isReady(log)) return;
    }
  }

  function discard() {
    if (isRunning(child)) process.kill(-child.pid, "SIGKILL");
    rmSync(folder, { recursive: true, force: true, maxRetries: 5 });
  }

  async function stop() {
    await kill(child);
    discard();
    process.off("exit", discard);
  }

  /** A crash, then a start on the same ports and data. The outage lasts until `whileDown` has finished. */
  async function restart(whileDown) {
    await kill(child);
    try {
      await whileDown?.();
    } finally {
      await boot();
    }
  }

  process.on("exit", discard);
  try {
    plan = await prepare(folder);
    if (NOBODY) await run("chown", ["-R", `${NOBODY.uid}:${NOBODY.gid}`, folder]);
    await boot();
  } catch (error) {
    await stop();
    throw error;
  }

  return {
    ...plan.details,
    folder,
    logFile,
    stop,
    restart,
    get pid() {
      return child.pid;
    },
  };
}

function launch({ command, env }, folder, logFile) {
  // A file, not a pipe: a test that blocks its event loop must not block the server.
  const log = openSync(logFile, "w");
  const child = spawn("sh", ["-c", WATCHDOG, "sh", ...command], {
    cwd: folder,
    env: { PATH: process.env.PATH, HOME: folder, ...env },
    stdio: ["pipe", log, log],
    detached: true,
    ...NOBODY,
  });
  closeSync(log);
  // A server that nobody stops must not keep the run alive.
  child.unref();
  child.stdin.unref();
  return child;
}

function isRunning(child) {
  return child?.exitCode === null && child.signalCode === null;
}

async function kill(child) {
  if (!isRunning(child)) return;
  child.ref();
  // The whole group: Elasticsearch's launcher runs the server as its own child.
  process.kill(-child.pid, "SIGKILL");
  await once(child, "exit");
}
