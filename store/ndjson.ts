import { once } from "node:events";
import type { Writable } from "node:stream";
import { iso, type LogEvent } from "../enrich/event.ts";
import { shortHash } from "../ingest/hash.ts";
import { eventJson } from "./event-json.ts";
import { FINAL, type Sink } from "./store.ts";

const REMEMBERED = 50_000;

/** Writes events, and nothing else, one to a line. An event that grows is written again under its ID. */
export class NdjsonSink implements Sink {
  /** The provisional events written so far, so that those that haven't changed aren't repeated. */
  private readonly provisional = new Map<string, string>();

  constructor(
    private readonly out: Writable,
    private readonly following: boolean,
  ) {}

  addEvents(events: readonly LogEvent[], version: number): void {
    const ingested = iso(Date.now());
    let lines = "";
    for (const event of events) {
      if (!this.following || this.isNews(event, version)) lines += `${eventJson(event, ingested)}\n`;
    }
    if (lines !== "") this.out.write(lines);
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

  put(): void {}

  remove(): void {}

  async ready(): Promise<void> {
    if (this.out.writableNeedDrain) await once(this.out, "drain");
  }

  async flush(): Promise<Set<string>> {
    await this.ready();
    return new Set();
  }

  async get(): Promise<Map<string, never>> {
    return new Map<string, never>();
  }

  async close(): Promise<void> {
    await this.ready();
  }
}
