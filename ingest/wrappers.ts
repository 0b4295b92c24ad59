/** Removes what terminals, and programs that relay Spark's output, add to it. All of it works on whole lines. */
import { stripVTControlCharacters } from "node:util";

// [Stage 3:=====>      (4 + 2) / 8]
const PROGRESS_BARS = /(?:\r(?:\[Stage \d+:[^\]\r\n]{0,200}\])+|\r +(?=\r))+\r?|\r/g;

const breakLine = (bars: string, at: number, text: string): string =>
  at === 0 || text[at - 1] === "\n" || text[at + bars.length] === "\n" ? "" : "\n";

export function cleanTerminal(text: string): string {
  let clean = text;
  if (clean.includes("\0")) clean = clean.replaceAll(/\0+/g, "");
  // Files that were joined keep their marks in the middle.
  if (clean.includes("\uFEFF")) clean = clean.replaceAll("\uFEFF", "");
  if (clean.includes("\u00A0")) clean = clean.replaceAll("\u00A0", " ");
  if (clean.includes("\x1b")) clean = clean.replaceAll(/^.*\x1b.*$/gm, stripVTControlCharacters);
  if (clean.includes("\r")) clean = clean.replaceAll("\r\n", "\n");
  if (clean.includes("\r")) clean = clean.replaceAll(PROGRESS_BARS, breakLine);
  return clean;
}

// 25/06/01 10:00:02 INFO LineBufferedStream: stdout: text
const LIVY = /^[^\n]{17,60}? (?:[\w.]+\.)?LineBufferedStream:(?: std(?:out|err):)?(?: |$)/gm;
// Spark's RedirectConsolePlugin makes a record of each line; those of a stack are put back together.
const CONSOLE =
  /^[^\n]{17,40}? (?:INFO stdout|ERROR stderr): (?=\s|Traceback |Caused by: |[\w.$]+(?:Error|Exception)\b)/gm;
// [2025-06-01T10:00:02.101+0000] {spark_submit.py:571} INFO - text
const AIRFLOW =
  /^\[\d{4}-[^\]\n]{14,40}\] \{\{?(?:spark_\w+|subprocess|bash\w*|pod_manager|ssh|docker|livy)\.py:\d+\}\}? [A-Z]+ -(?: \[base\])?(?: |$)/;

export interface RelayState {
  /** The last relayed line was a traceback's frame or its source. */
  inFrame?: boolean;
  /** The latest dump is the probe's, whose frames have source lines too. */
  inProbe?: boolean;
}

export function stripRelays(text: string, state: RelayState): string {
  if (!/LineBufferedStream:/.test(text) && !text.includes("} ") && !/ std(?:out|err): /.test(text)) return text;
  return text
    .replaceAll(LIVY, "")
    .replaceAll(CONSOLE, "")
    .replaceAll(/^\[\d{4}-.*/gm, (line) => {
      const prefix = AIRFLOW.exec(line);
      return prefix ? indent(line.slice(prefix[0].length), state) : line;
    });
}

const ERROR_LINE = /^(?:[\w.]+\.)?[A-Z]\w*(?:: |:?$)|^[\w.]+(?:Error|Exception)\b/;

/** Airflow strips each line. This gives stacks their indentation back. */
function indent(line: string, state: RelayState): string {
  const { inFrame } = state;
  state.inFrame = undefined;
  if (/most recent call first|^=== /.test(line)) {
    state.inProbe = line.startsWith("Probe thread");
    return line;
  }
  if (/^(?:at \S+\(|\.\.\. \d+ (?:more|common)|Suppressed: |- (?:locked|waiting|parking) )/.test(line))
    return `\t${line}`;
  if (line.startsWith("java.lang.Thread.State: ")) return `   ${line}`;
  if (/^File "[^"]*", line -?\d+/.test(line)) {
    state.inFrame = state.inProbe || !/line \d+ in /.test(line);
    return `  ${line}`;
  }
  if (/^\| {1,3}File "|^\+ Exception Group|^\+-|^\||^An exception was thrown from|^\[Previous line/.test(line))
    return `  ${line}`;
  // From Python 3.13 a frame may show several lines of source.
  if (inFrame && /^\S/.test(line) && !ERROR_LINE.test(line) && !line.startsWith("Traceback ")) {
    state.inFrame = true;
    return `    ${line}`;
  }
  return line;
}
