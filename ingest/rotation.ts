/** Tells from its name which stream a rolled file belongs to, and where in it. */

export interface Member {
  /** The stream's active file, which may not exist. */
  active: string;
  /** Sorts oldest first. */
  order: string;
  /** Its name stays with its content, unlike `.1`, which every rotation gives to another file. */
  fixed: boolean;
}

const ACTIVE = "~";
const padded = (text: string): string => text.replaceAll(/\d+/g, (digits) => digits.padStart(20, "0"));

const ROLLED: [name: RegExp, active: string][] = [
  // Spark and Databricks: stderr--2025-06-01--11-00-28--0395
  [/^(.+?)--(?<stamp>\d{4}-\d\d-\d\d[-\d]*)$/, "$1"],
  // Databricks: log4j-2025-06-01-10.log, 2025-06-01-10.stacktrace.log
  [/^log4j-(?<stamp>\d{4}-[-\d]+)\.log$/, "log4j-active.log"],
  [/^(?<stamp>\d{4}-[-\d]+)\.stacktrace\.log$/, "stacktrace.log"],
  // Dataproc: driveroutput.000000001
  [/^(driveroutput)\.(?<stamp>\d{9})$/, "$1"],
  // EMR Serverless, under archived/: stderr_3
  [/^archived\/(?:\w+\/)?(std(?:err|out))_(?<stamp>\d+)$/, "$1"],
  // Kubernetes, log4j and logrotate: 0.log.20250601-100001, driver.log.2025-06-01-10, stderr-20250601
  [/^(.+\.log|std(?:err|out))[.-](?<stamp>\d{8}(?:-?\d+)?|\d{4}-\d\d-\d\d[-_.\d]*)$/, "$1"],
];

/** `name` is relative to the active file's folder. */
export function memberOf(name: string): Member {
  const plain = name.replace(/\.gz$/, "");
  for (const [pattern, active] of ROLLED) {
    const stamp = pattern.exec(plain)?.groups?.stamp;
    if (stamp) return { active: plain.replace(pattern, active), order: padded(stamp), fixed: true };
  }
  // logrotate and log4j 1: the higher the number, the older.
  const numbered = /^(.*(?:log|out|err|txt))\.(\d{1,3})$/.exec(plain);
  if (numbered)
    return { active: numbered[1]!, order: `n${String(999 - Number(numbered[2])).padStart(3, "0")}`, fixed: false };
  return { active: plain, order: ACTIVE, fixed: false };
}

export const isActive = ({ order }: Member): boolean => order === ACTIVE;
