/** One stream from clean text to documents. Pure: no I/O, no clock, and all its state is plain JSON. */
import type { Fields } from "../index-templates/fields.ts";
import { PROBE_HEADER, TIMED_HEADER } from "../ingest/grammar.ts";
import { shortHash } from "../ingest/hash.ts";
import type { Heads } from "../ingest/heads.ts";
import { LEVEL } from "../ingest/pattern.ts";
import type { Ending, Piece, Place } from "../ingest/piece.ts";
import { newReassembly, Reassembler, type ReassemblyState } from "../ingest/reassembler.ts";
import type { LogRecord } from "../ingest/record.ts";
import { detachFields } from "../ingest/strings.ts";
import { Clock, type ClockState, DAY } from "./clock.ts";
import { indexDay, type LogEvent } from "./event.ts";
import { FACT_FORMAT, type SessionFact } from "./facts.ts";
import { identify, type Identity, isAnotherSession, runId } from "./identity.ts";
import { anchorOf, firstLine, type IdState, moveAnchor, newIds } from "./ids.ts";
import { showsRestart } from "./restarts.ts";
import { newSession, Session, type SessionState } from "./session.ts";
import type { TaskBatch } from "./tasks.ts";
import type { Traces } from "./traces.ts";

export interface StreamSettings {
  heads: Heads;
  traces: Traces;
  zone?: string;
  /** For streams whose path and text name none. */
  app?: string;
  executor?: string;
}

export interface Run {
  run: string;
  app?: string;
}

/** A session's stored documents belong to another run than they were stored under. */
export interface Move {
  session: string;
  from: string;
  to: Run;
}

export interface Output {
  events: LogEvent[];
  tasks: TaskBatch[];
  facts: SessionFact[];
  moves: Move[];
  /** Lines that have a time and a level, but in no known layout. */
  unknownLines: number;
}

export interface StreamState {
  place: Place;
  /** Where the next piece should start. */
  segment: number;
  offset: number;
  reassembly: ReassemblyState;
  clock: ClockState;
  ids: IdState;
  session: SessionState;
  /** A session's first records, held until they show whose they are. */
  prelude: LogRecord[];
  /** The run that another stream has shown this session to be part of. */
  adopted?: Run;
  readAt?: number;
  modified?: number;
}

const PRELUDE_RECORDS = 200;
/** A driver at DEBUG says a lot before it has an application ID. */
const DRIVER_PRELUDE_RECORDS = 2000;
const PRELUDE_CHARS = 1_000_000;
const ESTIMATED = ["estimated-time"];
const SPLIT = ["split"];
const LOOKS_LOGGED = new RegExp(String.raw`^(?=[^\n]{0,120}?\d\d:\d\d)[^\n]{0,200}?\b(?:${LEVEL})\b`);

// Every field is there from the start, so that all streams have one shape and optimised code stays valid.
export const newStream = (place: Place, zone: string): StreamState => ({
  place,
  segment: -1,
  offset: 0,
  reassembly: newReassembly(),
  clock: { zone, now: 0, zoned: undefined, shift: undefined },
  ids: newIds(),
  session: newSession(),
  prelude: [],
  adopted: undefined,
  readAt: undefined,
  modified: undefined,
});

const newOutput = (): Output => ({ events: [], tasks: [], facts: [], moves: [], unknownLines: 0 });

function stampOf({ kind, stamp, text }: LogRecord): string | undefined {
  if (kind !== "dump-header") return stamp;
  return (TIMED_HEADER.exec(text) ?? PROBE_HEADER.exec(text))?.[1] ?? /^[\d-]{10} [\d:]{8}/.exec(text)?.[0];
}

export class SparkStream {
  private readonly reassembler: Reassembler;
  private readonly clock: Clock;
  private session: Session;
  private output = newOutput();
  /** From here on, the text is a line with no end yet. */
  private unfinishedAt = Infinity;
  private today = { number: NaN, name: "" };

  constructor(
    readonly state: StreamState,
    private readonly settings: StreamSettings,
  ) {
    this.reassembler = new Reassembler(state.reassembly, settings.heads, (record) => this.route(record));
    this.clock = new Clock(state.clock, settings.heads.dates);
    this.session = this.openSession();
  }

