/** Gathers Python threads into dumps, ties them to tasks, and keeps the series of their stacks. */
import { INTERVAL_HEADER, PROCESS_HEADER, TIMED_HEADER } from "../ingest/grammar.ts";
import type { LogRecord } from "../ingest/record.ts";
import { candidateFields } from "./attribution.ts";
import { ASSUMED_WORKERS, type CadenceState, countDump, sawHeader } from "./cadence.ts";
import type { ClockState } from "./clock.ts";
import { idOf, type LogEvent } from "./event.ts";
import { Pairing, type PairingState } from "./pairing.ts";
import { closeWhere, COMPUTING, excuse, missOthers, narrow, type Series, sight, type Sighting } from "./series.ts";
import { candidatesAt, type TasksState } from "./tasks.ts";
import { readPythonThread, showThread } from "./threads.ts";
import type { Traces } from "./traces.ts";

export interface Member {
  event: LogEvent;
  sighting: Sighting;
  isMain: boolean;
  awaitsThread: boolean;
}

/** The threads of one process, as they arrive. */
interface Group {
  members: Member[];
  /** From a header that the dump's own writer printed. */
  id?: string;
  pid?: number;
  counted?: boolean;
}

const newGroup = (id?: string, pid?: number, counted?: boolean): Group => ({ members: [], id, pid, counted });

export interface PythonDumpsState {
  group?: Group;
  /** Something was torn since the last whole dump, so a thread of the next may be missing. */
  afterTear?: boolean;
  /** The latest torn text. If a timed record cut it off, it was written at that time. */
  cutOff?: LogEvent;
  cadence: CadenceState;
  pairing: PairingState;
  /** Sightings with no time, which wait for the next stamp to show what tasks were old enough to make them. */
  unbounded: { key: string; tasks: [tid: number, start: number][] }[];
}

export const newPythonDumps = (): PythonDumpsState => ({
  group: undefined,
  afterTear: undefined,
  cutOff: undefined,
  cadence: { interval: undefined, headers: [], counted: [] },
  pairing: { burst: undefined, surplus: 0 },
  unbounded: [],
});

/** What a session's readers of dumps share. */
export interface DumpContext {
  clock: ClockState;
  tasks: TasksState;
  series: Series[];
  traces: Traces;
  cores(): number | undefined;
  emit(event: LogEvent): void;
}

const DEBRIS = { "stack.kind": "dump", "stack.runtime": "python", "stack.torn": true };
const MAX_THREADS = 500;
const MAX_UNBOUNDED = 64;
/** Stamps are whole seconds. */
const ROUNDING_MS = 1000;

export class PythonDumps {
  private readonly pairing: Pairing;

  constructor(
    private readonly state: PythonDumpsState,
    private readonly context: DumpContext,
  ) {
    this.pairing = new Pairing(state.pairing, context.series, context.emit);
  }

  /** A record has given the time. */
  tick(time: number): void {
    if (this.state.cutOff) this.state.cutOff.time = time;
    this.releaseCutOff();
    this.pairing.tick(time);
    if (this.state.unbounded.length > 0) this.bound(time);
  }

  /** Some record other than a thread has come. */
  interrupt(): void {
    this.releaseCutOff();
    if (this.state.group?.pid !== undefined) this.closeGroup();
  }

  flush(): void {
    this.releaseCutOff();
    this.closeGroup();
    this.pairing.close();
    this.bound(Infinity);
  }

  held(): LogEvent[] {
    const { group, cutOff, pairing } = this.state;
    return [group?.members.map(({ event }) => event), cutOff, pairing.burst?.held].flatMap((some) => some ?? []);
  }

  /** Returns the time of a dump that states none. */
  header({ text }: LogRecord, event: LogEvent): number | undefined {
    const { state, context } = this;
    const details = Object.assign(event.details!, { "stack.runtime": "python" });
    const timed = TIMED_HEADER.exec(text);
    if (timed) {
      details["process.pid"] = Number(timed[2]);
      sawHeader(state.cadence, Number(timed[2]), event.time);
      this.pairing.header(idOf(event), Number(timed[2]), event.time);
      return undefined;
    }
    this.closeGroup();
    const process = PROCESS_HEADER.exec(text);
    if (process) {
      details["process.pid"] = Number(process[1] ?? process[2]);
      state.group = newGroup(idOf(event), details["process.pid"]);
      return undefined;
    }
    state.group = newGroup(idOf(event), undefined, true);
    const [, hours, minutes, seconds] = INTERVAL_HEADER.exec(text)!;
    const interval = Math.round(((Number(hours) * 60 + Number(minutes)) * 60 + Number(seconds)) * 1000);
    const oldest = candidatesAt(context.tasks, context.clock.now)[0]?.start ?? -Infinity;
    return countDump(state.cadence, interval, this.workers(), Math.max(event.time, oldest + interval));
  }

