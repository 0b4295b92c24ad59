import { type Stats, statSync } from "node:fs";
import { codeOf, messageOf, UserError } from "./errors.ts";
import type { Folders, StreamFile } from "./folders.ts";
import { encodingOf, LineCutter } from "./lines.ts";
import { LogFile, type Mark } from "./log-file.ts";
import type { Feed, Place } from "./piece.ts";
import { assertText, deliver, type Reading } from "./reading.ts";
import { isActive } from "./rotation.ts";
import { newUnwrapState, Unwrapper, type UnwrapState } from "./unwrapper.ts";

export interface FileCursor {
  unwrap: UnwrapState;
  /** How far it has read. The last `held` bytes before that are a line with no end yet. */
  mark?: Mark;
  held: number;
  /** The order of the first and last rolled files with fixed names that were read to their ends. */
  rolled?: { first: string; last: string };
}

/** A gzip file that ends early is taken to be still being written for this long. */
const COMPRESSING_MS = 5000;

const statOf = (path: string): Stats | undefined => statSync(path, { throwIfNoEntry: false });

/** One stream: a file and its rotations, read in order from a cursor. */
export class FileSource {
  private file: LogFile | undefined;
  private cutter: LineCutter | undefined;
  private cursor!: FileCursor;
  private unwrapper!: Unwrapper;
  /** The open file is new, and the held line, if any, began in the one before it. */
  private entering = false;
  /** The file before the open one. The cursor stays in it until the open one yields a line. */
  private finished: StreamFile | undefined;
  private resumed = false;

  /** `path` is the active file's. */
  constructor(
    readonly path: string,
    private readonly place: Place,
    readonly feed: Feed<FileCursor>,
    private readonly folders: Folders,
    private readonly reading: Reading,
  ) {
    this.useCursor(feed.cursor);
  }

  get isOpen(): boolean {
    return this.file !== undefined;
  }

  /** What is left of the open file. If it is `deleted`, only this process's descriptor keeps it on the disk. */
  unread(): { bytes: number; deleted: boolean } {
    const { file } = this;
    if (!file?.isIntact()) return { bytes: 0, deleted: false };
    return { bytes: Math.max(0, file.stats.size - file.progress), deleted: file.stats.nlink === 0 };
  }

  /** Reads about `budget` bytes at most. `atEnd` is false if there may be more. */
  async read(budget = Infinity): Promise<{ bytes: number; atEnd: boolean }> {
    const { outlet, signal, tally } = this.reading;
    let bytes = 0;
    while (bytes < budget && !signal.aborted) {
      if (this.file && !this.file.isIntact()) this.close();
      if (!this.file && !(await this.resume())) return { bytes, atEnd: true };
      const file = this.file!;
      const before = file.progress;
      if (file.compressed && !(await this.inflate(file))) return { bytes, atEnd: true };
      const taken = this.take(file);
      tally.progress += file.progress - before;
      bytes += taken;
      this.reading.onProgress?.();
      if (taken > 0) await outlet.ready();
      else if (!this.advance(file)) return { bytes, atEnd: true };
    }
    return { bytes, atEnd: false };
  }

  settle(readAt?: number): void {
    this.feed.settle({ tail: this.unwrapper.tail(this.cutter?.tail()), readAt });
  }

  close(): void {
    this.file?.close();
    this.file = undefined;
  }

  private useCursor(saved: FileCursor | undefined): void {
    this.cursor = this.feed.cursor = saved ?? {
      unwrap: newUnwrapState({ ...this.place, zone: this.reading.zone }),
      held: 0,
    };
    this.unwrapper = new Unwrapper(this.cursor.unwrap, this.reading.redactor);
  }

  private files(): StreamFile[] {
    return this.folders.filesOf(this.path);
  }

  private async inflate(file: LogFile): Promise<boolean> {
    try {
      await file.fill();
    } catch (error) {
      if (
        this.reading.following &&
        codeOf(error) === "Z_BUF_ERROR" &&
        Date.now() - file.stats.mtimeMs < COMPRESSING_MS
      ) {
        this.close();
        return false;
      }
      this.reading.fail(file.path, new UserError(`its gzip data is damaged (${messageOf(error)}); the rest was read`));
    }
    return true;
  }

