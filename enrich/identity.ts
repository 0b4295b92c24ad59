/** What the text of a log says about whose it is. */

export interface Identity {
  app?: string;
  /** YARN's attempt at the application. */
  attempt?: number;
  role?: "driver" | "executor";
  executor?: string;
  name?: string;
  /** Logged once by each SparkContext as it starts. */
  version?: string;
  cores?: number;
}

type Reader = [message: RegExp, read: (found: RegExpExecArray) => Identity];

const option = (command: string, name: string): string | undefined =>
  new RegExp(`--${name}["']? +["']?([\\w.-]+)`).exec(command)?.[1];

const APP = String.raw`(app-\d{14}-\d+|application_\d+_\d+|local-\d+|spark-(?:application-\d+|[\da-z]{19,32}))`;

const READERS: Reader[] = [
  [/^Running Spark version (\S+)/, ([, version]) => ({ role: "driver", version })],
  [/^Submitted application: (.*)/, ([, name]) => ({ role: "driver", name: name!.slice(0, 500) })],
  [/^Connected to Spark cluster with app ID (\S+)/, ([, app]) => ({ role: "driver", app })],
  [
    new RegExp(`^(?:Submitted application |Application report for |Logging events to \\S*?[/_])${APP}`),
    ([, app]) => ({ app }),
  ],
  [
    /^ApplicationAttemptId: appattempt_(\d+_\d+)_(\d+)/,
    ([, app, attempt]) => ({ role: "driver", app: `application_${app}`, attempt: Number(attempt) }),
  ],
  [/^Created local directory at \S*\/appcache\/(application_\d+_\d+)\//, ([, app]) => ({ app })],
  [/^Starting executor ID (\d+) /, ([, executor]) => ({ role: "executor", executor })],
  [
    // Standalone writes the command first, and Kubernetes' entrypoint traces it.
    /^(?:Spark Executor Command: |\+ exec ).*ExecutorBackend.*/,
    ([command]) => ({
      role: "executor",
      app: option(command, "app-id"),
      executor: option(command, "executor-id"),
      cores: Number(option(command, "cores")) || undefined,
    }),
  ],
];

const MAY_IDENTIFY =
  /^(?:Running Sp|Submitted a|Connected to Sp|Application|Logging ev|Created lo|Starting ex|Spark Ex|\+ exec )/;

export function identify(message: string): Identity | undefined {
  if (!MAY_IDENTIFY.test(message)) return undefined;
  for (const [pattern, read] of READERS) {
    const found = pattern.exec(message);
    if (found) return read(found);
  }
  return undefined;
}

/** One log can hold several applications, one after another. */
export function isAnotherSession(known: Identity, news: Identity, hasRunTasks: boolean): boolean {
  if (news.version) return known.version !== undefined || hasRunTasks;
  const differs = (key: "app" | "executor"): boolean =>
    known[key] !== undefined && news[key] !== undefined && known[key] !== news[key];
  return differs("app") || differs("executor");
}

/** YARN's retry of an application numbers its tasks from 0 again, so it is a run of its own. */
export const runId = (app: string, attempt = 1): string => (attempt > 1 ? `${app}_attempt${attempt}` : app);
