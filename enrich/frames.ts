/** One parser for each way that a runtime prints a frame. */

export type Runtime = "jvm" | "python";

export interface Frame {
  /** Python: the function. JVM: the class and method. */
  function: string;
  file: string;
  line: number | undefined;
}

//   File "/app/job.py", line 12, in score        (faulthandler leaves out the second comma)
const PYTHON_FRAME = /^[ |]*(?:\(Python\) )?File "([^"\n]+)", line (\d+|\?\?\?|-1),? in ([^\n]+?) *$/gm;
//     fetch_rate (rates.py:41)
const PY_SPY_FRAME = /^ +(\S+) \(([^\n]+?):(\d+)\) *$/gm;
// File /app/job.py:12, in score(row)      Cell In[3], line 2      <command-41> in score(row)
const NOTEBOOK_FRAME =
  /^(?:(?:File|Cell|Input) ([^\n]+?)(?::(\d+)|, line (\d+))?(?:, in ([^\s(]+)[^\n]*)?|(<(?:ipython-input|command)-[^>\n]+>|\S+\.py) in ([^\s(]+)[^\n]*)$/gm;
// 	at java.base/java.util.UUID.fromString(UUID.java:215)      app//a.B.c(B.scala:9)      a.B.c(java.base@11/B.java:9)
const JVM_FRAME =
  /^[ \t]*(?:at )?(?:[\w.@-]*\/){0,2}?([\w$]+\.[\w$.<>/\u0080-\uffff-]+)\((?:[^/()\n]*\/)?([^:()\n]*)(?::(-?\d+))?\)/gm;

const lineNumber = (text: string | undefined): number | undefined => (Number(text) > 0 ? Number(text) : undefined);

/** faulthandler escapes what is not ASCII, and a traceback doesn't. */
const unescape = (name: string): string =>
  !name.includes("\\")
    ? name
    : name.replaceAll(/\\(?:x([89a-f][\da-f])|u([\da-f]{4}))/g, (_, short?: string, long?: string) =>
        String.fromCharCode(parseInt(short ?? long!, 16)),
      );

/** In the order of the text. */
export function pythonFrames(text: string): Frame[] {
  const frames = Array.from(text.matchAll(PYTHON_FRAME), ([, file, line, name]) => ({
    function: unescape(name!),
    file: unescape(file!),
    line: lineNumber(line),
  }));
  if (frames.length > 0) return frames;
  const notebook = Array.from(text.matchAll(NOTEBOOK_FRAME), (found) => ({
    function: found[4] ?? found[6] ?? "<module>",
    file: found[1] ?? found[5]!,
    line: lineNumber(found[2] ?? found[3] ?? /^-+> ?(\d+)/m.exec(text.slice(found.index, found.index + 2000))?.[1]),
  }));
  if (notebook.length > 0) return notebook;
  return Array.from(text.matchAll(PY_SPY_FRAME), ([, name, file, line]) => ({
    function: name!,
    file: file!,
    line: lineNumber(line),
  }));
}

/** Innermost first, as the JVM prints them. */
export const jvmFrames = (text: string): Frame[] =>
  Array.from(text.matchAll(JVM_FRAME), ([, name, file, line]) => ({
    function: name!,
    file: file!,
    line: lineNumber(line),
  }));
