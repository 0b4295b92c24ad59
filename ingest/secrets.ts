/** What secrets look like within one line, which may be JSON. */

import { Sieve } from "./sieve.ts";
import { escapeRegExp } from "./strings.ts";

export const MASK = "[REDACTED]";

const NAME = String.raw`passw(?:or)?d|passphrase|pwd|secret(?:[._-](?:value|id))?|token|credentials?|authorization|cookie|sas\.[\w.-]{1,120}\.net|(?:api|access|secret|private|account|shared|master|encryption|signing|auth|app|client|license|subscription|storage)[._-]?key(?:[._-]?id|\.[\w.-]{1,120})?`;
// In a JSON record, quotes and line ends are escaped.
const QUOTE = String.raw`\\{0,3}["']`;

// password=x    "apiKey": "x"    --token x    (spark.secret,x)    PASSWORD 'x'
const SETTING = new RegExp(String.raw`(${NAME})(${QUOTE})?( ?(?:=>|->|[:=]) {0,3}|, ?| )(?:[bu]?(${QUOTE}))?`, "gi");
// It ends at a space or a closing quote, or where a URL or a connection string has its next setting.
const BARE =
  /(?:(?:Bearer|Basic|Digest|Token|ApiKey|Negotiate|NTLM|SharedKey) )?(?:\\\\|\\(?![nrt"\\])|["'](?=\w)|[&;,](?!["\\]|[\w.-]{1,40}=)|[^\s\\"'&;,])+/y;
const NO_SECRET = /^(?:null|none|true|false|\*+(?:\(redacted)?|\[REDACTED|[{[].*|\$\{.*|<.*>|)$/i;

/** Whether what SETTING found gives a value, as opposed to being prose or the name of a class. */
function isSetting({ 1: name, 2: nameQuote, 3: separator, 4: quote, index, input }: RegExpExecArray): boolean {
  const before = input.slice(Math.max(0, index - 100), index);
  const word = /[\w.$-]*$/.exec(before)![0];
  if (separator === " ")
    return word.startsWith("--") || (quote !== undefined && !nameQuote && name === name!.toUpperCase());
  if (separator!.startsWith(",")) return /\(\\*["']?$/.test(before.slice(0, before.length - word.length));
  // InvalidToken: it has expired
  const isClass = /(?:^|[.$])[A-Z]\w*$/.test(word) && /^[A-Z][a-z]/.test(name!);
  return separator !== ": " || nameQuote !== undefined || !isClass;
}

function quotedEnd(line: string, from: number, quote: string): number {
  let end = line.indexOf(quote, from);
  while (end > from && line[end - 1] === "\\" && line[end - 2] !== "\\") end = line.indexOf(quote, end + 1);
  return end < 0 ? line.trimEnd().length : end;
}

function maskSettings(line: string): string {
  let clean = "";
  let from = 0;
  SETTING.lastIndex = 0;
  for (let found; (found = SETTING.exec(line));) {
    if (!isSetting(found)) continue;
    const { 1: name, 2: nameQuote = "", 4: quote } = found;
    const start = (BARE.lastIndex = SETTING.lastIndex);
    let end = quote ? Math.max(start, quotedEnd(line, start, quote)) : BARE.test(line) ? BARE.lastIndex : start;
    while (!quote && end > start && ",;)]}".includes(line[end - 1]!)) end--;
    const value = line.slice(start, end);
    const isFolder = name!.toLowerCase() === "pwd" && value.startsWith("/");
    if (isFolder || (quote ? value === "" || value === MASK : NO_SECRET.test(value.slice(0, 200)))) continue;
    // A number in JSON has to become a string.
    const wrap = quote || nameQuote.endsWith("'") || !/^\d+$/.test(value) ? "" : nameQuote;
    clean += line.slice(from, start) + wrap + MASK + wrap;
    from = SETTING.lastIndex = end;
  }
  return clean + line.slice(from);
}

/** Each keeps its first group and masks the rest. */
const SHAPES = [
  // https://user:password@host
  /(:\/\/[^\s:/@"\\]{0,200}:)(?!\d+[/,])[^\s/"\\]{1,500}(?=@)/g,
  // jdbc:oracle:thin:user/password@host
  /(oracle:thin:\w{1,100}\/)[^\s@"\\]{1,200}(?=@)/g,
  /((?:[?&]|&amp;|\\u0026)(?:sig|signature|key|x-amz-signature|x-goog-signature)=)[^\s&"'\\]+/gi,
  /(Signature=|Bearer )[\w.~+/%=-]{16,}/g,
  /(hooks\.slack\.com\/services\/)[\w/]+/g,
  /(\\[nrt]|(?<![\w-]))(?:(?:AKIA|ASIA)[A-Z\d]{16}\b|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abprs]-[\w-]{10,}|AIza[\w-]{35}|dapi[\da-f]{32}|hf_[A-Za-z]{30,}|sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*)/g,
];

export const maskSecrets = (line: string): string =>
  SHAPES.reduce((masked, shape) => masked.replace(shape, `$1${MASK}`), maskSettings(line));

/** Every line that has a secret has one of these, and few others do. Brackets mark the part that is rarest in logs. */
const HINTS =
  "pa[ssw] pas[sph] [pwd] s[ecr]et to[ken] cr[ede]nt [key] [sas]. autho[riz] co[oki]e si[gna]ture s[ig=] bea[rer] ho[oks].sl [://] th[in:] A[KIA] A[SIA] A[Iza] [eyJ] [dap]i [glp]at [xox] [hf_] [ghp]_ [gho]_ [ghu]_ [ghs]_ [ghr]_ hu[b_p]at [k_l]ive [k_t]est [sk-]".split(
    " ",
  );

const sieve = new Sieve(HINTS.map((hint) => /\[(.*)\]/.exec(hint)![1]!));
const HINT = new RegExp(
  HINTS.map((hint) => (hint === "[sk-]" ? "(?<!a)sk-" : escapeRegExp(hint.replaceAll(/[[\]]/g, "")))).join("|"),
  "i",
);

/** Where the lines start that may hold a secret, in order. */
export function suspectLines(text: string): number[] {
  const starts: number[] = [];
  let lineEnd = -1;
  for (const near of sieve.find(text)) {
    if (near + 3 < lineEnd) continue;
    const from = Math.max(0, near - 8);
    if (!HINT.test(text.slice(from, near + 9))) continue;
    // The hint may be on either side of a line end.
    for (let at = Math.max(from, lineEnd + 1); at < Math.min(text.length, near + 4); at = lineEnd + 1) {
      starts.push(at === 0 ? 0 : text.lastIndexOf("\n", at - 1) + 1);
      lineEnd = (text.indexOf("\n", at) + 1 || text.length + 1) - 1;
    }
  }
  return starts;
}
