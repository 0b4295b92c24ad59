/** Short enough to stay in the CPU's cache and the young generation. */
const CHUNK_CHARS = 24_000;
const SPARE_BUFFERS = 3;

/** Collects text as UTF-8 in buffers that are used again, as allocating them costs more than filling them. */
export class ByteBatch {
  private buffer: Buffer | undefined;
  private length = 0;
  private text = "";
  private readonly spare: Buffer[] = [];

  /** A buffer is sent once it has `limit` bytes, and reused once `send` resolves. */
  constructor(
    public limit: number,
    private readonly send: (bytes: Buffer) => Promise<unknown>,
  ) {}

  /** `text` is never divided between buffers. */
  add(text: string): void {
    if ((this.text += text).length >= CHUNK_CHARS) this.encode();
  }

  dispatch(): void {
    this.encode();
    this.sendBuffer();
  }

  private encode(): void {
    const { text } = this;
    this.text = "";
    // A character takes three bytes at most.
    const most = 3 * text.length;
    if (this.buffer && this.length + most > this.buffer.length) this.sendBuffer();
    if (most > this.limit) {
      this.sendBuffer();
      return void this.send(Buffer.from(text));
    }
    this.buffer ??= this.spare.pop() ?? Buffer.allocUnsafe(this.limit + 4 * CHUNK_CHARS);
    this.length += this.buffer.write(text, this.length);
    if (this.length >= this.limit) this.sendBuffer();
  }

  private sendBuffer(): void {
    const { buffer, length } = this;
    if (!buffer || length === 0) return;
    this.buffer = undefined;
    this.length = 0;
    void this.send(buffer.subarray(0, length)).then(() => this.spare.length < SPARE_BUFFERS && this.spare.push(buffer));
  }
}
