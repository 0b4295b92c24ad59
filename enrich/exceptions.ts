/** Finds, in a record, the error that the user's code raised. */
import type { Fields } from "../index-templates/fields.ts";
import type { Runtime } from "./frames.ts";
import { findCauses, WRAPPER } from "./jvm-errors.ts";
import { findCrash, findHiddenError, findTracebacks, type Raised, type Traceback } from "./python-errors.ts";
import type { Trace, Traces } from "./traces.ts";

type Details = Fields<"events">;

/** `chain` runs from the outermost error to the root cause. */
function describe(raised: Raised, chain: Raised[], trace: Trace, runtime: Runtime): Details {
  const root = chain.at(-1) ?? raised;
  const details: Details = { "stack.kind": "exception", "stack.runtime": runtime, ...trace.site };
  if (raised.type === "") return { ...details, "stack.torn": true };
  details["error.type"] = raised.type;
  if (raised.message) details["error.message"] = raised.message;
  details["error.chain"] = chain.map(({ type }) => type).filter(Boolean);
  details["error.root.type"] = root.type || undefined;
  if (root !== raised && root.message) details["error.root.message"] = root.message;
  details["stack.fingerprint"] = trace.fingerprint(raised.type);
  return details;
}

function describePython(tracebacks: Traceback[], traces: Traces): Details {
  const last = tracebacks.at(-1)!;
  const chain = tracebacks
    .slice(
      Math.max(
        0,
        tracebacks.findLastIndex(({ chained }) => !chained),
      ),
    )
    .reverse();
  const details = describe(last, chain, traces.of(last.frames, "python", "outermost-first"), "python");
  details["error.chain"]?.splice(1, 0, ...last.members);
  return details;
}

function describeJvm(causes: Raised[], traces: Traces): Details {
  const raised = causes.find(({ type }) => !WRAPPER.test(type)) ?? causes.at(-1)!;
  if (causes.every(({ frames }) => frames === ""))
    return { "error.type": raised.type, "error.message": raised.message || undefined };
  const traceOf = ({ frames }: Raised): Trace => traces.of(frames, "jvm", "innermost-first");
  const hasSite = (cause: Raised): boolean => traceOf(cause).site["stack.site.function"] !== undefined;
  return describe(raised, causes, traceOf(hasSite(raised) ? raised : (causes.findLast(hasSite) ?? raised)), "jvm");
}

export function describeException(text: string, traces: Traces): Details | undefined {
  const crash = text.includes("Fatal Python error") ? findCrash(text) : undefined;
  if (crash) return describe(crash, [crash], traces.of(crash.frames, "python", "innermost-first"), "python");

  // A wrapper is followed by the worker's traceback, so the last one that is no wrapper's is the user's.
  const tracebacks = findTracebacks(text);
  const last = tracebacks.at(-1);
  if (last && !WRAPPER.test(last.type)) return describePython(tracebacks, traces);

  const from = last?.errorAt ?? 0;
  const hidden = text.includes("PythonException", from) ? findHiddenError(text.slice(from)) : undefined;
  if (hidden) return describe(hidden, [hidden], traces.of("", "python", "innermost-first"), "python");

  const hasFrames = /\n[ \t]+at \S+\(/.test(text) || /^[ \t]+at \S+\(/.test(text);
  const causes =
    hasFrames || text.startsWith("Lost task ") ? findCauses(text, last ? text.indexOf("\n", from) + 1 : 0) : [];
  if (causes.length === 0) {
    if (last) return describePython(tracebacks, traces);
    // The rest of a traceback that another writer cut into.
    return /^\s+File "[^"]*", line \d+, in /.test(text)
      ? { "stack.kind": "exception", "stack.runtime": "python", "stack.torn": true }
      : undefined;
  }
  const details = describeJvm(causes, traces);
  if (!last || details["stack.site.function"] || text.includes("Lost task ")) return details;

  // The JVM failed in a call from the driver's Python, so that call is the user's line.
  const caller = traces.of(last.frames, "python", "outermost-first");
  const type = details["error.type"];
  return type && caller.site["stack.site.function"]
    ? { ...details, ...caller.site, "stack.fingerprint": caller.fingerprint(type) }
    : details;
}
