/** Replaces secrets in whole lines of text, JSON included, and leaves the text round them. */
import { messageOf, UserError } from "./errors.ts";
import { MASK, maskSecrets, suspectLines } from "./secrets.ts";

export interface RedactionState {
  /** Between the first and last lines of a private key. */
  inKey?: boolean;
}

const KEY_BEGIN = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/;
const KEY_INLINE = new RegExp(String.raw`(${KEY_BEGIN.source})(?:[\w+/=:, ]|\\+[nr]|-(?!-))+`, "g");
const KEY_LINE = /(?<=^|\s)[A-Za-z\d+/]{16,}={0,2}\s*$|^\s*[A-Za-z\d+/]+={0,2}\s*$/;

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
    /** How far the text has been looked at, and how far it is in `clean`. */
    let [from, copied] = [0, 0];
    const redactAt = (start: number): void => {
      from = text.indexOf("\n", start) + 1 || text.length;
      const line = text.slice(start, from);
      const masked = redactLine(line, state);
      if (masked === line) return;
      clean += text.slice(copied, start) + masked;
      copied = from;
    };
    for (const start of [...suspectLines(text), text.length]) {
      while (state.inKey && from < text.length) redactAt(from);
      if (start >= from && start < text.length) redactAt(start);
    }
    clean += text.slice(copied);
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
  return maskSecrets(clean);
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
