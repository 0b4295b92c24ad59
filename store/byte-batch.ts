const SLACK_BYTES = 128 * 1024;
/** More than are in flight at once. One that is dropped stays in memory until the next full collection. */
const SPARE_BUFFERS = 6;
/** Up to here, a loop beats a call into Node. */
const SHORT_CHARS = 200;

/** Lines of JSON, written straight into buffers that are used again. Building them as strings costs twice as much. */
export class ByteBatch {
  private bytes: Buffer = Buffer.alloc(0);
  private length = 0;
  private readonly spare: Buffer[] = [];

  /** A buffer is sent once it has `limit` bytes, and reused once `send` resolves. */
  constructor(
    public limit: number,
    private readonly send: (bytes: Buffer) => Promise<unknown>,
  ) {}

  copy(part: Uint8Array): void {
    this.reserve(part.length).set(part, this.length);
    this.length += part.length;
  }

  /** Text that is JSON already. */
  json(text: string): void {
    this.length += this.reserve(3 * text.length).write(text, this.length);
  }

  /** The inside of a JSON string. */
  text(text: string): void {
    if (text.length <= SHORT_CHARS) {
      const bytes = this.reserve(text.length);
      const { length } = this;
      let at = 0;
      for (
        let code;
        at < text.length && (code = text.charCodeAt(at)) >= 32 && code < 127 && code !== 34 && code !== 92;
        at++
      )
        bytes[length + at] = code;
      if (at === text.length) return void (this.length += at);
    }
    this.json(JSON.stringify(text).slice(1, -1));
  }

  integer(value: number, radix = 10): void {
    if (value >>> 0 !== value) return this.json(value.toString(radix));
    let digits = 1;
    for (let bound = radix; bound <= value; bound *= radix) digits++;
    const bytes = this.reserve(digits);
    this.length += digits;
    for (let at = this.length - 1, rest = value; digits-- > 0; at--) {
      const next = (rest / radix) >>> 0;
      const digit = rest - next * radix;
      bytes[at] = digit < 10 ? 48 + digit : 87 + digit;
      rest = next;
    }
  }

  /** What was written since the last call stays together. */
  endItem(): void {
    if (this.length >= this.limit) this.dispatch();
  }

  dispatch(): void {
    const { bytes, length } = this;
    if (length === 0) return;
    this.bytes = Buffer.alloc(0);
    this.length = 0;
    const isUsual = bytes.length <= this.limit + SLACK_BYTES;
    void this.send(bytes.subarray(0, length)).then(
      () => isUsual && this.spare.length < SPARE_BUFFERS && this.spare.push(bytes),
    );
  }

  private reserve(count: number): Buffer {
    return this.length + count <= this.bytes.length ? this.bytes : this.grow(this.length + count);
  }

  private grow(size: number): Buffer {
    const usual = this.limit + SLACK_BYTES;
    const grown =
      size <= usual ? (this.spare.pop() ?? Buffer.allocUnsafeSlow(usual)) : Buffer.allocUnsafeSlow(size + SLACK_BYTES);
    this.bytes.copy(grown, 0, 0, this.length);
    return (this.bytes = grown);
  }
}
