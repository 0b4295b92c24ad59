/**
 * A driver that was at WARN when its second session began never logs that start. These messages can't come in the
 * session that is known so far, and so give the next one away.
 */
import type { SchedulerState } from "./scheduler.ts";

const SIGN =
  /^(?:Registering block manager .*(?<manager>BlockManagerId\((?<executor>\d+), [^,]+, \d+)|Got job (?<job>\d+) |Added broadcast_0_piece0 in memory on (?<host>\S+):(?<port>\d+) |Starting job: )/;

export function showsRestart({ links, lastJob, ownManager, tasks, stopped }: SchedulerState, message: string): boolean {
  const found = SIGN.exec(message);
  if (!found) return false;
  const { manager, executor, job, host, port } = found.groups!;
  // An application never uses an executor ID twice.
  if (manager)
    return !(manager in links) && Object.keys(links).some((known) => known.startsWith(`BlockManagerId(${executor}, `));
  if (job) return job === "0" && lastJob !== undefined && tasks.started > 0;
  // Before any task has run, only the driver holds a broadcast.
  if (host)
    return tasks.started === 0 && lastJob === 0 && ownManager !== undefined && ownManager !== `${host}, ${port}`;
  return stopped === true;
}
