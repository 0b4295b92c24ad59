import type { Writable } from "node:stream";
import { iso, type LogEvent } from "../enrich/event.ts";
import { shortHash } from "../ingest/hash.ts";
import { ByteBatch } from "./byte-batch.ts";
import { eventJson, eventOpening, eventRest } from "./event-json.ts";
import { FINAL, type Sink } from "./store.ts";

const WRITE_BYTES = 256 * 1024;
const REMEMBERED = 50_000;

/** Writes events, and nothing else, one to a line. An event that grows is written again under its ID. */
export class NdjsonSink implements Sink {
  /** The provisional events written so far, so that those that haven't changed aren't repeated. */
  private readonly provisional = new Map<string, string>();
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
    const ingested = iso(Date.now());
    let origin: object | undefined;
    let opening = "";
    for (const event of events) {
      if (event.origin !== origin) opening = eventOpening((origin = event.origin), ingested);
      if (!this.following || this.isNews(event, version)) this.batch.add(opening + eventRest(event));
    }
  }

  private isNews(event: LogEvent, version: number): boolean {
    const before = this.provisional.get(event.id);
    if (before === undefined && version === FINAL) return true;
    const hash = shortHash(eventJson(event, ""));
    this.provisional.delete(event.id);
    if (version !== FINAL) this.provisional.set(event.id, hash);
    if (this.provisional.size > REMEMBERED) this.provisional.delete(this.provisional.keys().next().value!);
    return hash !== before;
  }

  addTasks(): void {}

  put(): void {}

  remove(): void {}

  async ready(): Promise<void> {
    await this.written;
  }

  async flush(): Promise<Set<string>> {
    this.batch.dispatch();
    await this.written;
    return new Set();
  }

  async get(): Promise<Map<string, never>> {
    return new Map<string, never>();
  }

  async close(): Promise<void> {
    await this.flush();
  }
}
