/** What to do about a stack. */
import { isComputing, type Series } from "./series.ts";

const atLeast = (version: string | undefined, major: number, minor: number): boolean | undefined => {
  const [own, sub] = (version ?? "").split(".").map((part) => parseInt(part));
  return own ? own > major || (own === major && sub! >= minor) : undefined;
};

/** By the call that the user's code makes. */
const TIMEOUTS: [through: RegExp, advice: (call: string) => string][] = [
  [
    /^requests\./,
    (call) =>
      `Pass a timeout: ${call}(..., timeout=(5, 60)). The two numbers are timeout=(connect, read), in seconds; requests has no default.`,
  ],
  [/^urllib\.request\./, () => "Pass a timeout: urllib.request.urlopen(..., timeout=60)."],
  [/^urllib3\./, () => "Pass a timeout: urllib3's request(..., timeout=urllib3.Timeout(connect=5, read=60))."],
  [
    /^httpx\./,
    () => "Pass a timeout: httpx.Client(timeout=httpx.Timeout(60, connect=5)), and remove any timeout=None.",
  ],
  [
    /^(?:boto3|botocore|s3transfer)\./,
    () =>
      'Bound the client: boto3.client(..., config=botocore.config.Config(connect_timeout=5, read_timeout=60, retries={"max_attempts": 3})).',
  ],
  [
    /^(?:openai|anthropic)\./,
    () =>
      "Give the client a timeout and fewer retries, as in OpenAI(timeout=60, max_retries=2); by default one call can take ten minutes.",
  ],
  [/^http\.client\./, () => "Pass a timeout: http.client.HTTPConnection(host, timeout=60)."],
  [
    /^(?:socket|ssl)\./,
    () => "Give the socket a timeout: socket.create_connection(address, timeout=60), or sock.settimeout(60).",
  ],
  [/^asyncio\./, () => "Bound the wait: asyncio.wait_for(..., timeout=60)."],
  [
    /jdbc|^(?:org\.postgresql|com\.mysql|org\.mariadb|com\.microsoft\.sqlserver|com\.ibm\.db2|java\.sql)/i,
    () =>
      'Set the JDBC option "queryTimeout" (seconds), and the driver\'s own socket timeout in the URL, such as socketTimeout.',
  ],
  [
    /^(?:java|sun|jdk)\.|^org\.apache\.(?:http|hc)\.|^okhttp3\.|^scala\.io\./,
    () =>
      "Set connect and read timeouts on the client, such as setConnectTimeout and setReadTimeout; the JDK's defaults wait for ever.",
  ],
];

function withoutSetting(through: string | undefined): string[] {
  const library = through?.split(".")[0] ?? "the library";
  return [
    `The call is made inside ${library}. Use its timeout setting if it has one. If it has none:`,
    "- set a default socket timeout in the task: socket.setdefaulttimeout(60); requests overrides it with its own None",
    "- patch that default: requests.Session.request = functools.partialmethod(requests.Session.request, timeout=(5, 60))",
    "- run the call under a watchdog: signal.alarm(120), with a handler that raises",
    "- send it through a proxy that has a read timeout",
  ];
}

function safetyNet(version: string | undefined): string {
  const settings = "spark.python.worker.idleTimeoutSeconds=600 and spark.python.worker.killOnIdleTimeout=true";
  return atLeast(version, 4, 1)
    ? `As a safety net, set ${settings}, so that Spark fails and retries the task.`
    : `From Spark 4.1, ${settings} make Spark fail and retry such a task.`;
}

export function howToGetDumps(version: string | undefined): string {
  const builtIn = "set spark.python.worker.tracebackDumpIntervalSeconds=30";
  const python = atLeast(version, 4, 1)
    ? `${builtIn}, or run \`sparktail probe\``
    : `run \`sparktail probe\`${version ? "" : ` (or, from Spark 4.1, ${builtIn})`}`;
  return `To see where Python tasks are, ${python}. For JVM code, send the executor \`kill -QUIT\` three times and ingest its stdout.`;
}

export function adviceFor(series: Series, version: string | undefined): string[] {
  const { wait, runtime, site, motion } = series;
  if (isComputing(series))
    return [
      "It is working, so this looks like skew. Compare its partition's size with the others', then repartition or salt the key.",
    ];
  const through = site["stack.through"];
  const isPython = runtime === "python";
  const net = isPython ? [safetyNet(version)] : [];
  switch (wait) {
    case "socket": {
      const known = TIMEOUTS.find(([pattern]) => pattern.test(through ?? ""))?.[1](through!);
      if (known) return [known, ...net];
      return isPython && through
        ? [...withoutSetting(through), ...net]
        : ["Give the call at this line a connect timeout and a read timeout.", ...net];
    }
    case "lock":
      return isPython
        ? [
            "Pass timeout= to the get(), result(), join(), wait() or acquire() here, and find what should have woken it. A lock that was held when a worker forked is never released.",
            ...net,
          ]
        : ["Find the thread that holds the lock in the same dump, and bound the wait with a timeout."];
    case "subprocess":
      return [
        isPython
          ? "Pass a timeout: subprocess.run(..., timeout=60). Check that the child is not waiting for input or for its output to be read."
          : "Use Process.waitFor(timeout, unit), and read the child's output meanwhile.",
        ...net,
      ];
    case "sleep":
      return ["It is sleeping, as a retry or polling loop does. Give the loop a deadline or a limit on attempts."];
    case "python-worker":
      return [`The JVM is only waiting for its Python worker. ${howToGetDumps(version)}`];
    default:
      return motion
        ? [
            "The call on this line blocks outside Python. Give it a timeout, or run it under a watchdog such as signal.alarm.",
            ...net,
          ]
        : [
            "Plain dumps can't see into a native call such as time.sleep(), a database driver or a long computation. `sparktail probe` shows whether it is using CPU and moving.",
          ];
  }
}
