// Real Spark from conda-forge, as a standalone cluster on loopback.
import { join } from "node:path";
import { condaEnv } from "./services/conda.mjs";
import { freePorts, HOST } from "./services/ports.mjs";
import { startServer } from "./services/server.mjs";

export const SPARK_NEEDS = ["micromamba"];

const PACKAGES = {
  // It has log4j 1, and runs on the oldest Python that the probe supports.
  3.2: ["python=3.8", "openjdk=11", "pandas<2", "numpy<1.24"],
  3.5: ["python=3.11", "openjdk=17"],
  4.1: ["python=3.13", "openjdk=21"],
};

/** SPARKTAIL_TEST_SPARK=3.2,3.5,4.1 tests them all. */
export const SPARK_VERSIONS = (process.env.SPARKTAIL_TEST_SPARK || "4.1").split(",");

export const installSpark = (version) =>
  condaEnv(`spark-${version}`, [`pyspark=${version}`, ...PACKAGES[version], "pandas", "pyarrow"]);

/** One master and one worker. `env` is what spark-submit needs, and `work` is where the executors log. */
export async function startSpark(version, cores) {
  const prefix = await installSpark(version);
  const [port, masterUi, workerUi] = await freePorts(3);
  const master = `spark://${HOST}:${port}`;
  const python = PACKAGES[version][0].replace("=", "");
  const env = {
    PATH: `${prefix}/bin:${process.env.PATH}`,
    JAVA_HOME: join(prefix, "lib/jvm"),
    SPARK_HOME: join(prefix, "lib", python, "site-packages/pyspark"),
    PYSPARK_PYTHON: join(prefix, "bin/python"),
    SPARK_LOCAL_IP: HOST,
    SPARK_MASTER_OPTS: "-Dspark.master.rest.enabled=false",
  };
  const launch = (name, ui) => `spark-class org.apache.spark.deploy.${name} --host ${HOST} --webui-port ${ui}`;
  return startServer("spark", (folder) => {
    const work = join(folder, "work");
    const worker = `${launch("worker.Worker", workerUi)} --cores ${cores} --memory 2g --work-dir ${work} ${master}`;
    return {
      command: ["sh", "-c", `${launch("master.Master", masterUi)} --port ${port} & ${worker}`],
      env,
      isReady: (log) => log.includes("Successfully registered with master"),
      details: { master, work, env },
    };
  });
}
