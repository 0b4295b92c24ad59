/** Tells the user's frames from those of the runtime, Spark and libraries. */
import type { Frame, Runtime } from "./frames.ts";
import { JVM_LIBRARIES, PYTHON_LIBRARIES, PYTHON_STANDARD } from "./libraries.ts";

export type Owner = "user" | "library" | "spark" | "runtime";

export interface OwnedFrame extends Frame {
  owner: Owner;
  /** Python: the path from the import root, without `.py`, as `http/client`. JVM: the class. */
  module: string;
}

/** Packages, or parts of paths, that the user has named. */
export interface CodeNames {
  userCode: readonly string[];
  libraries: readonly string[];
}

/** `unsure` is an installed package that we don't know. */
type Guess = { owner: Owner | "unsure"; module: string; root: string };

const INSTALLED = /.*(?:(?:site|dist)-packages|\.(?:zip|egg|whl|jar|pex))\/(.+)/;
const STANDARD = /(?:^|\/)(?:lib(?:64)?\/(?:python|pypy)\d[\d.]*t?|Lib)\/(.+)/;
const SPARK = /(?:^|\/)((?:pyspark|py4j)\/.+|pyspark_sparktail\.py)$/;
/** Libraries whose job is to call the user's functions. */
const CALLERS = new Set([
  "pandas",
  "numpy",
  "joblib",
  "tenacity",
  "backoff",
  "retrying",
  "wrapt",
  "decorator",
  "mlflow",
  "click",
  "IPython",
]);

function guessPython({ file }: Frame): Guess {
  const path = file.replaceAll("\\", "/");
  const guess = (owner: Guess["owner"], relative: string): Guess => {
    const module = relative.replace(/\.(?:py[cx]?|pxi)$/, "");
    return { owner, module, root: module.split("/")[0]! };
  };
  const spark = SPARK.exec(path)?.[1];
  if (spark) return guess("spark", spark);
  const installed = INSTALLED.exec(path)?.[1];
  if (installed) {
    const found = guess("unsure", installed);
    return PYTHON_LIBRARIES.has(found.root) ? { ...found, owner: "library" } : found;
  }
  const standard = STANDARD.exec(path)?.[1] ?? /^<frozen (.+)>$/.exec(path)?.[1];
  if (standard) return guess("runtime", standard);
  if (path === "<string>" || path.startsWith("<__array_function__")) return guess("runtime", path);
  if (path.startsWith("/databricks/")) return guess("library", path.slice(1));
  if (!/^(?:\/|[A-Za-z]:|\.)/.test(path)) {
    const found = guess("library", path);
    if (PYTHON_STANDARD.has(found.root)) return { ...found, owner: "runtime" };
    if (PYTHON_LIBRARIES.has(found.root)) return found;
  }
  return guess("user", path.slice(path.lastIndexOf("/") + 1));
}

const JVM_RUNTIME = /^(?:java|javax|jdk|sun|com\.sun|scala)\./;
const JVM_LIBRARY = new RegExp(
  `(?:^|shaded?\\.|thirdparty\\.|repackaged\\.)(?:${JVM_LIBRARIES.join("|").replaceAll(".", "\\.")})\\.`,
);

function guessJvm(frame: Frame): Guess {
  const module = frame.function.slice(0, frame.function.lastIndexOf("."));
  const root = module.split(".", 2).join(".");
  if (JVM_RUNTIME.test(module)) return { owner: "runtime", module, root };
  // Spark's examples, and users who need its private API, live in its package.
  if (/^org\.apache\.spark\.(?!examples\.)/.test(module)) return { owner: "spark", module, root };
  if (module.startsWith("org.apache.spark.") || /^\$line|^line[\da-f]{32}|^[^.]+$/.test(module))
    return { owner: "user", module, root };
  return { owner: JVM_LIBRARY.test(module) ? "library" : "unsure", module, root };
}

const isNamed = (names: readonly string[], { file }: Frame, { module }: Guess): boolean =>
  names.some((name) =>
    /[/\\]/.test(name) ? file.includes(name) : `${module.replaceAll("/", ".")}.`.startsWith(`${name}.`),
  );

/**
 * `frames` are innermost first. The user's code is often installed like any library, so the first unknown package on
 * the way in counts as theirs, unless a library called it. Unknown packages further in count as libraries.
 */
export function ownFrames(frames: readonly Frame[], runtime: Runtime, names: CodeNames): OwnedFrame[] {
  let userRoot: string | undefined;
  let insideLibrary = false;
  const owned = frames.toReversed().map((frame): OwnedFrame => {
    const guess = runtime === "python" ? guessPython(frame) : guessJvm(frame);
    let owner = isNamed(names.userCode, frame, guess)
      ? "user"
      : isNamed(names.libraries, frame, guess)
        ? "library"
        : guess.owner;
    if (owner === "unsure") {
      if (!insideLibrary) userRoot ??= guess.root;
      owner = guess.root === userRoot ? "user" : "library";
    }
    if (owner === "library") insideLibrary = !CALLERS.has(guess.root) && guess.root !== "py4j";
    else if (owner !== "runtime") insideLibrary = false;
    return { function: frame.function, file: frame.file, line: frame.line, owner, module: guess.module };
  });
  return owned.reverse();
}
