/** One run's time: how far its logs reach, and so how long each task has run. */
import type { Doc } from "../index-templates/fields.ts";
import { zoneDifference } from "./clock.ts";
import type { SessionFact } from "./facts.ts";

/** A task row with its times on the run's one clock. */
export interface Span {
  task: Doc<"tasks">;
  tid: number;
  executor: string | undefined;
  start: number;
  /** Its end or, while it runs, how far the logs show that it has not ended. */
  until: number;
  running: boolean;
  /** The log never says that it ended, but its executor or its application did. */
  presumedEnd?: string;
}

export class Timeline {
  readonly drivers: SessionFact[];
  /** The last sign of life in any of the run's logs. */
  readonly lastSeen: number;
  private readonly skews = new Map<string, number>();

  constructor(readonly sessions: readonly SessionFact[]) {
    this.drivers = sessions.filter(({ role }) => role === "driver");
    // A driver on a laptop and its executors may log in different zones. Both log each block manager.
    const byExecutor = new Map<string | undefined, number>();
    for (const { role, links, executor } of sessions) {
      for (const [link, time] of role === "executor" ? Object.entries(links) : []) {
        const driverTime = time && this.drivers.find((driver) => driver.links[link])?.links[link];
        const skew = driverTime ? zoneDifference(time - driverTime) : undefined;
        if (skew) byExecutor.set(executor, skew);
      }
    }
    const [usual = 0] = byExecutor.values();
    for (const { key, role, executor } of sessions)
      this.skews.set(key, role === "driver" ? 0 : (byExecutor.get(executor) ?? usual));
    this.lastSeen = sessions.reduce((last, session) => Math.max(last, this.at(session, session.lastSeen)), 0);
  }

  at({ key }: Pick<SessionFact, "key">, time: number): number {
    return time === 0 ? 0 : time - (this.skews.get(key) ?? 0);
  }

  /** A stream that is behind, or whose shipper died, says nothing about the time since. */
  reach(session: SessionFact): number {
    return session.complete ? this.lastSeen : Math.max(this.at(session, session.lastSeen), session.readAt ?? 0);
  }

  /** When the application ended, if its driver says so. */
  get ended(): number | undefined {
    const ends = this.drivers.flatMap(({ ended }) => ended ?? []);
    return ends.length > 0 ? Math.max(...ends) : undefined;
  }

  /** Undefined for a task whose start was never logged. */
  span(task: Doc<"tasks">): Span | undefined {
    if (!task["event.start"]) return undefined;
    const executor = task["spark.executor.id"];
    const source = { key: task["spark.session"] ?? "" };
    const start = this.at(source, Date.parse(task["event.start"]));
    const span = { task, tid: task["spark.task.id"]!, executor, start };
    if (task.state !== "running") return { ...span, until: start + (task.duration_ms ?? 0), running: false };

    const own = this.sessions.filter(
      (session) => session.key === source.key || (session.executor !== undefined && session.executor === executor),
    );
    const witnesses = own.filter(({ tasks }) => tasks.started > 0);
    const until = Math.max(start, ...witnesses.map((session) => this.reach(session)));
    const stopped = own.find(({ ended, role }) => ended && role !== "driver");
    const end = stopped ? this.at(stopped, stopped.ended!) : this.ended;
    // While its own log is behind, it may yet turn out to have ended well.
    if (end === undefined || (!stopped && until < end - 5000)) return { ...span, until, running: true };
    return {
      ...span,
      until: Math.max(start, end),
      running: false,
      presumedEnd: stopped ? "its executor stopped" : "the application ended",
    };
  }
}
