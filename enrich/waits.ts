/** What a thread in a dump is waiting for. Frames are innermost first. */
import type { OwnedFrame } from "./user-code.ts";

export const WAITS = ["socket", "lock", "subprocess", "sleep", "python-worker", "idle", "none"] as const;
export type Wait = (typeof WAITS)[number];

export const isWaiting = (wait: Wait): boolean => wait !== "none" && wait !== "idle";

type Rule = [frame: RegExp, wait: Wait];

/** Matched against `module:function` of the innermost frame. A call into C has no frame, so these are its callers. */
const PYTHON_WAITS: Rule[] = [
  [
    /^(?:socket|ssl):(?:readinto|read|write|recv\w*|send\w*|_?accept|do_handshake|create_connection|getaddrinfo|getfqdn|_real_connect|connect|unwrap)$/,
    "socket",
  ],
  [/^selectors:select$|^asyncio\/windows_events:_poll$/, "socket"],
  [/^http\/client:send$|^(?:ftplib|smtplib|imaplib):(?:retrbinary|storbinary|send|putline)$/, "socket"],
  [/urllib3\/util\/(?:connection:create_connection|wait:(?:do_poll|\w*wait_for_socket))$/, "socket"],
  [/^httpcore\/(?:_?backends\/sync):(?:read|write|connect_tcp|start_tls)$/, "socket"],
  [/^OpenSSL\/SSL:(?:recv\w*|send\w*|do_handshake)$/, "socket"],
  [
    /^(?:redis|pymongo|pymysql|mysql|pg8000|thrift|pika|amqp|kafka|paramiko|websocket|dns|ldap3|clickhouse_driver|pymemcache)\/.*:_*(?:read\w*|recv\w*|receive\w*|connect\w*|sendall|wait_for_read)$/,
    "socket",
  ],
  [
    /^psycopg2\/__init__:connect$|^psycopg\/(?:connection|waiting):wait\w*$|^grpc\/_channel:(?:_blocking|__call__)$/,
    "socket",
  ],
  [/^sqlalchemy\/engine\/default:(?:do_execute\w*|connect)$/, "socket"],
  [
    /^threading:(?:wait|wait_for|join|_wait_for_tstate_lock|acquire|__enter__)$|^multiprocessing\/synchronize:__enter__$|^logging\/__init__:acquire$|^importlib\._bootstrap:acquire$|^filelock\/_api:acquire$/,
    "lock",
  ],
  [/^multiprocessing\/(?:popen_\w+:poll|connection:_recv)$/, "subprocess"],
  [
    /^(?:tenacity\/nap|urllib3\/util\/retry|backoff\/_sync|retrying|ratelimit\/decorators):(?:_?sleep\w*|retry|call|wrapper)$|^botocore\/endpoint:_needs_retry$/,
    "sleep",
  ],
];

const nameOf = (frame: OwnedFrame): string => `${frame.module}:${frame.function}`;

export function pythonWait(frames: readonly OwnedFrame[]): Wait {
  const [innermost] = frames;
  if (!innermost) return "none";
  const callerAt = frames.findIndex(({ owner }) => owner !== "runtime");
  const caller = frames[callerAt];
  if (caller?.owner === "spark") {
    // A driver that waits for its JVM, a daemon that waits for workers, or a worker that waits for its next task.
    const between =
      caller.function === "read_int" &&
      /^(?:main|worker|<module>|get_sock_file_to_executor)$/.test(frames[callerAt + 1]?.function ?? "");
    return between || /^(?:py4j\/|pyspark\/(?:daemon|accumulators)$|pyspark_sparktail$)/.test(caller.module)
      ? "idle"
      : "none";
  }
  if (innermost.owner === "user") return "none";

  // subprocess waits in a selector, which would pass for a socket.
  const standard = frames.slice(0, callerAt < 0 ? undefined : callerAt);
  if (standard.some(({ module }) => module === "subprocess" || module === "multiprocessing/connection"))
    return "subprocess";
  return PYTHON_WAITS.find(([frame]) => frame.test(nameOf(innermost)))?.[1] ?? "none";
}