  /** Whatever part of the piece it has had before is dropped. */
  push({ segment, offset, text, cut, modified }: Piece): void {
    const { state } = this;
    state.modified = modified ?? state.modified;
    if (segment < state.segment) return;
    if (segment > state.segment) {
      state.ids.boundaries.push(state.reassembly.position);
      state.segment = segment;
      state.offset = 0;
    }
    // Text is missing, so the open record doesn't go on.
    if (offset > state.offset) this.reassembler.flush();
    const fresh = offset < state.offset ? text.slice(state.offset - offset) : text;
    if (fresh === "") return;
    state.offset = offset + text.length;
    this.reassembler.push(fresh, cut);
    this.clock.forgetStamp();
    this.session.detachHeld();
  }

  /** The documents that are final. For a checkpoint, `everything` adds running tasks and the session's fact. */
  take(everything: boolean): Output {
    const { output } = this;
    this.output = newOutput();
    output.tasks.push(...this.session.takeTasks(everything));
    if (everything && this.state.session.origin) output.facts.push(this.fact(false));
    return output;
  }

  /** The documents that would follow if the stream ended here. Call `take` first. */
  provisional({ tail, readAt }: Ending): Output {
    const { state } = this;
    if (readAt !== undefined) state.readAt = Math.max(state.readAt ?? 0, readAt);
    const copy = new SparkStream(JSON.parse(JSON.stringify(state)) as StreamState, this.settings);
    copy.unfinishedAt = state.reassembly.position;
    for (const piece of tail) copy.push(piece);
    copy.reassembler.flush();
    copy.closeSession(readAt === undefined);
    // Half a line counts for nothing, or a fact could outrank its successor.
    for (const fact of copy.output.facts) fact.progress = state.reassembly.position;
    return copy.output;
  }

  adopt(to: Run): void {
    this.state.adopted = to;
    if (this.state.session.origin) this.setOrigin(this.state.session.origin["spark.session"]!);
  }

  private openSession(): Session {
    return new Session(this.state.session, this.state.clock, this.settings.traces, (event) => {
      // An event may have waited for the rest of its dump while the origin changed.
      event.origin = this.state.session.origin!;
      this.output.events.push(event);
    });
  }

  private closeSession(complete: boolean): void {
    const { state, output } = this;
    if (state.prelude.length > 0) this.endPrelude();
    if (!state.session.origin) return;
    this.session.flush();
    output.tasks.push(...this.session.takeTasks(true));
    output.facts.push(this.fact(complete));
  }

  private route(record: LogRecord): void {
    const { state } = this;
    // Half an ID looks like another application's, and ending or renaming a run can't be taken back.
    if (record.start < this.unfinishedAt) this.recognise(record);
    if (state.session.origin) return this.enrich(record);

    state.prelude.push(record);
    const { said } = state.session;
    const { app, role, executor } = this.known();
    const identified =
      app !== undefined && (role === "driver" || executor !== undefined) && stampOf(record) !== undefined;
    const full =
      state.prelude.length >= (said.version ? DRIVER_PRELUDE_RECORDS : PRELUDE_RECORDS) ||
      record.start - state.prelude[0]!.start > PRELUDE_CHARS;
    if (identified || full) this.endPrelude();
  }

  private recognise({ text }: LogRecord): void {
    const { said, scheduler } = this.state.session;
    const news = identify(text);
    if (news) this.learn(news);
    else if (said.role === "driver" && showsRestart(scheduler, text)) this.nextSession("driver");
  }

  private nextSession(role: Identity["role"]): void {
    const { state } = this;
    state.session.scheduler.ended ??= state.session.lastSeen || undefined;
    this.closeSession(true);
    state.session = newSession();
    state.session.said.role = role;
    state.adopted = undefined;
    this.session = this.openSession();
  }

  private learn(news: Identity): void {
    const { state } = this;
    if (isAnotherSession(state.session.said, news, state.session.scheduler.tasks.started > 0))
      this.nextSession(undefined);
    const { said, origin } = state.session;
    for (const [key, value] of Object.entries(detachFields(news)))
      Object.assign(said, { [key]: said[key as keyof Identity] ?? value });
    if (origin) this.setOrigin(origin["spark.session"]!);
  }

  /** What the text says outranks the path, as a folder may be named after one application and hold another's log. */
  private known(): Identity {
    const { place, session } = this.state;
    const { said } = session;
    return {
      ...said,
      app: said.app ?? place.app,
      attempt: said.attempt ?? place.attempt,
      role: said.role ?? place.role,
      executor: said.executor ?? place.executor,
    };
  }