  private take(file: LogFile): number {
    const all = file.read();
    if (all.length === 0) return 0;
    let bytes = all;
    this.cursor.unwrap.modified = Math.floor(file.stats.mtimeMs);
    if (file.offset === all.length && encodingOf(all) === "utf-8") assertText(all);
    if (this.entering && this.cutter?.heldBytes) {
      // Spark rolls between reads, so a line can span two files. It counts as the older file's.
      const length = this.cutter.lengthToFinish(bytes);
      if (!this.push(bytes.subarray(0, length))) return all.length;
      bytes = bytes.subarray(length);
    }
    if (this.entering) {
      this.entering = false;
      this.unwrapper.nextSegment();
      const { fixed, order } = this.finished ?? {};
      if (fixed && order) this.cursor.rolled = { first: this.cursor.rolled?.first ?? order, last: order };
      if (!this.cutter?.heldBytes) this.cutter = new LineCutter(encodingOf(file.head));
    }
    this.push(bytes);
    this.cursor.mark = file.mark();
    this.cursor.held = Math.min(this.cutter!.heldBytes, file.offset);
    this.reading.tally.bytes += all.length;
    return all.length;
  }

  private push(bytes: Buffer): boolean {
    let delivered = false;
    for (const lines of this.cutter!.take(bytes)) {
      deliver(lines, this.unwrapper, this.feed, this.reading);
      delivered = true;
    }
    return delivered;
  }

  /** At the end of `file`, moves to its successor. False if there is none with anything in it. */
  private advance(file: LogFile): boolean {
    const files = this.files();
    const index = files.findLastIndex(({ path }) => statOf(path)?.ino === file.stats.ino);
    if (index < 0) {
      // Deleted, or replaced by its compressed copy: look for it by content.
      this.close();
      return files.length > 0;
    }
    const next = files.slice(index + 1).find(({ path }) => statOf(path)?.size);
    if (!next) return false;
    const successor = new LogFile(next.path);
    // The writer may have added to the old file, or rolled again, while we looked.
    const grown = file.isIntact() && !file.compressed && file.stats.size > file.offset;
    const names = (list: StreamFile[]): string => list.map(({ path }) => path).join();
    if (grown || names(this.files()) !== names(files) || statOf(files[index]!.path)?.ino !== file.stats.ino) {
      successor.close();
      return true;
    }
    this.enter(successor, files[index]);
    return true;
  }

  private enter(file: LogFile, finished?: StreamFile): void {
    this.close();
    this.finished = finished;
    this.file = file;
    this.entering = true;
  }

  /** Opens the file that the cursor is in, wherever it is now; or else the first unread one. */
  private async resume(): Promise<boolean> {
    const files = this.files().filter(({ path }) => statOf(path)?.size);
    const { mark, rolled } = this.cursor;
    const unread = files.filter(({ fixed, order }) => !fixed || !rolled || order > rolled.last);
    if (mark) {
      const likely = ({ path }: StreamFile): boolean => statOf(path)?.ino === mark.inode;
      const others = unread.filter((file) => !likely(file));
      const byLikelihood = [
        ...unread.filter(likely),
        ...others.filter(({ fixed }) => fixed),
        ...others.filter(({ fixed }) => !fixed).reverse(),
      ];
      for (const candidate of byLikelihood) {
        if (!(await this.openAt(candidate, mark))) continue;
        const missed =
          !this.resumed &&
          !this.reading.following &&
          files
            .slice(0, files.indexOf(candidate))
            .some(({ fixed, order }) => fixed && (!rolled || order < rolled.first || order > rolled.last));
        this.resumed = true;
        if (!missed) return true;
        // Older files have arrived since the last run, so the stream starts earlier than was thought.
        this.close();
        this.cutter = undefined;
        this.feed.restart();
        this.useCursor(undefined);
        return this.resume();
      }
    }
    this.resumed = true;
    const first = unread.find(
      (file) => !mark || file.fixed || isActive(file) || Number(statOf(file.path)?.mtimeMs) > mark.modified,
    );
    if (!first) return false;
    // The file with the rest of the held line is gone, so that line is as whole as it will get.
    const rest = this.cutter?.tail();
    if (rest) deliver(rest, this.unwrapper, this.feed, this.reading);
    this.cutter = undefined;
    this.cursor.mark = undefined;
    this.enter(new LogFile(first.path));
    return true;
  }

  private async openAt({ path }: StreamFile, mark: Mark): Promise<boolean> {
    const file = new LogFile(path);
    const held: Buffer[] = [];
    try {
      await file.readTo(mark.offset - this.cursor.held);
      if (file.offset === mark.offset - this.cursor.held)
        await file.readTo(mark.offset, (bytes) => held.push(Buffer.from(bytes)));
    } catch (error) {
      file.close();
      throw error;
    }
    if (file.mark().hash !== mark.hash || file.offset !== mark.offset) {
      file.close();
      return false;
    }
    this.file = file;
    this.entering = false;
    this.cutter = new LineCutter(encodingOf(file.head));
    for (const bytes of held) this.push(bytes);
    if (!this.resumed) this.reading.tally.progress += file.progress;
    return true;
  }
}
