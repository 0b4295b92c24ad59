import { closeSync, createReadStream, fstatSync, openSync, readSync, type Stats } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { shortHash } from "./hash.ts";

/** Even as two-byte text, a read stays under the size from which V8 gives an object a page of its own. */
export const READ_BYTES = 60 * 1024;
/** A file that had been still for this long when it was opened can't change without its time changing. */
const STILL_MS = 5000;
const SAMPLE_BYTES = 1024;

/** A place in a file, known by content: names and inodes get reused. Bytes are counted after decompression. */
export interface Mark {
  offset: number;
  /** Of the first bytes, and of those just before `offset`. */
  hash: string;
  inode: number;
  modified: number;
}

// Reads are synchronous and their bytes are used at once, so all files share this.
const scratch = Buffer.allocUnsafe(READ_BYTES);
const EMPTY = Buffer.alloc(0);

export const isGzip = (head: Uint8Array): boolean => head[0] === 0x1f && head[1] === 0x8b;

/** One open file, plain or gzipped, read forwards. */
export class LogFile {
  offset = 0;
  /** The first bytes. */
  head: Buffer = EMPTY;
  stats: Stats;
  private recent: Buffer = EMPTY;
  private readonly descriptor: number;
  private readonly gunzip: ReturnType<typeof createGunzip> | undefined;
  private readonly inflated: AsyncIterator<Buffer> | undefined;
  private readonly openedAt = Date.now();
  private unread: Buffer = EMPTY;

  constructor(readonly path: string) {
    this.descriptor = openSync(path, "r");
    this.stats = fstatSync(this.descriptor);
    if (!isGzip(this.bytesAt(0, 2))) return;
    this.gunzip = createGunzip({ chunkSize: READ_BYTES });
    // An error reaches the reader through the iterator.
    pipeline(createReadStream(path, { highWaterMark: READ_BYTES / 4 }), this.gunzip, () => {});
    this.inflated = this.gunzip[Symbol.asyncIterator]();
  }

  get compressed(): boolean {
    return this.gunzip !== undefined;
  }

  /** How much of the file on disk has been read. */
  get progress(): number {
    return this.gunzip?.bytesWritten ?? this.offset;
  }

  /** The next bytes, valid until any file's next read; none at the end. Call `fill` first if it is compressed. */
  read(limit = READ_BYTES): Buffer {
    const bytes = this.gunzip ? this.unread.subarray(0, limit) : this.bytesAt(this.offset, limit);
    if (this.gunzip) this.unread = this.unread.subarray(bytes.length);
    if (bytes.length === 0) return bytes;
    if (this.offset < SAMPLE_BYTES)
      this.head = Buffer.concat([this.head, bytes.subarray(0, SAMPLE_BYTES - this.offset)]);
    this.recent = Buffer.concat([this.recent, bytes.subarray(-SAMPLE_BYTES)]).subarray(-SAMPLE_BYTES);
    this.offset += bytes.length;
    return bytes;
  }

  async fill(): Promise<void> {
    if (this.inflated && this.unread.length === 0) this.unread = (await this.inflated.next()).value ?? EMPTY;
  }

  mark(): Mark {
    return {
      offset: this.offset,
      hash: sampleHash(this.head, this.recent),
      inode: this.stats.ino,
      modified: this.stats.mtimeMs,
    };
  }

  /** Reads up to `offset`, or to the end if that comes first. */
  async readTo(offset: number, take?: (bytes: Buffer) => void): Promise<void> {
    if (!take && !this.gunzip) {
      if (this.stats.size < offset) return;
      this.offset = offset;
      [this.head, this.recent] = this.sample();
    }
    while (this.offset < offset) {
      await this.fill();
      const bytes = this.read(Math.min(READ_BYTES, offset - this.offset));
      if (bytes.length === 0) return;
      take?.(bytes);
    }
  }

  /** False if what was read is no longer there: the file was truncated, and perhaps written again. */
  isIntact(): boolean {
    const before = this.stats.ctimeMs;
    this.stats = fstatSync(this.descriptor);
    if (this.gunzip || this.offset === 0 || (this.stats.ctimeMs === before && before < this.openedAt - STILL_MS))
      return true;
    const [head, recent] = this.sample();
    return head.equals(this.head) && recent.equals(this.recent);
  }

  close(): void {
    this.gunzip?.destroy();
    closeSync(this.descriptor);
  }

  private sample(): [head: Buffer, recent: Buffer] {
    const length = Math.min(this.offset, SAMPLE_BYTES);
    const copy = (position: number): Buffer => {
      const bytes = Buffer.allocUnsafe(length);
      return bytes.subarray(0, readSync(this.descriptor, bytes, 0, length, position));
    };
    return [copy(0), copy(this.offset - length)];
  }

  private bytesAt(position: number, length: number): Buffer {
    return scratch.subarray(0, readSync(this.descriptor, scratch, 0, length, position));
  }
}

const sampleHash = (head: Buffer, recent: Buffer): string => shortHash(Buffer.concat([head, recent]));
