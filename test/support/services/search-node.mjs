// What OpenSearch and Elasticsearch have in common.
import { cp, mkdir, readFile, writeFile } from "node:fs/promises";
import http from "node:http";
import https from "node:https";
import { join } from "node:path";
import { freePorts, HOST } from "./ports.mjs";

/** Both servers write inside their home, so each node gets a copy of the distribution. */
export async function copyHome(distribution, folder) {
  await cp(distribution, folder, { recursive: true });
  for (const name of ["logs", "plugins", "tmp"]) await mkdir(join(folder, name), { recursive: true });
}

/** Configures a single node on loopback, and returns its `host:port`. */
export async function writeSettings(file, extra) {
  const [httpPort, transportPort] = await freePorts(2);
  const settings = {
    "discovery.type": "single-node",
    "network.host": HOST,
    "http.port": httpPort,
    "transport.port": transportPort,
    // A nearly full disk would otherwise make every index read-only.
    "cluster.routing.allocation.disk.threshold_enabled": false,
    // Tests share a node, and each makes its own daily indices.
    "cluster.max_shards_per_node": 10_000,
    ...extra,
  };
  const lines = Object.entries(settings).map(([key, value]) => `${key}: ${JSON.stringify(value)}\n`);
  await writeFile(file, lines.join(""));
  return `${HOST}:${httpPort}`;
}

/** Whether every primary shard is up. It avoids fetch, which cannot be given a CA. */
export async function isHealthy({ url, caFile, username, password }) {
  const options = { agent: false, signal: AbortSignal.timeout(5000) };
  if (caFile) Object.assign(options, { ca: await readFile(caFile), auth: `${username}:${password}` });
  return new Promise((resolve) => {
    (caFile ? https : http)
      .get(`${url}/_cluster/health?wait_for_status=yellow&timeout=1s`, options, (response) =>
        resolve(response.resume().statusCode === 200),
      )
      .on("error", () => resolve(false));
  });
}
