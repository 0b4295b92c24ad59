import type { Trace } from "../../enrich/traces.ts";
import { faultName } from "../../enrich/wording.ts";
import type { Doc } from "../../index-templates/fields.ts";
import { EventTraces, framesOf } from "./event-frames.ts";
import { MAX_EVENT_CHARS } from "./limits.ts";
import type { Excerpt, Frame } from "./model.ts";

/** Values that are stored once each, and referred to by index. */
export class Table<T> {
  readonly values: T[] = [];
  private readonly indices = new Map<string, number>();

  add(key: string, make: () => T): number {
    if (!this.indices.has(key)) this.indices.set(key, this.values.push(make()) - 1);
    return this.indices.get(key)!;
  }
}

const processOf = ({ "spark.role": role, "spark.executor.id": executor }: Doc<"events">): string =>
  role === "driver" ? role : executor === undefined ? (role ?? "unknown process") : `executor ${executor}`;

/** The events and stacks of one run that go into the file. */
export class Excerpts {
  readonly traces = new EventTraces();
  readonly events = new Table<Excerpt>();
  readonly stacks = new Table<number[]>();
  readonly frames = new Table<Frame>();
  /** Of the events added so far. */
  bytes = 0;

  add(event: Doc<"events">): number {
    return this.events.add(event["event.id"], () => {
      const { message = "" } = event;
      const text = message.slice(0, MAX_EVENT_CHARS);
      const trace = this.traces.ofEvent(event);
      const excerpt: Excerpt = {
        id: event["event.id"],
        time: Date.parse(event["@timestamp"]),
        process: processOf(event),
        text,
        cut: message.length - text.length || undefined,
        level: event["log.level"],
        thread: event["stack.kind"] === "dump" ? event["process.thread.name"] : undefined,
        error: trace && event["error.message"],
        fault: trace && faultName(event),
        stack: trace?.frames.length ? this.addStack(trace, event) : undefined,
      };
      this.bytes += Buffer.byteLength(JSON.stringify(excerpt));
      return excerpt;
    });
  }

  addStack(trace: Trace, event: Doc<"events">): number {
    return this.stacks.add(trace.exact, () =>
      framesOf(trace, event).map((frame) => this.frames.add(JSON.stringify(frame), () => frame)),
    );
  }
}
