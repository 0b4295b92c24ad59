/** Finds the tracebacks in a record's text. */

export interface Raised {
  type: string;
  message: string;
  /** The text of its frames. */
  frames: string;
}

export interface Traceback extends Raised {
  /** It was raised from, or while handling, the traceback before it. */
  chained: boolean;
  /** The types inside an exception group. */
  members: string[];
  /** Where its error line starts. */
  errorAt: number;
}

const MAX_ERROR_MESSAGE = 1000;

const TITLE = "Traceback (most recent call last)";
// Frames, source and carets are indented, except in notebooks.
const FRAMES = /(?:(?:[ \t]|-+> ?\d|File |Cell In|Input In|<(?:ipython-input|command)-|\S+\.py in )[^\n]*\n|\n)*/y;
const GROUP_FRAMES = /(?: +\| (?: |File )[^\n]*\n)*/y;
const ERROR_LINE = /(?: +\| )?([\p{L}_][\p{L}\p{N}_.]*(?:<locals>[\w.]+)?)(?:: ?|(?= *(?:\n|$)))/uy;
const MESSAGE_END =
  /\n\s*(?:\tat |The above exception was|During handling of|Traceback \(most|\+-|JVM stacktrace:|\) \[duplicate|Driver stacktrace:)| SQLSTATE: 38000/;

export function errorMessage(text: string, from: number): string {
  const window = text.slice(from, from + MAX_ERROR_MESSAGE + 40);
  const end = window.search(MESSAGE_END);
  return window
    .slice(0, Math.min(end < 0 ? Infinity : end, MAX_ERROR_MESSAGE))
    .trim()
    .toWellFormed();
}

export function findTracebacks(text: string): Traceback[] {
  const found: Traceback[] = [];
  for (let at = text.indexOf(TITLE); at >= 0; at = text.indexOf(TITLE, at + 1)) {
    const before = text.slice(Math.max(0, at - 90), at);
    const isGroup = before.endsWith("Exception Group ");
    const isMember = before.endsWith("| ") || before.endsWith("| Exception Group ");
    const from = text.indexOf("\n", at) + 1;
    if (from === 0) break;
    const frames = isGroup || isMember ? GROUP_FRAMES : FRAMES;
    frames.lastIndex = from;
    frames.test(text);
    const errorAt = (ERROR_LINE.lastIndex = frames.lastIndex);
    const type = ERROR_LINE.exec(text)?.[1];
    if (isMember) {
      if (type) found.at(-1)?.members.push(type);
    } else {
      const message = type ? errorMessage(text, ERROR_LINE.lastIndex) : "";
      const chained = /(?:following exception|exception occurred):\s*(?:\+ Exception Group |-+\n\S+ +)?$/.test(
        text.slice(Math.max(0, at - 200), at),
      );
      // A traceback that was cut short has no type.
      found.push({
        type: type ?? "",
        message,
        frames: text.slice(from, type ? errorAt : undefined),
        chained,
        members: [],
        errorAt,
      });
    }
    at = errorAt - 1;
  }
  return found;
}

// With hideTraceback, only the last line is left.
const HIDDEN =
  /PythonException: (?:\[PYTHON_EXCEPTION\] )?\s*(?:An exception was thrown from the Python worker[^\n:]*[:\n]\s*)?([A-Za-z_][\w.]*)(?:: |\n)/;

export function findHiddenError(text: string): Raised | undefined {
  const found = HIDDEN.exec(text);
  return found
    ? { type: found[1]!, message: errorMessage(text, found.index + found[0].length), frames: "" }
    : undefined;
}

const CRASH = /Fatal Python error: ([^\n]*)/;
const CRASHED_THREAD = /^(?:Current thread|Stack) .*\n((?:  .*(?:\n|$))+)/m;

/** Its frames are innermost first. */
export function findCrash(text: string): Raised | undefined {
  const found = CRASH.exec(text);
  return found
    ? { type: "Fatal Python error", message: found[1]!, frames: CRASHED_THREAD.exec(text)?.[1] ?? "" }
    : undefined;
}
