import { compileDate, type DateFormat } from "./dates.ts";
import { UserError } from "./errors.ts";
import { escapeRegExp } from "./strings.ts";

/** A conversion pattern as a regular expression for all that precedes the message. */
export interface Prefix {
  /** Sticky. */
  head: RegExp;
  /** Group numbers; a part that the pattern lacks has a number that no group has. */
  group: Record<Part, number>;
  date?: DateFormat;
}

type Part = "stamp" | "level" | "logger" | "thread" | "context";

export const LEVEL = "INFO|WARN(?:ING)?|ERROR|DEBUG|TRACE|FATAL|CRITICAL|SEVERE";
const NO_GROUP = 99;
const PHRASE = String.raw`[^\n]{0,250}?`;

const CONVERSIONS: [names: RegExp, part: Part | undefined, source: string][] = [
  [/^(p|level)$/, "level", LEVEL],
  [/^(c|logger|C|class)$/, "logger", String.raw`[\w$][\w.$-]*`],
  [/^(t|tn|thread|threadName)$/, "thread", String.raw`(?!(?:${LEVEL}) )(?:[^\n\]]|\](?! \[)){0,250}?`],
  [/^(X|K|mdc|MDC|x|NDC)$/, "context", PHRASE],
  [/^(L|line|r|relative|T|tid|threadId|pid|processId|sn|sequenceNumber)$/, undefined, String.raw`[\d?-]+`],
  [/^(F|file|M|method|l|location)$/, undefined, String.raw`\S+?`],
  [/^(marker|u|uuid|fqcn)$/, undefined, String.raw`\S*?`],
];

// %-5p   %c{1}   %d{HH:mm}{UTC}   %%   a run of spaces   any other character
const TOKEN = /%(-?\d*(?:\.-?\d+)?)([A-Za-z]+)(?:\{([^}]*)\})?(?:\{[^}]*\})*|%%|[ \t]+|./g;
// %highlight{%p}{STYLE=…}: colours are gone by the time that a line is read.
const DECORATION = /%(?:highlight|style|clr|notEmpty)\{((?:[^{}]|\{[^{}]*\})*)\}(?:\{[^}]*\})*/g;

/** `near` also takes the pattern's near relatives: brackets round date and level, `:line`, and ` - ` for `: `. */
export function compilePattern(pattern: string, near = false): Prefix {
  const plain = pattern.replaceAll(DECORATION, "$1");
  const message = /%[-.\d]*(?:message|msg|m)(?![a-zA-Z])/.exec(plain);
  if (!message?.index) throw new UserError(`--pattern needs a prefix followed by %m, as in "%d %p %c: %m%n"`);

  const group = { stamp: NO_GROUP, level: NO_GROUP, logger: NO_GROUP, thread: NO_GROUP, context: NO_GROUP };
  let groups = 0;
  let date: DateFormat | undefined;
  const capture = (part: Part | undefined, source: string): string => {
    // Of several MDC values, the one that names the task is the one to keep.
    if (!part || (group[part] !== NO_GROUP && part !== "context")) return `(?:${source})`;
    group[part] = ++groups;
    if (near && part === "logger") return String.raw`(${source})(?::\d+)?`;
    return near && (part === "stamp" || part === "level") ? String.raw`\[?(${source})(?: ?\])?` : `(${source})`;
  };

  const prefix = plain.slice(0, message.index);
  const separator = near && prefix.endsWith(": ");
  const source = (separator ? prefix.slice(0, -2) : prefix).replaceAll(
    TOKEN,
    (token, width?: string, name?: string, option?: string) => {
      if (!name) return /^[ \t]/.test(token) ? "[ \\t]+" : escapeRegExp(token[0]!);
      if (name === "d" || name === "date") return capture("stamp", (date = compileDate(option)).source);
      const conversion = CONVERSIONS.find(([names]) => names.test(name));
      if (!conversion) throw new UserError(`--pattern: %${name} is not supported before %m`);
      const [, part, shape] = conversion;
      const wanted = part !== "context" || group.context === NO_GROUP || /task/i.test(option ?? "");
      const converted = capture(wanted ? part : undefined, shape);
      return width ? ` *${converted} *` : converted;
    },
  );
  // Only one space belongs to the prefix, and an empty message may have lost even that.
  const ending = separator ? String.raw`(?::| +-| +:)[ \t]+` : "";
  const head = (source + ending).replace(/\[ \\t\]\+$/, String.raw`(?:[ \t]|(?=\n))`);
  return { head: new RegExp(head, "y"), group, date };
}
