import { getBOMEncoding } from "@exodus/bytes/encoding-lite.js";

export const MAX_LINE_BYTES = 1_000_000;

export type Encoding = "utf-8" | "utf-16le" | "utf-16be";

export interface Lines {
  /** Ends with a newline. */
  text: string;
  /** That newline is ours: the line was too long and goes on. */
  cut?: boolean;
}

export const encodingOf = (head: Uint8Array): Encoding => getBOMEncoding(head) ?? "utf-8";

const NEWLINES: Record<Encoding, Buffer> = {
  "utf-8": Buffer.of(10),
  "utf-16le": Buffer.of(10, 0),
  "utf-16be": Buffer.of(0, 10),
};

/**
 * Cuts bytes at line ends, and holds back what follows the last one. So a checkpoint is a byte position, and never
 * has to store half a character or half a secret.
 */
export class LineCutter {
  private rest: Buffer = Buffer.alloc(0);
  private readonly newline: Buffer;
  private readonly decoder: InstanceType<typeof TextDecoder>;

  constructor(encoding: Encoding) {
    this.newline = NEWLINES[encoding];
    this.decoder = new TextDecoder(encoding, { ignoreBOM: true });
  }

  get heldBytes(): number {
    return this.rest.length;
  }

  /** `bytes` is shorter than the longest line, and may be reused afterwards. */
  *take(bytes: Buffer): Generator<Lines> {
    let data = this.rest.length > 0 ? Buffer.concat([this.rest, bytes]) : bytes;
    while (data.length > MAX_LINE_BYTES && this.afterLastNewline(data.subarray(0, MAX_LINE_BYTES)) === 0) {
      const length = this.cutLength(data);
      yield { text: `${this.decoder.decode(data.subarray(0, length))}\n`, cut: true };
      data = data.subarray(length);
    }
    const length = this.afterLastNewline(data);
    if (length > 0) yield { text: this.decoder.decode(data.subarray(0, length)) };
    this.rest = Buffer.from(data.subarray(length));
  }

  /** How many of `bytes` it takes to finish the line that is held back. */
  lengthToFinish(bytes: Buffer): number {
    const at = bytes.indexOf(this.newline);
    return at < 0 ? bytes.length : at + this.newline.length;
  }

  tail(): Lines | undefined {
    return this.rest.length > 0 ? { text: `${this.decoder.decode(this.rest)}\n` } : undefined;
  }

  private afterLastNewline(data: Buffer): number {
    const { newline } = this;
    let at = data.lastIndexOf(newline);
    while (at > 0 && at % newline.length !== 0) at = data.lastIndexOf(newline, at - 1);
    return at < 0 ? 0 : at + newline.length;
  }

  /** Prefers to cut at a space, so that a secret stays in one piece for redaction. */
  private cutLength(data: Buffer): number {
    if (this.newline.length > 1) return MAX_LINE_BYTES;
    const space = data.lastIndexOf(32, MAX_LINE_BYTES - 1);
    if (space > MAX_LINE_BYTES - 8192) return space + 1;
    let length = MAX_LINE_BYTES;
    while (length > MAX_LINE_BYTES - 3 && data[length]! >> 6 === 2) length--;
    return length;
  }
}
