import { idOf, type LogEvent } from "../enrich/event.ts";
import { factDoc, isInMidRun, type SessionFact } from "../enrich/facts.ts";
import {
  type Move,
  newStream,
  type Output,
  type Run,
  SparkStream,
  type StreamSettings,
  type StreamState,
} from "../enrich/stream.ts";
import { type TaskBatch, taskId, taskVersion } from "../enrich/tasks.ts";
import type { Ending, Feed, Piece } from "../ingest/piece.ts";
import type { Checkpoint } from "./checkpoints.ts";
import { FINAL, type Ref, refOf, type Sink } from "./store.ts";

/** A fact names the run that it was stored under. */
type ProvisionalRef = Ref & { run?: string };

interface Saved<Cursor> {
  cursor?: Cursor;
  streams: Record<string, StreamState>;
  /** What was stored before it was sure. Any of it that doesn't come again is taken back. */
  provisional: ProvisionalRef[];
}

/** Told of all that a feed hands to the store. */
export interface FeedObserver {
  onEvents(events: readonly LogEvent[], unknownLines: number, path: string): void;
  /** The facts of this run have changed. */
  onFacts(run: string): void;
  onMove(move: Move): void;
  onChange(feed: StreamFeed<unknown>): void;
}

const RUNNING_TASKS_HEARTBEAT_MS = 2000;
const DRIVER_HEARTBEAT_MS = 30_000;

const refKey = ({ collection, id, day }: Omit<Ref, "version">): string => `${collection} ${day ?? ""} ${id}`;

const eventRef = (event: LogEvent, version = FINAL): Ref => ({
  collection: "events",
  id: idOf(event),
  day: event.day,
  version,
});

const taskRefs = (batches: readonly TaskBatch[]): Ref[] =>
  batches.flatMap(({ origin, tasks }) =>
    tasks.map((task): Ref => ({
      collection: "tasks",
      id: taskId(origin["spark.run.id"]!, task.id),
      version: taskVersion(task),
    })),
  );

/** The streams of one source, on their way into a store. The indexer takes each through the steps of a commit. */
export class StreamFeed<Cursor> implements Feed<Cursor> {
  cursor: Cursor | undefined;
  heartbeatMs: number | undefined;
  released = false;
  private readonly streams = new Map<string, SparkStream>();
  private provisional: Map<string, ProvisionalRef>;
  private ending: Ending | undefined;
  /** Text has come since the last checkpoint, and since the last settling. */
  private unsaved = false;
  private unsettled = true;
  private lastTail = "";
  private facts: SessionFact[] = [];
  private pending: { output: Output; version: number }[] = [];
  private readonly sessions = new Map<string, SparkStream>();
  /** Its events count as news, rather than as what an earlier run had stored. */
  private grown = false;

  constructor(
    readonly checkpoint: Checkpoint | undefined,
    private readonly sink: Sink,
    private readonly settings: StreamSettings,
    private readonly observer: FeedObserver,
  ) {
    const saved = checkpoint?.read<Saved<Cursor>>();
    this.cursor = saved?.cursor;
    this.provisional = new Map(saved?.provisional.map((ref) => [refKey(ref), ref]));
    for (const [channel, state] of Object.entries(saved?.streams ?? {}))
      this.streams.set(channel, new SparkStream(state, settings));
  }

  get isSettling(): boolean {
    return this.ending !== undefined;
  }

  push(piece: Piece): void {
    const stream = this.stream(piece);
    stream.push(piece);
    this.store(stream, stream.take(false));
    this.unsaved = this.unsettled = this.grown = true;
    this.ending = undefined;
    this.observer.onChange(this);
  }

  touch(): void {
    this.unsaved = true;
    this.observer.onChange(this);
  }

  settle(ending: Ending): void {
    this.ending = ending;
    this.observer.onChange(this);
  }

  restart(): void {
    this.streams.clear();
  }

  release(): void {
    this.released = true;
    this.observer.onChange(this);
  }

  /** Later events of that session go straight to `to`. */
  adopt(session: string, to: Run): void {
    this.sessions.get(session)?.adopt(to);
  }

