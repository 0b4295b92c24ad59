import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { CACHE, cached, withLock } from "./cache.mjs";
import { run } from "./run.mjs";

const COPY_DEPENDENCIES = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies";

/** A folder holding these artifacts (`group:artifact:version[:type]`) and all they need at run time. */
export function mavenArtifacts(name, coordinates) {
  return cached(name, coordinates, async (folder) => {
    await mkdir(folder);
    await writeFile(join(folder, "pom.xml"), pom(coordinates));
    const paths = [`-Dmaven.repo.local=${join(CACHE, "maven-repository")}`, `-DoutputDirectory=${folder}`];
    // Maven does not guard its local repository against a second process.
    await withLock("maven", () =>
      run("mvn", ["-B", "-q", COPY_DEPENDENCIES, "-DincludeScope=runtime", ...paths], { cwd: folder }),
    );
  });
}

function pom(coordinates) {
  const identify = (coordinate) => {
    const [group, artifact, version] = coordinate.split(":");
    return `<groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version>`;
  };
  const dependencies = coordinates.map(
    (coordinate) => `<dependency>${identify(coordinate)}<type>${coordinate.split(":")[3] ?? "jar"}</type></dependency>`,
  );
  return `<project>
    <modelVersion>4.0.0</modelVersion>
    ${identify("sparktail:downloads:0")}
    <dependencies>${dependencies.join("\n")}</dependencies>
  </project>`;
}
