/** Replaces secrets in whole lines of text, JSON included, and leaves the text round them. */
import { messageOf, UserError } from "./errors.ts";

const MASK = "[REDACTED]";

export interface RedactionState {
  /** Between the first and last lines of a private key. */
  inKey?: boolean;
}

const SECRET_NAME = String.raw`passw(?:or)?d|passphrase|pwd|secret|token|credentials?|(?:api|access|secret|private|account|shared|master|encryption|signing|auth|app|client|license|subscription|storage)[._-]?key(?:[._-]?id|\.[\w.-]{1,120})?|sas\.[\w.-]{1,120}\.net|secret[._-](?:value|id)|authorization|cookie`;
// In a JSON record, quotes and line ends are escaped.
const QUOTE = String.raw`\\{0,3}["']`;
const BARE = String.raw`(?:\\\\|\\(?![nrt"\\])|[^\s\\"'])`;
const SCHEME = "(?:Bearer|Basic|Digest|Token|ApiKey|Negotiate|NTLM|AWS4-HMAC-SHA256|SharedKey) ";

// password=x    "apiKey": "x"    --token x    (spark.secret,x)    PASSWORD 'x'
const SETTING = new RegExp(
  String.raw`(${SECRET_NAME})((?:${QUOTE})?(?: ?(?:=>|->|[:=]) {0,3}|, ?| ))(?:(b?${QUOTE})((?:(?!${QUOTE})[^\n]){1,8192})|((?:${SCHEME})?${BARE}+))`,
  "gi",
);