  private setOrigin(key: string): void {
    const { state, settings, output } = this;
    const { app, attempt, role, executor } = this.known();
    const named = app ?? settings.app;
    const to = named ? { run: runId(named, attempt), app: named } : (state.adopted ?? { run: `unknown-${key}` });
    const executorId = role === "driver" ? undefined : (executor ?? settings.executor);
    const origin: Fields<"events"> = {
      "log.file.path": state.place.path,
      "spark.run.id": to.run,
      "spark.app.id": to.app,
      "spark.role": role ?? (executorId === undefined ? undefined : "executor"),
      "spark.executor.id": executorId,
      "spark.session": key,
    };
    const from = state.session.origin?.["spark.run.id"];
    if (from !== undefined && from !== to.run) output.moves.push({ session: key, from, to });
    state.session.origin = origin;
  }

  private endPrelude(): void {
    const { state } = this;
    const { place, session, ids } = state;
    const records = state.prelude.splice(0);
    const timed = records.filter((record) => stampOf(record) !== undefined);
    // With no times, only the text can tell this log from another of the same name.
    const opening =
      timed.length > 0
        ? timed.slice(0, 8).map(firstLine)
        : place.process
          ? [firstLine(records[0]!)]
          : records.map(({ text }) => text);
    const salt = place.app === undefined ? session.said.app : undefined;
    if (ids.anchor === "")
      ids.anchor = anchorOf(`before ${place.label}${timed.length > 0 ? opening[0] : opening.join()}`);
    session.said.role ??= roleShownBy(records);
    this.setOrigin(shortHash(place.label + (salt ?? "") + opening.join()));

    // Lines before the first time are taken to be from just then.
    if (state.clock.now === 0 && timed.length > 0) this.clock.read(stampOf(timed[0]!)!);
    for (const record of records) this.enrich(record, salt);
  }

  private enrich(record: LogRecord, salt?: string): void {
    const { state } = this;
    const stamp = stampOf(record);
    const timed = stamp !== undefined && this.clock.read(stamp) !== undefined;
    const { ids } = state;
    moveAnchor(ids, state.place.label, record, timed);
    const { now } = state.clock;
    const dated = state.clock.zoned !== undefined;
    const event: LogEvent = {
      // A driver's opening lines are the same in every run, but for the application that they lead to.
      anchor: salt === undefined ? ids.anchor : anchorOf(ids.anchor + salt),
      distance: record.start - ids.anchorAt,
      sequence: record.start,
      time: now || (state.modified ?? 0),
      day: dated ? this.dayOf(now) : "undated",
      message: record.text,
      level: record.level,
      logger: record.logger,
      thread: record.thread,
      task: undefined,
      origin: state.session.origin!,
      flags: record.split ? (timed ? SPLIT : [...ESTIMATED, ...SPLIT]) : timed ? undefined : ESTIMATED,
      dumpId: undefined,
      stack: undefined,
      repeated: undefined,
      details: record.extra === undefined ? undefined : { "log.context": record.extra },
    };
    if (record.kind === "text" && LOOKS_LOGGED.test(record.text)) this.output.unknownLines++;
    this.session.take(record, event, timed);
  }

  private dayOf(time: number): string {
    const number = Math.floor(time / DAY);
    if (number !== this.today.number) this.today = { number, name: indexDay(time) };
    return this.today.name;
  }

  private fact(complete: boolean): SessionFact {
    const { session, place, reassembly, readAt } = this.state;
    const origin = session.origin!;
    const evidence = this.session.evidence();
    return Object.assign(this.known(), evidence, {
      format: FACT_FORMAT,
      key: origin["spark.session"]!,
      run: origin["spark.run.id"]!,
      app: origin["spark.app.id"],
      role: origin["spark.role"] as Identity["role"],
      executor: origin["spark.executor.id"],
      stream: shortHash(place.label),
      progress: reassembly.position,
      links: place.process ? { ...evidence.links, [`process ${place.process}`]: 0 } : evidence.links,
      complete,
      readAt: complete ? undefined : readAt,
    } as const);
  }
}

/** For a log that starts after the lines in which a process introduces itself. */
function roleShownBy(records: readonly LogRecord[]): Identity["role"] {
  if (records.some(({ logger }) => /(?:TaskSetManager|DAGScheduler)$/.test(logger ?? ""))) return "driver";
  return records.some(({ logger }) => /(?:^|\.)Executor$|ExecutorBackend$/.test(logger ?? "")) ? "executor" : undefined;
}
