/** Troubles that Spark reports in many wordings, each under one name. The first that matches wins. */
const CONDITIONS: [name: string, text: RegExp][] = [
  [
    "out-of-memory",
    /MemoryError(?::|$| \()|OOMKilled|exceeding (?:physical )?memory limits|beyond (?:the ')?(?:physical|virtual)'? memory limit/im,
  ],
  ["idle-timeout", /Idle timeout reached for Python worker|Python worker process (?:terminated )?due to idle timeout/],
  ["worker-crash", /Python worker exited unexpectedly|Fatal Python error/],
  [
    "lost-executor",
    /^Lost executor \d|^Executor lost: \d|ExecutorLostFailure|^Removing executor \d+ with no recent heartbeats/,
  ],
  ["arrow-fallback", /attempted Arrow optimization|Arrow optimization because/],
  ["deadlock", /^Found one Java-level deadlock/],
];

const ANY =
  /MemoryError|OOMKilled|memory limit|dle timeout|worker exited|Fatal Python|ost executor|xecutor lost|ExecutorLost|recent heartbeats|Arrow optim|level deadlock/;

export function conditionOf(text: string): string | undefined {
  if (!ANY.test(text)) return undefined;
  // A launch command that merely sets -XX:+ExitOnOutOfMemoryError is no trouble.
  const said = text.replaceAll(/-XX:\S*OutOfMemoryError/g, "");
  return CONDITIONS.find(([, pattern]) => pattern.test(said))?.[0];
}