  thread(record: LogRecord, event: LogEvent): void {
    const thread = readPythonThread(record, this.context.traces);
    showThread(event, thread);
    if (thread.torn) return this.torn(event);
    this.releaseCutOff();

    const group = (this.state.group ??= newGroup());
    const { trace, wait, isMain, awaitsThread } = thread;
    const fingerprint = event.stack!["stack.fingerprint"]!;
    const sighting: Sighting = {
      key: trace.exact,
      runtime: "python",
      site: trace.site,
      wait,
      fingerprint,
      eventId: idOf(event),
    };
    group.members.push({ event, sighting, isMain, awaitsThread });
    // faulthandler prints the main thread last.
    if ((isMain && group.pid === undefined) || group.members.length >= MAX_THREADS) this.closeGroup();
  }

  torn(event: LogEvent): void {
    const { context } = this;
    event.stack ??= DEBRIS;
    if (event.stack["stack.wait"] !== "idle")
      event.details = candidateFields(candidatesAt(context.tasks, event.time), false);
    this.pairing.torn();
    this.closeGroup();
    this.state.afterTear = true;
    excuse(context.series, this.workers());
    this.releaseCutOff();
    this.state.cutOff = event;
  }

  private releaseCutOff(): void {
    if (this.state.cutOff) this.context.emit(this.state.cutOff);
    this.state.cutOff = undefined;
  }

  private workers(): number {
    const { tasks, cores } = this.context;
    const known = Math.max(this.state.cadence.headers.length, Math.min(tasks.running.size, 256));
    return known > 0 ? known : (cores() ?? ASSUMED_WORKERS);
  }

  private closeGroup(): void {
    const { state, context } = this;
    const { group } = state;
    state.group = undefined;
    if (!group?.members.length) return;

    const main = group.members.find(({ isMain }) => isMain);
    const isIdle = main?.sighting.wait === "idle";
    const candidates = isIdle ? [] : candidatesAt(context.tasks, context.clock.now);
    const events = group.members.map(({ event }) => event);
    for (const { event, sighting } of group.members) {
      event.dumpId = group.id ?? group.members[0]!.sighting.eventId;
      if (sighting.wait !== "idle" && !isIdle) event.details = candidateFields(candidates, main !== undefined);
      if (group.pid !== undefined) (event.details ??= {})["process.pid"] = group.pid;
    }

    const series = main && this.count(main, group);
    const running = candidates.filter(({ state }) => state === "running");
    if (series && group.counted) {
      if (state.unbounded.length >= MAX_UNBOUNDED) state.unbounded.pop();
      state.unbounded.push({
        key: series.key,
        tasks: running.map(({ id, start }) => [id, start ?? 0]),
      });
    } else if (series) {
      narrow(
        series,
        running.map(({ id }) => id),
      );
    }
    if (main && group.id === undefined) this.pairing.dump(events, series?.key);
    else events.forEach(context.emit);
  }

  private count(main: Member, { members, pid, counted }: Group): Series | undefined {
    const { state } = this;
    const { series: all, clock } = this.context;
    const { afterTear } = state;
    state.afterTear = undefined;
    if (afterTear && main.awaitsThread) return undefined;

    const holder = pid === undefined ? undefined : `pid ${pid}`;
    const interval = pid === undefined ? state.cadence.interval : undefined;
    const seen: Series[] = [];
    if (main.sighting.wait === "idle") {
      if (holder) closeWhere(all, clock.now, (series) => series.holder === holder);
    } else {
      const { key, runtime, site, wait, fingerprint, eventId } = blockingStack(main, members);
      const sighting = { key, runtime, site, wait, fingerprint, eventId, interval, counted, holder, pid };
      seen.push(sight(all, sighting, clock.now));
      if (sighting.wait === "none" && !holder) seen.push(sight(all, { ...sighting, key: COMPUTING }, clock.now));
    }
    if (!holder) missOthers(all, seen, this.workers(), clock.now);
    return seen[0];
  }

  /** Spark starts a task's timer with the task, so a dump by `time` is from a task at least an interval old. */
  private bound(time: number): void {
    const { unbounded, cadence } = this.state;
    for (const { key, tasks } of unbounded.splice(0)) {
      const series = this.context.series.findLast((each) => each.key === key);
      const old = tasks.filter(([, start]) => start + cadence.interval! < time + ROUNDING_MS);
      if (series)
        narrow(
          series,
          old.map(([tid]) => tid),
        );
    }
  }
}

/** What holds the worker up: its main thread or, if that waits for a future, the threads that work on it. */
export function blockingStack<M extends Omit<Member, "event">>(main: M, members: readonly M[]): Sighting {
  const helpers = members
    .filter((member) => member !== main && member.sighting.wait !== "idle")
    .map(({ sighting }) => sighting);
  if (!main.awaitsThread || helpers.length === 0) return main.sighting;
  const blocker =
    helpers.find(({ wait }) => wait === "none") ?? helpers.find(({ wait }) => wait !== "lock") ?? helpers[0]!;
  const key = [main.sighting.key, ...helpers.map((helper) => helper.key).sort()].join();
  return blocker.site["stack.site.function"] ? { ...blocker, key } : { ...main.sighting, wait: blocker.wait, key };
}
