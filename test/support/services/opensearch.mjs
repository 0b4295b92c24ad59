import { join } from "node:path";
import { condaEnv } from "./conda.mjs";
import { copyHome, isHealthy, writeSettings } from "./search-node.mjs";
import { startServer } from "./server.mjs";

export const OPENSEARCH_NEEDS = ["micromamba"];

/** Starts one OpenSearch node. `heap` is a JVM size, such as "2g". */
export async function startOpenSearch({ heap = "512m" } = {}) {
  const prefix = await condaEnv("opensearch", ["opensearch=3.5.0", "openjdk=21"]);

  return startServer("opensearch", async (home) => {
    await copyHome(join(prefix, "libexec/opensearch"), home);
    const details = { url: `http://${await writeSettings(join(home, "config/opensearch.yml"))}` };
    return {
      command: [join(home, "bin/opensearch")],
      env: {
        OPENSEARCH_JAVA_HOME: join(prefix, "lib/jvm"),
        OPENSEARCH_JAVA_OPTS: `-Xms${heap} -Xmx${heap}`,
        OPENSEARCH_TMPDIR: join(home, "tmp"),
      },
      isReady: () => isHealthy(details),
      details,
    };
  });
}