  /** Step 1: all that is final, and the taking back of what turned out otherwise. */
  writeFinal(): void {
    const { ending } = this;
    const tail = JSON.stringify(ending?.tail ?? []);
    for (const piece of ending?.tail ?? []) this.stream(piece);
    // A young stream may turn out to be of another run than its provisional fact said.
    for (const { run } of this.provisional.values()) if (run !== undefined) this.observer.onFacts(run);
    if (this.unsaved) for (const stream of this.streams.values()) this.store(stream, stream.take(true));
    if (!ending) return;

    this.ending = undefined;
    const changed = this.unsettled || tail !== this.lastTail;
    const before = this.provisional;
    this.heartbeatMs = undefined;
    if (changed) this.provisional = new Map();
    for (const [channel, stream] of this.streams) {
      const output = stream.provisional({ ...ending, tail: ending.tail.filter((piece) => piece.channel === channel) });
      const version = stream.state.reassembly.position;
      this.facts = this.facts.filter(({ key }) => !output.facts.some((fact) => fact.key === key));
      this.noteSession(stream, output.facts.at(-1));
      for (const move of output.moves) this.observer.onMove(move);
      // A heartbeat changes nothing but how far the stream is known to be complete.
      this.pending.push({ output: changed ? output : { ...output, events: [], tasks: [] }, version });
      if (!changed) continue;
      const refs = [
        ...output.events.map((event) => eventRef(event, version)),
        ...taskRefs(output.tasks),
        ...output.facts.map((fact) => ({ ...refOf("facts", factDoc(fact)), run: fact.run })),
      ];
      for (const ref of refs) this.provisional.set(refKey(ref), ref);
      if (this.grown)
        this.observer.onEvents(
          output.events.filter((event) => !before.has(refKey(eventRef(event)))),
          output.unknownLines,
          stream.state.place.path,
        );
    }
    if (changed) this.retract([...before].filter(([key]) => !this.provisional.has(key)).map(([, ref]) => ref));
    this.unsaved ||= changed;
    this.unsettled = false;
    this.lastTail = tail;
  }

  /** Step 2: the checkpoint. It names what is provisional before that is written, so a crash leaves nothing stray. */
  writeCheckpoint(): void {
    this.putFacts(this.facts.splice(0));
    if (this.checkpoint && this.unsaved) {
      const streams = Object.fromEntries([...this.streams].map(([channel, { state }]) => [channel, state]));
      this.sink.put("checkpoints", [
        this.checkpoint.next({
          cursor: this.cursor,
          streams,
          provisional: [...this.provisional.values()],
        } satisfies Saved<Cursor>),
      ]);
    }
    this.unsaved = false;
  }

  /** Step 3. `superseded` means that another process has taken the source over. */
  writeProvisional(superseded: boolean): void {
    for (const { output, version } of this.pending.splice(0)) {
      if (superseded) continue;
      this.sink.addEvents(output.events, version);
      for (const batch of output.tasks) this.sink.addTasks(batch);
      this.putFacts(output.facts);
    }
  }

  private stream({ channel, place }: Piece): SparkStream {
    if (!this.streams.has(channel))
      this.streams.set(
        channel,
        new SparkStream(newStream(place, this.settings.zone ?? place.zone ?? "UTC"), this.settings),
      );
    return this.streams.get(channel)!;
  }

  private store(stream: SparkStream, { events, tasks, facts, moves, unknownLines }: Output): void {
    this.sink.addEvents(events, FINAL);
    for (const batch of tasks) this.sink.addTasks(batch);
    this.facts.push(...facts);
    for (const move of moves) this.observer.onMove(move);
    let news = events;
    if (this.provisional.size > 0) {
      news = events.filter((event) => !this.provisional.delete(refKey(eventRef(event))));
      for (const ref of taskRefs(tasks)) this.provisional.delete(refKey(ref));
      for (const { key } of facts) this.provisional.delete(refKey({ collection: "facts", id: key }));
    }
    this.observer.onEvents(news, unknownLines, stream.state.place.path);
  }

  private retract(refs: Ref[]): void {
    // Where the stream has moved on, the removal outranks a write that an earlier process still has on its way.
    const positions = new Set([...this.streams.values()].map(({ state }) => state.reassembly.position));
    const isPast = ({ collection, version }: Ref): boolean => collection !== "tasks" && !positions.has(version);
    this.sink.remove(refs.map((ref) => (isPast(ref) ? { ...ref, version: ref.version + 1 } : ref)));
  }

  private putFacts(facts: SessionFact[]): void {
    this.sink.put("facts", facts.map(factDoc));
    for (const fact of facts) this.observer.onFacts(fact.run);
  }

  private noteSession(stream: SparkStream, fact: SessionFact | undefined): void {
    if (!fact) return;
    for (const [key, other] of this.sessions) if (other === stream) this.sessions.delete(key);
    this.sessions.set(fact.key, stream);
    if (!isInMidRun(fact)) return;
    const wanted = fact.tasks.running > 0 ? RUNNING_TASKS_HEARTBEAT_MS : DRIVER_HEARTBEAT_MS;
    if (wanted < (this.heartbeatMs ?? Infinity)) this.heartbeatMs = wanted;
  }
}
