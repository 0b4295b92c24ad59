/** Takes apart a JVM exception: the outermost, then its causes. */
import { errorMessage, type Raised } from "./python-errors.ts";

/** Types that only carry another error. */
export const WRAPPER =
  /(?:^|\.)(?:SparkException|PythonException|Py4JJavaError|UnknownException|InvocationTargetException|ExecutionException|CompletionException|UndeclaredThrowableException|UncheckedExecutionException|StreamingQueryException|SparkUserAppException)$/;

const TYPE = /(?:^|(?<=: |" ))((?:[a-z_][\w$]*\.){1,12}[A-Z][\w$]*)(?:: |:? *$| \()/gm;
const THROWABLE = /(?:Exception|Error|Throwable|Failure)[\w$]*$/;
const FRAMES = /(?:[ \t]+at [^\n]*(?:\n|$))+/y;
const FIRST_FRAME = /^[ \t]+at \S+\(/gm;
const ELIDED = /[ \t]+\.\.\. (\d+) (?:more|common)/y;

function titleOf(text: string, from: number, to: number, isCause: boolean): Omit<Raised, "frames"> | undefined {
  const title = text.slice(from, Math.min(to, from + 20_000));
  const all = [...title.matchAll(TYPE)].filter(
    (found) => THROWABLE.test(found[1]!) || found.index === 0 || title[found.index - 1] === "\n",
  );
  // A log line may mention another error before the one that it prints.
  const printed =
    isCause || title.includes("Lost task ") ? -1 : all.findIndex(({ index }) => title[index - 1] === "\n");
  const types = all.slice(Math.max(0, printed));
  const found = types.find((each) => !WRAPPER.test(each[1]!)) ?? types[0];
  if (!found) return undefined;
  const message = errorMessage(title, found.index + found[0].length);
  return { type: found[1]!, message: found[0].endsWith("(") ? message.replace(/\) \[duplicate \d+\]$/, "") : message };
}

/** `from` is where the exception's text starts. Suppressed exceptions, and the driver's own stack, are left out. */
export function findCauses(whole: string, from: number): Raised[] {
  const driverAt = whole.indexOf("\nDriver stacktrace:", from);
  const text = driverAt >= 0 && whole.lastIndexOf("\tat ", driverAt) >= from ? whole.slice(0, driverAt) : whole;
  const causes: Raised[] = [];
  for (let at = from; at >= 0 && causes.length < 50;) {
    const next = text.indexOf("\nCaused by: ", at);
    FIRST_FRAME.lastIndex = at;
    let framesAt = FIRST_FRAME.exec(text)?.index ?? text.length;
    let frames = "";
    if (next >= 0 && framesAt > next) {
      framesAt = next;
    } else {
      FRAMES.lastIndex = framesAt;
      if (FRAMES.test(text)) {
        frames = text.slice(framesAt, FRAMES.lastIndex).trimEnd();
        ELIDED.lastIndex = FRAMES.lastIndex;
        const elided = Number(ELIDED.exec(text)?.[1] ?? 0);
        if (elided > 0 && causes.length > 0) frames += lastLines(causes.at(-1)!.frames, elided);
      }
    }
    const title = titleOf(text, at, framesAt, causes.length > 0);
    if (title || frames) causes.push({ type: title?.type ?? "", message: title?.message ?? "", frames });
    at = next < 0 ? -1 : next + "\nCaused by: ".length;
  }
  return causes;
}

function lastLines(text: string, count: number): string {
  let at = text.length;
  while (count-- > 0 && at > 0) at = text.lastIndexOf("\n", at - 1);
  return at < 0 ? `\n${text}` : text.slice(at);
}
