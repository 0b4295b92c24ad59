import { spawn } from "node:child_process";
import { once } from "node:events";

/** Runs a program to its end, with `input` on stdin. A failure carries the end of what it printed. */
export async function run(program, args, { input, env, cwd } = {}) {
  const child = spawn(program, args, { cwd, env: { ...process.env, ...env } });
  let output = "";
  for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
  // A program that quits before reading its input is reported by its exit status.
  child.stdin.on("error", () => {}).end(input);

  const [code, signal] = await once(child, "close");
  if (code !== 0) throw new Error(`${program} ended with ${signal ?? code}:\n${output.slice(-4000)}`);
}
