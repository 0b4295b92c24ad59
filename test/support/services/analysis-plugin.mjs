import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { cached } from "./cache.mjs";
import { javaHome } from "./conda.mjs";
import { run } from "./run.mjs";

const SOURCE = fileURLToPath(new URL("java/TestAnalysisPlugin.java", import.meta.url));

/** The plugin's folder, compiled for one Elasticsearch version. It does no I/O, so it needs no entitlements. */
export async function analysisPlugin(version, distribution) {
  const bin = join(await javaHome(), "bin");
  const descriptor = [
    "name=test-analysis",
    "description=Stands in for parts of analysis-common",
    "version=1",
    "classname=sparktail.TestAnalysisPlugin",
    "java.version=21",
    `elasticsearch.version=${version}`,
  ].join("\n");

  return cached(`test-analysis-${version}`, [descriptor, await readFile(SOURCE, "utf8")], async (folder) => {
    const classes = join(folder, "classes");
    await run(join(bin, "javac"), ["-proc:none", "-cp", join(distribution, "lib/*"), "-d", classes, SOURCE]);
    await run(join(bin, "jar"), ["cf", join(folder, "test-analysis.jar"), "-C", classes, "."]);
    await writeFile(join(folder, "plugin-descriptor.properties"), descriptor);
  });
}
