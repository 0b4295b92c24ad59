/** Takes apart what `yarn logs` prints: many containers' files, one after another, between headers. */
import { isLogName } from "./places.ts";

export interface YarnState {
  /** Characters before the first container. */
  before: number;
  container?: string;
  file?: string;
  /** Past the header, in the file's own text. */
  inside?: boolean;
}

/** `file` is `<container>/<name>`, or undefined for text that belongs to none. */
export interface Section {
  file: string | undefined;
  text: string;
}

/** Only the client's own few lines come before the first container. */
const PREAMBLE_CHARS = 65_536;
const MARKER =
  /^(?:Container: (container_\w+) on .*|LogType: ?(\S+) *|(Log ?Contents:) *)\n|End of LogType: ?\S+.*\n/gm;
const FURNITURE = /^(?:Log ?(?:Aggregation|LastModified|Upload|Length).*|[=*]{10,}|\s*)\n/gm;

export function splitContainers(text: string, state: YarnState): Section[] {
  if (!state.container) {
    const at = state.before < PREAMBLE_CHARS ? text.search(/^Container: container_/m) : -1;
    state.before += at < 0 ? text.length : at;
    if (at < 0 || state.before >= PREAMBLE_CHARS) return [{ file: undefined, text }];
  }

  const sections: Section[] = [];
  const keep = (part: string): void => {
    if (!state.inside)
      sections.push({ file: undefined, text: state.container ? part.replaceAll(FURNITURE, "") : part });
    else if (isLogName(state.file!)) sections.push({ file: `${state.container}/${state.file}`, text: part });
  };

  let from = 0;
  for (const { 0: marker, 1: container, 2: file, 3: contents, index } of text.matchAll(MARKER)) {
    if (!container && !state.container) continue;
    // A file that ends mid-line is followed at once by the end marker.
    const part = text.slice(from, index);
    keep(part === "" || part.endsWith("\n") ? part : `${part}\n`);
    from = index + marker.length;
    state.container = container ?? state.container;
    state.file = file ?? state.file;
    state.inside = contents !== undefined && state.file !== undefined;
  }
  keep(text.slice(from));
  return sections.filter((section) => section.text !== "");
}