/** A thread that a pool or a library keeps, and that is doing nothing for the user. */
export function isSpareThread(frames: readonly OwnedFrame[]): boolean {
  if (frames.at(-1)?.function !== "_bootstrap" || frames.some(({ owner }) => owner === "user")) return false;
  const pool = frames.findIndex(
    ({ module }) => module === "concurrent/futures/thread" || module === "multiprocessing/pool",
  );
  return pool < 0 || frames.slice(0, pool).every(({ module }) => module === "threading" || module === "queue");
}

/** It waits for the result of another thread, so that thread's wait is the one that matters. */
export const awaitsThread = (frames: readonly OwnedFrame[]): boolean =>
  frames
    .slice(0, 4)
    .some((frame) =>
      /^(?:concurrent\/futures\/|multiprocessing\/pool:|threading:join$|s3transfer\/futures:)/.test(nameOf(frame)),
    );

const JVM_WAITS: Rule[] = [
  [/^java\.lang\.(?:UNIXProcess|ProcessImpl|Process)\w*(?:\$\w+)?\.(?:waitFor|read)/, "subprocess"],
  [
    /^java\.net\.(?:Socket(?:In|Out)putStream|\w*PlainSocketImpl|Inet\d?Address\w*|Socket\$\w+)\.|^sun\.nio\.ch\.(?:Net|NioSocketImpl|SocketDispatcher|SocketChannelImpl|EPoll\w*|KQueue\w*|\w*SelectorImpl\S*|WEPoll)\./,
    "socket",
  ],
  [/^java\.lang\.Thread\.sleep/, "sleep"],
  [/\.Unsafe\.park$|^java\.lang\.Object\.wait/, "lock"],
];

const PYTHON_READER =
  /^org\.apache\.spark\..*(?:Python\w*Runner|PythonArrowOutput|ArrowPythonRunner)\$(?:\$anon|Reader)/;
/** Frames that show a thread is doing the job's work. */
const AT_WORK = /Executor\$TaskRunner\.run$|\$WriterThread\.run$|^py4j\.reflection\.MethodInvoker\./;
const AWAITS_SPARK =
  /\.(?:DAGScheduler\.runJob|AdaptiveSparkPlanExec\.\S*(?:getFinalPhysicalPlan|withFinalPlanUpdate)\S*|\w+\.awaitTermination|deploy\.PythonRunner\$\.main|ApplicationMaster\.runDriver|BroadcastExchangeExec\.doExecuteBroadcast)$/;

/** Unless it `matters` for another reason, a thread that isn't doing the job's work is idle. */
export function jvmWait(frames: readonly OwnedFrame[], matters: boolean): Wait {
  const callerAt = frames.findIndex(({ owner }) => owner !== "runtime");
  const standard = frames.slice(0, callerAt < 0 ? undefined : callerAt);
  const wait = JVM_WAITS.find(([rule]) => standard.some((frame) => rule.test(frame.function)))?.[1] ?? "none";
  const atWork = matters || frames.some((frame) => frame.owner === "user" || AT_WORK.test(frame.function));
  if (!atWork || standard.some((frame) => frame.function.endsWith("ThreadPoolExecutor.getTask"))) return "idle";
  if (wait === "none") return wait;

  const firstOwn = frames.find(({ owner }) => owner === "spark" || owner === "user");
  if (firstOwn && PYTHON_READER.test(firstOwn.function)) return "python-worker";
  // A writer blocks when Python isn't reading.
  if (wait === "socket" && frames[callerAt]?.owner === "spark" && /\.python\./.test(firstOwn!.function))
    return "python-worker";
  return frames.slice(0, 16).some((frame) => AWAITS_SPARK.test(frame.function)) ? "idle" : wait;
}
