// Rewrites a standalone run's logs into the forms that other platforms and tools give them.
import { gzipSync } from "node:zlib";

const eachLine = (text, rewrite) =>
  text === "" ? "" : `${text.replace(/\n$/, "").split("\n").map(rewrite).join("\n")}\n`;
const NANOS = "2027-01-02T14:46:07.123456789Z";
const chunks = (text, size) => text.match(new RegExp(`[^]{1,${size}}`, "gu")) ?? [""];

const cri = (text, stream = "stderr") =>
  eachLine(text, (line) =>
    chunks(line, 120)
      .map((part, index, all) => `${NANOS} ${stream} ${index < all.length - 1 ? "P" : "F"} ${part}`)
      .join("\n"),
  );
const docker = (text, stream = "stderr") =>
  eachLine(text, (line) =>
    chunks(`${line}\n`, 120)
      .map((log) => JSON.stringify({ log, stream, time: NANOS }))
      .join("\n"),
  );

export const WRAPPERS = {
  CRLF: (text) => text.replaceAll("\n", "\r\n"),
  CR: (text) => text.replaceAll("\n", "\r"),
  "trailing spaces": (text) => text.replaceAll("\n", " \n"),
  BOM: (text) => `\uFEFF${text}`,
  "UTF-16 LE": (text) => Buffer.from(`\uFEFF${text.replaceAll("\n", "\r\n")}`, "utf16le"),
  "UTF-16 BE": (text) => Buffer.from(`\uFEFF${text}`, "utf16le").swap16(),
  gzip: (text) => gzipSync(text),
  "dropped blank lines": (text) => text.replaceAll(/\n\n+/g, "\n"),
  "invalid bytes": (text) =>
    Buffer.from(text.replaceAll("Changing view", "Chang\xe9 view").replaceAll(/[^\0-\xff]/g, "\x80"), "latin1"),
  "no-break spaces": (text) => text.replaceAll(" ", "\u00A0"),
  "colour codes": (text) =>
    eachLine(text, (line) => `\x1b[0m\x1b[32m${line.replace(/ (INFO|WARN|ERROR) /, " \x1b[1;31m$1\x1b[m ")}\x1b[0m`),
  "progress bars": (text) =>
    text.replaceAll(
      /^(?=\d\d\/\d\d\/\d\d |\{"ts")/gm,
      "\r[Stage 3:=====>      (4 + 2) / 8]\r[Stage 3:>  (0 + 1) / 2][Stage 4:>  (0 + 1) / 2]",
    ),
  Airflow: (text) =>
    eachLine(text, (line) => `[2027-01-02T14:46:07.101+0000] {spark_submit.py:571} INFO - ${line.trim()}`),
  "Airflow, older times": (text) =>
    eachLine(text, (line) => `[2027-01-02, 14:46:07 UTC] {spark_submit.py:495} INFO - ${line.trim()}`),
  "Airflow 3": (text) =>
    eachLine(text, (event) =>
      JSON.stringify({ timestamp: NANOS, level: "info", event, logger: "airflow.task.hooks.SparkSubmitHook" }),
    ),
  Livy: (text) => eachLine(text, (line) => `27/01/02 14:46:07 INFO LineBufferedStream: ${line}`),
  "Livy, older": (text) =>
    eachLine(text, (line) => `2027-01-02 14:46:07,101 INFO utils.LineBufferedStream: stdout: ${line}`),
  "docker compose": (text) => `Attaching to spark-1\n${eachLine(text, (line) => `\x1b[36mspark-1  | \x1b[0m${line}`)}`,
  "docker compose with times": (text) => eachLine(text, (line) => `spark-1  | ${NANOS} ${line}`),
  "kubectl --timestamps": (text) => eachLine(text, (line) => `${NANOS} ${line}`),
  "kubectl --timestamps --prefix": (text) => eachLine(text, (line) => `[pod/etl/spark] ${NANOS} ${line}`),
  CRI: cri,
  "Docker JSON": docker,
};

const HEAD = /^(\d\d)\/(\d\d)\/(\d\d) (\S+) ([A-Z]+) (\S+): /gm;
const layout = (write) => (text) =>
  text.replaceAll(HEAD, (_, year, month, day, time, level, logger) =>
    write({ short: `${year}/${month}/${day} ${time}`, date: `20${year}-${month}-${day}`, time, level, logger }),
  );

export const LAYOUTS = {
  Dataproc: layout(({ short, level, logger }) => `${short} ${level} org.apache.spark.${logger}: `),
  Hadoop: layout(({ date, time, level, logger }) => `${date} ${time},000 ${level} spark.${logger}: `),
  "Spark 2.4": layout(({ date, time, level, logger }) => `${date} ${time} ${level.padEnd(5)} ${logger}:66 - `),
  "Glue, older": layout(
    ({ date, time, level, logger }) =>
      `${date} ${time},000 ${level} [main] spark.${logger} (Logging.scala:logInfo(61)): `,
  ),
  "Glue 5": layout(
    ({ date, time, level, logger }) => `${level}\t${date}T${time},000\t9271\torg.apache.spark.${logger}\t[main]\t60\t`,
  ),
  "driver.log": layout(({ short, level, logger }) => `${short}.000 task result getter 0 ${level} ${logger}: `),
  Synapse: layout(({ date, time, level, logger }) => `${date} ${time},000 ${level} ${logger} [dag scheduler]: `),
  EMR: layout(({ date, time, level, logger }) => `${date} ${time},000 ${level} org.apache.spark.${logger} (main): `),
  "thread before the level": layout(
    ({ date, time, level, logger }) => `${date}T${time}.000Z [main] ${level.padEnd(5)} ${logger} - `,
  ),
  "level first": layout(({ date, time, level, logger }) => `${level.padEnd(5)} ${date} ${time},000 [main] ${logger}: `),
};

export const CUSTOM_PATTERN = "%-5p|%d{dd.MM.yyyy HH:mm:ss}|%t|%c{1}|%m%n";
export const inCustomPattern = layout(
  ({ date, time, level, logger }) =>
    `${level.padEnd(5)}|${date.split("-").reverse().join(".")} ${time}|main|${logger}|`,
);

/** The run's processes, without what only standalone writes. */
function processes(tree, app) {
  const found = {};
  for (const [path, text] of Object.entries(tree)) {
    const [, executor = "driver", name = "stderr"] = /\/(\d+)\/(\w+)$/.exec(path) ?? [];
    const clean = text
      .replace(/^Spark Executor Command.*\n=+\n\n/, "")
      .replace(/.*Connected to Spark cluster.*\n/, "")
      .replaceAll(/app-\d{14}-\d{4}/g, app);
    (found[executor] ??= { executor, stdout: "", isDriver: executor === "driver" })[name] = clean;
  }
  return Object.values(found);
}

const YARN_APP = "application_1750000000000_0007";
const containerOf = ({ isDriver, executor }) =>
  `container_e12_1750000000000_0007_01_00000${isDriver ? 1 : 5 - Number(executor)}`;
const podOf = ({ isDriver, executor }) =>
  isDriver ? "etl-0123456789abcdef-driver" : `etl-fedcba9876543210-exec-${executor}`;
const K8S_APP = "spark-0123456789abcdef0123456789abcdef";
const GLUE_RUN = `jr_${"5f".repeat(32)}`;

const files = (app, place) => (tree) => ({ app, tree: Object.fromEntries(processes(tree, app).flatMap(place)) });
const both = (folder, process, suffix = "", encode = (text) => text) =>
  ["stderr", "stdout"].map((name) => [`${folder}/${name}${suffix}`, encode(process[name])]);
const ENVIRONMENT = 'export HADOOP_CREDSTORE="hunter2"\n';

function yarnLogs(tree, hadoop) {
  const sections = processes(tree, YARN_APP).flatMap((process) => {
    const title = `Container: ${containerOf(process)} on node4_8041\n`;
    const logs = [
      ["launch_container.sh", ENVIRONMENT],
      ["stderr", process.stderr],
      ["stdout", process.stdout],
    ];
    if (hadoop === 2)
      return [
        `\n\n${title}${"=".repeat(60)}\n`,
        ...logs.map(
          ([name, text]) =>
            `LogType:${name}\nLog Upload Time:dim. juin 01 10:05:00 +0000 2025\nLogLength:${Buffer.byteLength(text)}\nLog Contents:\n${text}\n`,
        ),
      ];
    return logs.map(
      ([name, text]) =>
        `${title}LogAggregationType: AGGREGATED\n${"=".repeat(30)}\nLogType:${name}\nLogLastModifiedTime:Sun Jun 01 10:05:00 +0000 2025\nLogLength:${Buffer.byteLength(text)}\nLogContents:\n${text}\nEnd of LogType:${name}\n${"*".repeat(30)}\n\n`,
    );
  });
  return { app: YARN_APP, tree: { "yarn.txt": sections.join("") } };
}

/** A container's two streams share one file, a few frames at a time. */
function interleave(first, second) {
  const [a, b] = [first, second].map((text) => text.match(/(?:.*\n){1,3}/g) ?? []);
  return Array.from({ length: Math.max(a.length, b.length) }, (_, index) => (a[index] ?? "") + (b[index] ?? "")).join(
    "",
  );
}

const inThree = (text) =>
  [0, 1, 2].map((part) => text.slice(Math.floor((part * text.length) / 3), Math.floor(((part + 1) * text.length) / 3)));

export const PLACES = {
  "YARN's container folders": files(YARN_APP, (process) => [
    ...both(`${YARN_APP}/${containerOf(process)}`, process),
    [`${YARN_APP}/${containerOf(process)}/launch_container.sh`, ENVIRONMENT],
  ]),
  "yarn logs, Hadoop 3": (tree) => yarnLogs(tree, 3),
  "yarn logs, Hadoop 2": (tree) => yarnLogs(tree, 2),
  "EMR on EC2": files(YARN_APP, (process) =>
    both(`j-2AXX/containers/${YARN_APP}/${containerOf(process)}`, process, ".gz", gzipSync),
  ),
  "EMR Serverless": files("00f1abc", (process) => {
    const folder = `applications/00e9/jobs/00f1abc/${process.isDriver ? "SPARK_DRIVER" : `SPARK_EXECUTOR/${process.executor}`}`;
    const [first, second, stderr] = inThree(process.stderr.replaceAll(/.*Logging events.*\n/g, ""));
    return [
      ...both(folder, { ...process, stderr }, ".gz", gzipSync),
      [`${folder}/archived/stderr/stderr_9.gz`, gzipSync(first)],
      [`${folder}/archived/stderr/stderr_10.gz`, gzipSync(second)],
    ];
  }),
  "EMR on EKS": files("spark-000000031abcdefghij", (process) =>
    both(
      `vc1/jobs/000000031abcdefghij/containers/spark-000000031abcdefghij/${podOf(process)}`,
      process,
      ".gz",
      gzipSync,
    ),
  ),
  Databricks: files("app-20250601095500-0000", (process) => {
    const [first, second, rest] = inThree(process.stderr);
    const cluster = "0601-095500-abcd1234";
    if (process.isDriver) {
      return [
        [`${cluster}/driver/log4j-2025-06-01-09.log.gz`, gzipSync(first + second)],
        [`${cluster}/driver/log4j-active.log`, rest],
        [`${cluster}/driver/stderr`, "Sun Jun  1 10:00:01 2025 Starting the REPL\n"],
        [`${cluster}/init_scripts/a/stdout`, ENVIRONMENT],
        [`${cluster}/eventlog/1/eventlog`, ENVIRONMENT],
      ];
    }
    const folder = `${cluster}/executor/app-20250601095500-0000/${process.executor}`;
    return [
      ...both(folder, { ...process, stderr: rest }),
      [`${folder}/stderr--2025-06-01--10.gz`, gzipSync(first)],
      [`${folder}/stderr--2025-06-01--11-00`, second],
    ];
  }),
  "Kubernetes pods, CRI": files(K8S_APP, (process) => {
    const path = `pods/etl_${podOf(process)}_6b1d0c7e-1111-2222-3333-44445555666${process.isDriver ? "f" : process.executor}/spark/0.log`;
    const [first, second, rest] = inThree(interleave(cri(process.stderr), cri(process.stdout, "stdout")));
    return [
      [`${path}.20250601-100001.gz`, gzipSync(first)],
      [`${path}.20250601-100501`, second],
      [path, rest],
    ];
  }),
  "Kubernetes containers, Docker": files(K8S_APP, (process) => [
    [
      `containers/${podOf(process)}_etl_spark-${"9c".repeat(32)}.log`,
      interleave(docker(process.stderr), docker(process.stdout, "stdout")),
    ],
  ]),
  "kubectl logs of all pods": (tree) => ({
    app: K8S_APP,
    tree: {
      "pods.txt": processes(tree, K8S_APP)
        .map((process) =>
          eachLine(process.stderr + process.stdout, (line) => `[pod/${podOf(process)}/spark] ${NANOS} ${line}`),
        )
        .reduce(interleave),
    },
  }),
  Dataproc: files(YARN_APP, (process) =>
    process.isDriver
      ? inThree(LAYOUTS.Dataproc(process.stderr)).map((text, index) => [
          `metainfo/1c2d/jobs/7c1e/driveroutput.00000000${index}`,
          text,
        ])
      : [
          [
            `export-${process.executor}.json`,
            ["stderr", "stdout"]
              .map((name) =>
                eachLine(process[name], (message) =>
                  JSON.stringify({
                    jsonPayload: {
                      message,
                      application: YARN_APP,
                      container: containerOf(process),
                      container_logname: name,
                    },
                  }),
                ),
              )
              .join(""),
          ],
        ],
  ),
  Glue: files(GLUE_RUN, (process) =>
    [
      ["error", "stderr"],
      ["output", "stdout"],
    ].map(([group, name]) => [
      `aws-glue/jobs/${group}/${GLUE_RUN}-${process.executor}`,
      LAYOUTS["Glue, older"](process[name].replaceAll(/.*Logging events.*\n/g, "")),
    ]),
  ),
};
