import { createHash } from "node:crypto";
import { existsSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { chmod, mkdir, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { run } from "./run.mjs";

export const CACHE = resolve(process.env.SPARKTAIL_TEST_CACHE || join(tmpdir(), "sparktail-test-cache"));

/**
 * The cache folder that `build(folder)` fills, once for each `recipe` (any JSON that decides its content).
 * It is built in place, because a conda environment cannot be moved.
 */
export async function cached(name, recipe, build) {
  const entry = `${name}-${createHash("sha256").update(JSON.stringify(recipe)).digest("hex").slice(0, 8)}`;
  const folder = join(CACHE, entry);
  const marker = join(folder, ".complete");
  if (existsSync(marker)) return folder;

  await withLock(entry, async () => {
    if (existsSync(marker)) return;
    process.stderr.write(`Preparing ${folder} (first use only)\n`);
    await rm(folder, { recursive: true, force: true });
    await build(folder);
    // Servers may run as another user, whatever our umask is.
    await run("chmod", ["-R", "a+rX", folder]);
    await writeFile(marker, "");
  });
  return folder;
}

/** Runs `work` while no other process or caller holds the lock of this name. */
export async function withLock(name, work) {
  if (await mkdir(CACHE, { recursive: true })) await chmod(CACHE, 0o755);
  const lock = join(CACHE, `${name}.lock`);
  while (!tryLock(lock)) await sleep(200);
  try {
    return await work();
  } finally {
    await rm(lock, { force: true });
  }
}

/** The lock is a symlink to its owner's pid: one atomic call both takes it and names the owner. */
function tryLock(lock) {
  try {
    symlinkSync(String(process.pid), lock);
    return true;
  } catch (error) {
    if (error.code !== "EEXIST") throw error;
  }
  // Breaking a lock is itself locked, or a second waiter could remove the one the first has just taken.
  const breaking = `${lock}.break`;
  if (isAbandoned(lock) && tryLock(breaking)) {
    if (isAbandoned(lock)) rmSync(lock);
    rmSync(breaking);
  }
  return false;
}

function isAbandoned(lock) {
  try {
    process.kill(Number(readlinkSync(lock)), 0);
    return false;
  } catch (error) {
    return error.code === "ESRCH";
  }
}
