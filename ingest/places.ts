/** Takes what IDs there are from where each platform puts its logs. */
import { shortHash } from "./hash.ts";
import type { Place } from "./piece.ts";

type Ids = Omit<Place, "path" | "label">;

interface Platform {
  /** Matches a path with forward slashes. Its first group names the process. */
  path: RegExp;
  ids(found: Record<string, string | undefined>): Ids;
}

function podIds(pod: string): Ids {
  const executor = /-exec-(\d+)$/.exec(pod)?.[1];
  if (executor) return { role: "executor", executor };
  return pod.endsWith("-driver") ? { role: "driver" } : {};
}

const numbered = (app: string | undefined, executor: string | undefined): Ids =>
  executor === undefined ? { app, role: "driver" } : { app, role: "executor", executor };

const PLATFORMS: Platform[] = [
  {
    // Standalone and Databricks: work/app-20250601095500-0000/3/stderr
    path: /((?<app>app-\d{14}-\d+)\/(?<executor>\d+))\/[^/]+$/,
    ids: ({ app, executor }) => numbered(app, executor),
  },
  {
    // YARN and EMR on EC2: container_e12_1750000000000_0007_01_000003/stderr. The last number is no executor ID.
    path: /(container_(?:e\d+_)?(?<app>\d+_\d+)_(?<attempt>\d+)_(?<sequence>\d+))\/[^/]+$/,
    ids: ({ app, attempt, sequence }) => ({
      app: `application_${app}`,
      attempt: Number(attempt),
      role: Number(sequence) > 1 ? "executor" : undefined,
    }),
  },
  {
    // EMR Serverless: jobs/00f1abc/attempts/2/SPARK_EXECUTOR/3/stderr. Spark takes the run as its application ID.
    path: /jobs\/((?<app>[^/]+)\/(?:attempts\/(?<attempt>\d+)\/)?(?:SPARK_DRIVER|SPARK_EXECUTOR\/(?<executor>\d+)))\/[^/]+$/,
    ids: ({ app, attempt, executor }) => ({ ...numbered(app, executor), attempt: Number(attempt ?? 1) }),
  },
  {
    // EMR on EKS: containers/spark-0000abc/job-1f-exec-3/stderr
    path: /containers\/((?<app>spark-[^/]+)\/(?<pod>[^/]+))\/[^/]+$/,
    ids: ({ app, pod }) => ({ app, ...podIds(pod!) }),
  },
  {
    // Kubernetes: pods/etl_job-1f-exec-3_6b1d…/spark-kubernetes-executor/0.log
    path: /(?:^|\/)([^_/]+_(?<pod>[^_/]+)_[\da-f-]{32,36})\/[^/]+\/\d+\.log$/,
    ids: ({ pod }) => podIds(pod!),
  },
  {
    // Kubernetes: containers/job-1f-exec-3_etl_spark-kubernetes-executor-9c0e….log
    path: /(?:^|\/)((?<pod>[^_/]+)_[^_/]+_[^_/]+-[\da-f]{64})\.log$/,
    ids: ({ pod }) => podIds(pod!),
  },
  {
    // A pod by name, as kubectl's prefix or a saved file gives it: job-1f-exec-3
    path: /(?:^|\/)(?<pod>[a-z\d.-]+-(?:exec-\d+|[\da-f]{16}-driver))(?:\/[^/]+|\.log|\.txt)?$/,
    ids: ({ pod }) => podIds(pod!),
  },
  {
    // Databricks: 0601-095500-abcd1234/driver/log4j-active.log
    path: /(\d{4}-\d{6}-[a-z\d]+\/driver)\/[^/]+$/,
    ids: () => ({ role: "driver" }),
  },
  {
    // Dataproc: jobs/7c1e…/driveroutput
    path: /([^/]+)\/driveroutput$/,
    ids: () => ({ role: "driver" }),
  },
  {
    // Glue's CloudWatch streams: jr_5f…-driver, jr_5f…-3, jr_5f…_g-9a…
    path: /((?<app>jr_[\da-f]{16,})(?:_attempt_(?<retry>\d+))?(?:-(?<executor>\d+)|(?<worker>_g-[\da-f]+)|-driver)?)(?:\.\w+|\/[^/]+)?$/,
    ids: ({ app, retry, executor, worker }) => ({
      ...(worker ? { app, role: "executor" } : numbered(app, executor)),
      attempt: Number(retry ?? 0) + 1,
    }),
  },
];

/** `path` is a stream's active file. `name` tells apart the streams inside it. */
export function placeOf(path: string, name = ""): Place {
  const slashed = path.replaceAll("\\", "/");
  const parts = slashed.split("/");
  const file = parts.at(-1)!;
  for (const platform of PLATFORMS) {
    const found = platform.path.exec(slashed);
    if (!found) continue;
    const process = found[1]!;
    return { path, label: `${process}/${file}/${name}`, process, ...platform.ids(found.groups ?? {}) };
  }

  // Such a name says nothing, so it is the folder that names the process.
  const generic = /^(?:std(?:out|err)|log4j-active|stacktrace)(?:\.log|\.txt)?$/.test(file);
  const folder = parts.at(-2) ?? "";
  const apps = new Set(slashed.match(/\bapplication_\d{13}_\d+|\bapp-\d{14}-\d{4,}/g));
  return {
    path,
    label: `${generic ? folder : ""}/${file}/${name}`,
    process: generic ? shortHash(parts.slice(0, -1).join("/")) : name ? shortHash(slashed) : undefined,
    app: apps.size === 1 ? [...apps][0] : undefined,
    role: /^driver\b/i.test(generic ? folder : file) ? "driver" : undefined,
  };
}

// launch_container.sh holds the environment, secrets included.
const NOT_A_LOG =
  /^(?:directory\.info|prelaunch\.\w+|launch_container\.sh|container_tokens|_SUCCESS|\..*)$|\.(?:jar|class|zip|whl|egg|pex|tar|tgz|py[cod]?|ipynb|scala|java|sh|sql|conf|properties|xml|ya?ml|toml|md|html?|csv|parquet|orc|avro|crc|so|png|jpe?g|pdf|hprof|jfr|db|db-wal|db-shm|sqlite|inprogress|pem|key|jks|keytab)$|dead-letters\.ndjson$/;
const NOT_A_LOG_FOLDER = /^(?:eventlog(?:_v2_.*)?|init_scripts|__pycache__|node_modules|\..+)$/;

export const isLogName = (name: string): boolean => !NOT_A_LOG.test(name.replace(/\.gz$/, ""));
export const isLogFolder = (name: string): boolean => !NOT_A_LOG_FOLDER.test(name);
