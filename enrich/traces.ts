import { crc32 } from "node:zlib";
import type { Fields } from "../index-templates/fields.ts";
import { shortHash } from "../ingest/hash.ts";
import { detached } from "../ingest/strings.ts";
import { fingerprint, significantFrames } from "./fingerprint.ts";
import { jvmFrames, pythonFrames, type Runtime } from "./frames.ts";
import { type CodeNames, type OwnedFrame, ownFrames } from "./user-code.ts";

export type SiteFields = Pick<
  Fields<"events">,
  "stack.site.function" | "stack.site.file" | "stack.site.line" | "stack.through"
>;

const CACHE_CHARS = 2_000_000;

/** The frames of one stack, and what follows from them alone. */
export class Trace {
  /** Where the user's code is, or nothing. */
  readonly site: SiteFields = {};
  readonly significant: string[];
  private readonly fingerprints = new Map<string, string>();

  /** `frames` are innermost first. `exact` differs for any other text, line numbers included. */
  constructor(
    readonly frames: readonly OwnedFrame[],
    runtime: Runtime,
    readonly exact: string,
    readonly text: string,
  ) {
    this.significant = significantFrames(frames, runtime);
    const at = frames.findIndex(({ owner }) => owner === "user");
    const site = frames[at];
    if (!site) {
      // Spark may call a library itself, as its JDBC source does.
      const entry = frames[frames.findIndex(({ owner }) => owner === "spark") - 1];
      if (entry?.owner === "library") this.site = { "stack.through": callName(entry, runtime) };
      return;
    }
    this.site = {
      "stack.site.function": site.function,
      "stack.site.file": site.file,
      "stack.site.line": site.line,
      "stack.through": callName(frames[at - 1], runtime),
    };
  }

  fingerprint(title: string): string {
    let print = this.fingerprints.get(title);
    if (print === undefined) this.fingerprints.set(detached(title), (print = fingerprint(title, this.significant)));
    return print;
  }
}

function callName(callee: OwnedFrame | undefined, runtime: Runtime): string | undefined {
  if (!callee || runtime === "jvm") return callee?.function;
  const parts = callee.module.split("/").filter((part) => !part.startsWith("_"));
  return [...(callee.owner === "runtime" ? parts : parts.slice(0, 1)), callee.function].join(".");
}

export type Order = "innermost-first" | "outermost-first";

/** Parses blocks of frames. Logs repeat the same few stacks, so each distinct text is parsed once. */
export class Traces {
  private readonly cache = new Map<number, Trace>();
  private cachedChars = 0;

  constructor(private readonly names: CodeNames) {}

  of(text: string, runtime: Runtime, order: Order): Trace {
    // Several times faster than the hash that a Map would take of the text.
    const key = crc32(text) >> 1;
    const known = this.cache.get(key);
    if (known?.text === text) return known;
    if ((this.cachedChars += text.length) > CACHE_CHARS) {
      this.cache.clear();
      this.cachedChars = text.length;
    }
    const copy = detached(text);
    const frames = runtime === "jvm" ? jvmFrames(copy) : pythonFrames(copy);
    if (order === "outermost-first") frames.reverse();
    const exact = shortHash(frames.map((frame) => `${frame.function}${frame.file}${frame.line}`).join());
    const trace = new Trace(ownFrames(frames, runtime, this.names), runtime, exact, copy);
    this.cache.set(key, trace);
    return trace;
  }
}
