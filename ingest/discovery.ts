import { realpathSync, statSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { codeOf, UserError } from "./errors.ts";
import { Folders, type Listing } from "./folders.ts";
import type { Place } from "./piece.ts";
import { isLogFolder, isLogName, placeOf } from "./places.ts";
import type { Reading } from "./reading.ts";
import { memberOf } from "./rotation.ts";

export interface Found {
  /** The stream's active file. */
  path: string;
  place: Place;
  /** The user named it, so it is a failure if it is no log. */
  named: boolean;
}

/** Finds the streams under the user's files, folders and globs. Each is reported once. */
export class Discovery {
  readonly folders = new Folders();
  /** The folders whose every log is wanted, by real path. */
  readonly walked = new Map<string, string>();
  readonly globs: string[] = [];
  private readonly seen = new Set<string>();

  constructor(
    private readonly reading: Reading,
    private readonly onFound: (found: Found) => void,
  ) {}

  async add(inputs: readonly string[]): Promise<void> {
    for (const input of inputs) {
      if (statSync(input, { throwIfNoEntry: false })) this.addPath(resolve(input), true);
      else this.globs.push(input);
    }
    for (const glob of this.globs) {
      if ((await this.expand(glob)) === 0 && !this.reading.following) throw new UserError(`${glob}: nothing matches`);
    }
  }

  async expand(pattern: string): Promise<number> {
    const { glob } = await import("tinyglobby");
    const paths = await glob(pattern, { absolute: true, onlyFiles: false, expandDirectories: false });
    for (const path of paths.sort()) this.guarded(path, () => this.addPath(resolve(path), false));
    return paths.length;
  }

  /** Looks for what is new in a folder, and walks its new subfolders. */
  scan(folder: string): void {
    this.guarded(folder, () => {
      const { streams, folders, links } = this.folders.list(folder);
      for (const name of streams.keys()) this.addStream(join(folder, name), false, links.has(name));
      for (const name of folders.filter(isLogFolder).sort())
        this.guarded(join(folder, name), () => this.walk(join(folder, name)));
    });
  }

  /** A folder's streams, or none if it can't be read. */
  listed(folder: string): Listing["streams"] {
    let streams: Listing["streams"] = new Map();
    this.guarded(folder, () => (streams = this.folders.list(folder).streams));
    return streams;
  }

  /** The stream is gone. If it comes back, it is reported again. */
  forget(path: string): void {
    this.seen.delete(path);
  }

  private addPath(path: string, named: boolean): void {
    if (statSync(path).isDirectory()) return this.walk(path);
    const folder = dirname(path);
    const isLink = this.folders.list(folder).links.has(basename(path));
    this.addStream(isLink ? path : join(folder, memberOf(basename(path)).active), named, isLink);
  }

  private walk(folder: string): void {
    const real = realpathSync.native(folder);
    if (this.walked.has(real)) return;
    this.walked.set(real, folder);
    this.scan(folder);
  }

  private addStream(given: string, named: boolean, isLink: boolean): void {
    if (!named && !isLogName(basename(given))) return void this.reading.tally.skipped.add(given);
    this.guarded(given, () => {
      // A link's rotations lie beside its target.
      const target = isLink ? realpathSync.native(given) : undefined;
      const path = target ? join(dirname(target), memberOf(basename(target)).active) : given;
      if (this.seen.has(path)) return;
      this.seen.add(path);
      const place = placeOf(path);
      this.onFound({ path, place: place.process || !isLink ? place : placeOf(given), named });
    });
  }

  private guarded(path: string, work: () => void): void {
    try {
      work();
    } catch (error) {
      // Under a follower, files come and go all the time.
      if (!this.reading.following || codeOf(error) !== "ENOENT") this.reading.fail(path, error);
    }
  }
}
