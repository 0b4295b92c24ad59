import type { Writable } from "node:stream";
import { eventDoc, idOf, iso, type LogEvent } from "../enrich/event.ts";
import type { Collection } from "../index-templates/fields.ts";
import { shortHash } from "../ingest/hash.ts";
import { ByteBatch } from "./byte-batch.ts";
import { writeEvents } from "./event-json.ts";
import { FINAL, type Sink, type Stored } from "./store.ts";

const WRITE_BYTES = 256 * 1024;
const REMEMBERED = 50_000;

function remember<T>(map: Map<string, T>, key: string, value: T): void {
  map.delete(key);
  if (map.set(key, value).size > REMEMBERED) map.delete(map.keys().next().value!);
}

/** Writes events, and nothing else, one to a line. An event that grows is written again under its ID. */
export class NdjsonSink implements Sink {
  /** The provisional events written so far, so that those that haven't changed aren't repeated. */
  private readonly provisional = new Map<string, string>();
  private readonly checkpoints = new Map<string, Stored<Collection>>();
  private written: Promise<unknown> | undefined;
  private readonly batch = new ByteBatch(
    WRITE_BYTES,
    (bytes) => (this.written = new Promise((resolve) => this.out.write(bytes, resolve))),
  );

  constructor(
    private readonly out: Writable,
    private readonly following: boolean,
  ) {}

  addEvents(events: readonly LogEvent[], version: number): void {
    writeEvents(
      this.batch,
      this.following ? events.filter((event) => this.isNews(event, version)) : events,
      iso(Date.now()),
    );
  }

  private isNews(event: LogEvent, version: number): boolean {
    const id = idOf(event);
    const before = this.provisional.get(id);
    if (before === undefined && version === FINAL) return true;
    const hash = shortHash(JSON.stringify(eventDoc(event, "")));
    if (version === FINAL) this.provisional.delete(id);
    else remember(this.provisional, id, hash);
    return hash !== before;
  }

  addTasks(): void {}

  /** A follower puts quiet streams aside, and has to find them again. Nothing outlasts the process. */
  put(collection: Collection, docs: readonly Stored<Collection>[]): void {
    if (collection !== "checkpoints" || !this.following) return;
    for (const stored of docs) remember(this.checkpoints, stored.doc["event.id"], stored);
  }

  remove(): void {}

  async ready(): Promise<void> {
    await this.written;
  }

  async flush(): Promise<Set<string>> {
    this.batch.dispatch();
    await this.written;
    return new Set();
  }

  async get<C extends Collection>(_: C, ids: readonly string[]): Promise<Map<string, Stored<C>>> {
    return new Map(
      ids.filter((id) => this.checkpoints.has(id)).map((id) => [id, this.checkpoints.get(id) as Stored<C>]),
    );
  }

  async close(): Promise<void> {
    await this.flush();
  }
}
