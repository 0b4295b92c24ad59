/** Reads a stored event's frames again, as enrichment read them. */
import { describeException } from "../../enrich/exceptions.ts";
import type { Runtime } from "../../enrich/frames.ts";
import { readJvmThread, readPythonThread } from "../../enrich/threads.ts";
import { type Order, type Trace, Traces } from "../../enrich/traces.ts";
import type { OwnedFrame, Owner } from "../../enrich/user-code.ts";
import type { Doc } from "../../index-templates/fields.ts";
import { unprefixed } from "../../ingest/record.ts";
import type { Frame } from "./model.ts";

export class EventTraces extends Traces {
  private parsed: Trace[] = [];

  constructor() {
    super({ userCode: [], libraries: [] });
  }

  override of(text: string, runtime: Runtime, order: Order): Trace {
    const trace = super.of(text, runtime, order);
    this.parsed.push(trace);
    return trace;
  }

  /** Undefined unless the event is a whole stack. */
  ofEvent(event: Doc<"events">): Trace | undefined {
    const { message: text = "", "stack.fingerprint": fingerprint, "error.type": type = "" } = event;
    if (!fingerprint) return undefined;
    this.parsed = [];
    if (event["stack.kind"] === "dump") {
      const read = event["stack.runtime"] === "jvm" ? readJvmThread : readPythonThread;
      return read(unprefixed("text", 0, text), this).trace;
    }
    // An exception's text has many stacks. The one to show is the one that gave its fingerprint.
    describeException(text, this);
    return this.parsed.find((trace) => trace.fingerprint(type) === fingerprint) ?? this.parsed.at(-1);
  }
}

function packageOf({ function: name, module, owner }: OwnedFrame): string {
  const isJvm = name.startsWith(`${module}.`);
  if (!isJvm) return module.split("/")[0]!;
  return owner === "spark" ? "spark" : module.split(".", owner === "runtime" ? 1 : 3).join(".");
}

/** The store does not keep `--user-code` and `--library`, but the event's site shows what they decided. */
export function framesOf({ frames }: Trace, event: Doc<"events">): Frame[] {
  const site = frames.findIndex(
    ({ function: name, file }) => name === event["stack.site.function"] && file === event["stack.site.file"],
  );
  const ownerOf = ({ owner, file }: OwnedFrame, at: number): Owner => {
    if (site >= 0 && at >= site) return file === frames[site]!.file ? "user" : owner;
    return owner === "user" ? "library" : owner;
  };
  return frames.map((frame, at) => ({
    function: frame.function,
    file: frame.file,
    line: frame.line,
    owner: ownerOf(frame, at),
    package: packageOf(frame),
  }));
}
