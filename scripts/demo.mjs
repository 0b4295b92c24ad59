// `npm start`: finds the hang in the bundled run, and writes its report.
import { execFileSync } from "node:child_process";
import { mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));
const bin = process.env.SPARKTAIL_TEST_BIN ?? join(root, "dist/sparktail.js");
// The reader's own settings would change what the demo finds, or where it writes.
const env = Object.fromEntries(Object.entries(process.env).filter(([name]) => !name.startsWith("SPARKTAIL_")));

function sparktail(...args) {
  const line = [...args, "--store", ".demo/sparktail.db"];
  console.log(`\n$ sparktail ${line.join(" ")}`);
  execFileSync(process.execPath, [bin, ...line], { cwd: root, env, stdio: "inherit" });
}

rmSync(join(root, ".demo"), { recursive: true, force: true });
mkdirSync(join(root, ".demo"));
sparktail("ingest", "examples/hang-http-3.5");
sparktail("stuck");
sparktail("report", "--out", ".demo/report.html");
console.log("\nOpen that file in a browser.");
