// Makes a fresh clone runnable: installs the dependencies if need be, and builds.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const modified = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

// Installing builds too, through the prepare script.
if (modified("node_modules/.package-lock.json") + 5000 < modified("package-lock.json"))
  execSync("npm ci --include=dev", { stdio: ["ignore", 2, 2] });
else await import("./build.mjs");