/** Each keeps its first group and masks the rest. */
const SHAPES = [
  // https://user:password@host
  /(:\/\/[^\s:/@"\\]{0,200}:)(?!\d+[/,])[^\s/"\\]{1,500}(?=@)/g,
  // jdbc:oracle:thin:user/password@host
  /(oracle:thin:\w+\/)[^\s@"\\]{1,200}(?=@)/g,
  /((?:[?&]|&amp;|\\u0026)(?:sig|signature|key|x-amz-signature|x-goog-signature)=)[^\s&"'\\]+/gi,
  /(\bSignature=|\bBearer )[\w.~+/%=-]{16,}/g,
  /(hooks\.slack\.com\/services\/)[\w/]+/g,
  /()\b(?:(?:AKIA|ASIA)[A-Z\d]{16}\b|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}|AIza[\w-]{35}|dapi[\da-f]{32}|hf_[A-Za-z]{30,}|sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)/g,
];

// Nearly all text has none of these, and one search is much cheaper than one for each rule.
const MAY_HOLD_SECRET = new RegExp(
  String.raw`passw|passph|pwd|secret|token|credential|key|sas\.|authoriz|cookie|:\/\/[^\s:/@]*:[^\s/]*@|oracle:thin|sig=|signature=|bearer |hooks\.sl|AKIA|ASIA|gh[pousr]_|github_pat|glpat-|xox[abprs]-|AIza|dapi|hf_|\bsk-|k_live|k_test|eyJ`,
  "gi",
);

const KEY_BEGIN = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/;
const KEY_INLINE = new RegExp(String.raw`(${KEY_BEGIN.source})(?:[\w+/=:, ]|\\+[nr]|-(?!-))+`, "g");
const KEY_LINE = /(?<=^|\s)[A-Za-z\d+/]{16,}={0,2}\s*$|^\s*[A-Za-z\d+/]+={0,2}\s*$/;
const NO_SECRET = /^(?:null|none|true|false|\*+(?:\(redacted\))?|\[REDACTED\]|\$\{.*|<.*>)$/i;

function maskSetting(match: string, name: string, separator: string, ...rest: unknown[]): string {
  const [quote, quoted, bare, at, line] = rest as [
    string | undefined,
    string | undefined,
    string | undefined,
    number,
    string,
  ];
  const before = line.slice(Math.max(0, at - 80), at);
  const word = /[\w.$-]*$/.exec(before)![0];
  const opener = before.at(-word.length - 1) ?? "";
  if (separator === " " && !word.startsWith("--") && !(quote && name === name.toUpperCase())) return match;
  if (separator.includes(",") && opener !== "(" && !(separator[0] !== "," && /\(\\*['"][\w.-]*$/.test(before)))
    return match;
  // A class or logger, as in "InvalidToken: it has expired".
  if (
    separator === ": " &&
    /(?:^|\.)[A-Z]\w*$/.test(word) &&
    /^[A-Z][a-z]/.test(name) &&
    !/^(?:Api|Access|Secret|Account)Key/.test(word + name)
  )
    return match;
  // The shell's working folder.
  if (/^pwd$/i.test(name) && bare?.startsWith("/")) return match;

  if (quoted !== undefined) return NO_SECRET.test(quoted) ? match : `${name}${separator}${quote}${MASK}`;
  // In a URL or a connection string, the next setting follows at once.
  const [, value, after] = /^(.*?)((?:[&;,][\w.-]+=.*)?[,;)\]}]*)$/.exec(bare!.slice(0, 8192))!;
  if (NO_SECRET.test(value!) || bare!.startsWith(MASK) || /^[{[]/.test(value!) || value === "") {
    return match.slice(0, match.length - after!.length) + after!.replace(SETTING, maskSetting);
  }
  return `${name}${separator}${MASK}${bare!.length > 8192 ? "" : after!.replace(SETTING, maskSetting)}`;
}

export class Redactor {
  private readonly extra: RegExp[];

  /** Each pattern's first group is masked, or all of its match if it has none. */
  constructor(patterns: readonly string[] = []) {
    this.extra = patterns.map((pattern) => {
      try {
        return new RegExp(pattern, "gd");
      } catch (error) {
        throw new UserError(`--redact: ${messageOf(error)}`);
      }
    });
  }

  /**
   * For the start of a line that goes into a checkpoint, and is redacted again when whole. Its last word stays, as
   * masking half a secret would hide the start by which the rest is known. Only `added` characters are new.
   */
  redactUnfinished(text: string, added: number): string {
    const from = Math.max(0, text.length - added - 1000);
    const to = Math.max(from, text.lastIndexOf(" ") + 1, text.length - 1000);
    return text.slice(0, from) + this.redact(text.slice(from, to), {}) + text.slice(to);
  }

  redact(text: string, state: RedactionState): string {
    let clean = "";
    let from = 0;
    while (from < text.length) {
      MAY_HOLD_SECRET.lastIndex = from;
      if (!state.inKey && !MAY_HOLD_SECRET.test(text)) break;
      const start = state.inKey ? from : Math.max(from, text.lastIndexOf("\n", MAY_HOLD_SECRET.lastIndex - 1) + 1);
      const end = text.indexOf("\n", start) + 1 || text.length;
      clean += text.slice(from, start) + redactLine(text.slice(start, end), state);
      from = end;
    }
    clean += text.slice(from);
    return this.extra.length === 0 ? clean : clean.replaceAll(/.+/g, (line) => this.extra.reduce(maskMatches, line));
  }
}

function redactLine(line: string, state: RedactionState): string {
  if (state.inKey) {
    const body = line.replace(/\n$/, "");
    if (KEY_LINE.test(body)) return body.replace(KEY_LINE, MASK) + line.slice(body.length);
    // Another writer's record may come between the key's lines, but other text means that it was cut short.
    if (!/^\s*$|Proc-Type|DEK-Info|^\W?\d\d/.test(body) || body.includes("-----END")) state.inKey = undefined;
  }
  let clean = line;
  if (KEY_BEGIN.test(line)) {
    state.inKey = line.includes("-----END") ? undefined : true;
    clean = clean.replace(KEY_INLINE, `$1${MASK}`);
  }
  clean = clean.replace(SETTING, maskSetting);
  return SHAPES.reduce((masked, shape) => masked.replace(shape, `$1${MASK}`), clean);
}

function maskMatches(line: string, pattern: RegExp): string {
  let clean = "";
  let from = 0;
  for (const { indices } of line.matchAll(pattern)) {
    const [start, end] = indices![1] ?? indices![0]!;
    if (end === start) continue;
    clean += line.slice(from, start) + MASK;
    from = end;
  }
  return clean + line.slice(from);
}
