/** Finds the run of a session whose own path and text name none, from the links that it shares with others. */
import { zoneDifference } from "./clock.ts";
import type { SessionFact } from "./facts.ts";
import type { Move } from "./stream.ts";

function areLinked(orphan: SessionFact, other: SessionFact): boolean {
  return Object.entries(orphan.links).some(([link, time]) => {
    const theirs = other.links[link];
    // Hosts and ports get reused, so both must have logged a block manager at the same moment.
    if (theirs === undefined) return false;
    return time === 0
      ? other.stream !== orphan.stream && !orphan.tasks.started
      : zoneDifference(time - theirs) !== undefined;
  });
}

/** A process's stdout follows its stderr, and an executor its driver, even where none of them has an ID. */
const standing = ({ app, role, tasks, version }: SessionFact): number =>
  app ? 4 : version ? 3 : tasks.started > 0 ? 2 : role ? 1 : 0;

export function adoptions(sessions: readonly SessionFact[]): Move[] {
  return sessions.flatMap((orphan) => {
    if (orphan.app) return [];
    let better = sessions.filter(
      (other) =>
        other !== orphan &&
        standing(other) > standing(orphan) &&
        !(orphan.version && other.version) &&
        areLinked(orphan, other),
    );
    // One folder may hold the logs of several applications, as a cluster's driver does over its restarts.
    if (new Set(better.map(({ run }) => run)).size > 1)
      better = better.filter(
        ({ start, lastSeen }) => orphan.start >= start - 60_000 && orphan.lastSeen <= lastSeen + 60_000,
      );
    const [parent] = better;
    if (!parent || better.some(({ run }) => run !== parent.run) || parent.run === orphan.run) return [];
    return [{ session: orphan.key, from: orphan.run, to: { run: parent.run, app: parent.app } }];
  });
}
