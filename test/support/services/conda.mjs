import { join } from "node:path";
import { CACHE, cached, withLock } from "./cache.mjs";
import { run } from "./run.mjs";

/** The prefix of an environment holding these conda-forge packages, such as `["pyspark=4.1"]`. */
export function condaEnv(name, specs) {
  return cached(name, specs, (prefix) =>
    // Environments share the unpacked packages.
    withLock("conda", () =>
      run("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", ...specs], {
        env: { CONDA_PKGS_DIRS: join(CACHE, "conda-packages") },
      }),
    ),
  );
}

/** The JAVA_HOME of every server: the system's Java may be too old for them. */
export async function javaHome() {
  return join(await condaEnv("jdk", ["openjdk=21"]), "lib/jvm");
}
