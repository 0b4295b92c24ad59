import { existsSync } from "node:fs";
import { delimiter, resolve } from "node:path";

/** The full path of a program on the PATH, or undefined. */
export function which(program) {
  return (process.env.PATH ?? "")
    .split(delimiter)
    .map((folder) => resolve(folder, program))
    .find((path) => existsSync(path));
}

/**
 * Whether to skip the tests of `what`, as in `describe.skipIf(lacks("Chromium", ["chromium"]))`.
 * With CI=true it throws instead, so that a green run means every test ran.
 *
 * @param {string} what
 * @param {string[] | boolean} needs The programs it needs, or the result of the caller's own check for it.
 */
export function lacks(what, needs) {
  const missing = Array.isArray(needs) ? needs.filter((program) => !which(program)) : [];
  if (needs && missing.length === 0) return false;

  const problem = `${what} is not available${needs ? ` (not on the PATH: ${missing.join(", ")})` : ""}`;
  if (process.env.CI === "true") throw new Error(`${problem}, and with CI=true its tests may not be skipped.`);
  // Not console.warn: vitest can hide the console output of a file whose tests are all skipped.
  process.stderr.write(`${problem}: skipping its tests.\n`);
  return true;
}
