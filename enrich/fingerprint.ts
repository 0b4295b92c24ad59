import { hexHash } from "../ingest/hash.ts";
import type { Runtime } from "./frames.ts";
import type { OwnedFrame } from "./user-code.ts";

/** Any change to what follows changes fingerprints, and so raises this. */
const ALGORITHM = "f1";
/** Without user frames, the innermost ones name the fault; those further out vary with the query plan. */
const LIBRARY_FRAMES = 8;

// Python 3.12 has no frames for comprehensions, and notebooks number their cells.
const GENERATED_FUNCTION = /^<(?:lambda|genexpr|listcomp|dictcomp|setcomp)>$/;
const NOTEBOOK_CELL = /^(?:<(?:ipython-input|command|stdin)|command-\d|In ?\[|\d+$)/;
const GENERATED_CLASS =
  /\$\$Lambda|\$Proxy\d|MethodAccessor|ConstructorAccessor|MethodHandle|LambdaForm|^java\.lang\.reflect\./;

function pythonName({ module, owner, function: name }: OwnedFrame): string {
  // The same file is `mailkit/sites.py` in a wheel and `/app/mailkit/sites.py` in a checkout.
  const file = owner === "user" ? module.slice(module.lastIndexOf("/") + 1) : module;
  return `${NOTEBOOK_CELL.test(file) ? "<cell>" : file}:${name.startsWith("<cell line") ? "<module>" : name}`;
}

const jvmName = ({ function: name }: OwnedFrame): string =>
  name
    .replace(/^(?:\$line\w+|line[\da-f]{32}\d*)\.(?:\$+(?:read|iw|eval)\w*)+/, "<cell>")
    .replace(/\$anonfun\$(\w+?)(?:\$\d+)*(?:\$adapted)?$|lambda\$(\w+?)\$\d+$/, "$1$2")
    .replace(/\$\$anonfun\$(\w+?)\$\d+.*\.apply\S*$/, ".$1")
    .replaceAll(/\$\$(?:EnhancerBy|FastClassBy)\w+\$\$[\da-f]+|(?<=CodegenStage|\$|_)\d+/g, "")
    .replaceAll(/\$+(?=\.|$)/g, "");

/** The names that a fingerprint is made of, innermost first. Each stands once, so recursion has no effect. */
export function significantFrames(frames: readonly OwnedFrame[], runtime: Runtime): string[] {
  const real = frames.filter(
    (frame) => !(runtime === "jvm" ? GENERATED_CLASS : GENERATED_FUNCTION).test(frame.function),
  );
  const of = (list: readonly OwnedFrame[], ...owners: string[]): readonly OwnedFrame[] | undefined => {
    const chosen = list.filter(({ owner }) => owners.includes(owner));
    return chosen.length > 0 ? chosen : undefined;
  };
  const users = of(real, "user") ?? (runtime === "python" ? of(frames, "user") : undefined);
  const others = (runtime === "jvm" ? of(real, "library", "spark") : of(real, "library")) ?? of(real, "runtime") ?? [];
  const names = [...new Set((users ?? others).map(runtime === "jvm" ? jvmName : pythonName))];
  return users ? names : names.slice(0, LIBRARY_FRAMES);
}

/** `title` is the error's type, or for a dump its wait. */
export const fingerprint = (title: string, frames: readonly string[]): string =>
  `${ALGORITHM}-${hexHash(`${title}\n${frames.join("\n")}`, 16)}`;
