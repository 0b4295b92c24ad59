import { iso } from "../enrich/event.ts";
import { UserError } from "../ingest/errors.ts";
import { shortHash } from "../ingest/hash.ts";
import type { Sink, Stored } from "./store.ts";

/** The version of every checkpoint's body. */
const FORMAT = 1;

/** Gives each write of a checkpoint its version, from the one before. */
export type Versioner = (previous: number) => number;

const byClock: Versioner = (previous) => Math.max(previous + 1, Date.now());

export class Checkpoint {
  readonly id: string;
  private version: number;
  private body: string | undefined;

  constructor(
    private readonly key: string,
    stored: Stored<"checkpoints"> | undefined,
    private readonly versioner: Versioner,
  ) {
    this.id = Checkpoint.idOf(key);
    this.version = stored?.version ?? 0;
    this.body = stored?.doc.body;
  }

  /** A path can be longer than an ID may be. */
  static idOf(key: string): string {
    return shortHash(key) + shortHash(`${key}.`);
  }

  static async load(sink: Sink, keys: readonly string[], versioner = byClock): Promise<Checkpoint[]> {
    const stored = await sink.get("checkpoints", keys.map(Checkpoint.idOf));
    return keys.map((key) => new Checkpoint(key, stored.get(Checkpoint.idOf(key)), versioner));
  }

  /** Whether another process has written any of these since this one did. */
  static async anySuperseded(sink: Sink, checkpoints: readonly Checkpoint[]): Promise<boolean> {
    const stored = await sink.get(
      "checkpoints",
      checkpoints.map(({ id }) => id),
    );
    return checkpoints.some(({ id, version }) => (stored.get(id)?.version ?? 0) > version);
  }

  /** What was loaded; once only. */
  read<T>(): T | undefined {
    const { body } = this;
    this.body = undefined;
    if (body === undefined) return undefined;
    const { format, state } = JSON.parse(body) as { format: number; state: T };
    if (format > FORMAT)
      throw new UserError(`a newer sparktail wrote the checkpoint of ${this.key}; upgrade to go on from it`);
    return state;
  }

  next(state: unknown): Stored<"checkpoints"> {
    this.version = this.versioner(this.version);
    const body = JSON.stringify({ format: FORMAT, key: this.key, state });
    return { doc: { "event.id": this.id, "@timestamp": iso(Date.now()), body }, version: this.version };
  }
}
