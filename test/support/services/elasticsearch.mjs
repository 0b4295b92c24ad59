import { randomUUID } from "node:crypto";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { cached } from "./cache.mjs";
import { createCertificates } from "./certificates.mjs";
import { analysisPlugin } from "./analysis-plugin.mjs";
import { javaHome } from "./conda.mjs";
import { mavenArtifacts } from "./maven.mjs";
import { run } from "./run.mjs";
import { copyHome, isHealthy, writeSettings } from "./search-node.mjs";
import { startServer } from "./server.mjs";

export const ELASTICSEARCH_NEEDS = ["micromamba", "mvn", "unzip", "openssl"];
export const ELASTICSEARCH_VERSIONS = ["8.19.21", "9.2.0"];

/**
 * Starts one node of Elasticsearch's test distribution: the real core and security, but few modules
 * (no ILM, no Painless, no `GET /`). With `secure` it speaks HTTPS and wants a password or an API key.
 */
export async function startElasticsearch({ version = ELASTICSEARCH_VERSIONS[0], secure = false, heap = "512m" } = {}) {
  const [java, distribution] = await Promise.all([javaHome(), download(version)]);
  const plugin = await analysisPlugin(version, distribution);

  return startServer("elasticsearch", async (home) => {
    await copyHome(distribution, home);
    await cp(plugin, join(home, "plugins/test-analysis"), { recursive: true });

    const env = { ES_JAVA_HOME: java, ES_JAVA_OPTS: `-Xms${heap} -Xmx${heap}`, ES_TMPDIR: join(home, "tmp") };
    const { settings, access } = secure ? await setUpSecurity(home, env) : {};
    const address = await writeSettings(join(home, "config/elasticsearch.yml"), {
      "xpack.security.enabled": secure,
      ...settings,
    });
    const details = { url: `${secure ? "https" : "http"}://${address}`, version, ...access };
    return { command: [join(home, "bin/elasticsearch")], env, isReady: () => isHealthy(details), details };
  });
}

async function download(version) {
  const name = `elasticsearch-${version}`;
  const artifact = `org.elasticsearch.distribution.integ-test-zip:elasticsearch:${version}:zip`;
  const unpacked = await cached(name, artifact, async (folder) => {
    const zip = join(await mavenArtifacts(`${name}-zip`, [artifact]), `${name}.zip`);
    await run("unzip", ["-q", zip, "-d", folder]);
  });
  return join(unpacked, name);
}

async function setUpSecurity(home, env) {
  // Elasticsearch reads keys only from its config folder.
  const { caFile, certFile, keyFile } = await createCertificates(join(home, "config"));
  const [username, password] = ["sparktail", randomUUID()];
  await run(join(home, "bin/elasticsearch-users"), ["useradd", username, "-p", password, "-r", "superuser"], { env });
  return {
    access: { caFile, username, password },
    settings: {
      "xpack.security.authc.api_key.enabled": true,
      "xpack.security.http.ssl.enabled": true,
      "xpack.security.http.ssl.certificate": certFile,
      "xpack.security.http.ssl.key": keyFile,
    },
  };
}
