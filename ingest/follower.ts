import { type FSWatcher, statSync, watch } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Discovery, type Found } from "./discovery.ts";
import { codeOf, UserError } from "./errors.ts";
import { type FileCursor, FileSource } from "./file-source.ts";
import { type Reading, reportSourceError } from "./reading.ts";
import { memberOf } from "./rotation.ts";

const TICK_MS = 200;
/** A stream at its end is settled once it has been quiet this long, or unsettled for twice that. */
const QUIET_MS = 800;
/** A stream's turn, so that one backlog doesn't hold up the rest. */
const TURN_BYTES = 1024 * 1024;
const TURN_MS = 1000;
const MAX_OPEN_FILES = 256;
const RELEASE_MS = 30_000;
/** Files, and as many folders, that each tick looks at in case no change was announced, as on NFS. */
const SWEEP = 50;
const GLOB_MS = 2000;

interface Followed extends Found {
  source?: FileSource;
  /** The newest file, and its size and time when it was last read. */
  newest: string;
  signature?: string;
  grewAt: number;
  unsettledSince?: number;
  settledAt: number;
}

function signatureOf(path: string): string | undefined {
  try {
    const stats = statSync(path, { throwIfNoEntry: false });
    return stats && `${stats.ino} ${stats.size} ${stats.ctimeMs}`;
  } catch (error) {
    return codeOf(error);
  }
}

/** Cycles through a map that changes meanwhile. */
function rota<T>(map: Map<string, T>): (count: number) => T[] {
  let values = map.values();
  return (count) => {
    const taken: T[] = [];
    for (let turn = Math.min(count, map.size); turn > 0; turn--) {
      const next = values.next();
      taken.push(next.done ? (values = map.values()).next().value! : next.value);
    }
    return taken;
  };
}

/** Follows files as they grow, roll and appear. */
export class Follower {
  private readonly discovery: Discovery;
  private readonly streams = new Map<string, Followed>();
  private readonly due = new Set<Followed>();
  /** Those with a source in memory, least recently read first. */
  private readonly awake = new Set<Followed>();
  private readonly watchers = new Map<string, { folder: string; watcher?: FSWatcher; signature?: string }>();
  private readonly changedFolders = new Set<string>();
  private readonly nextStreams = rota(this.streams);
  private readonly nextFolders = rota(this.watchers);
  private walkedCount = 0;
  private globbedAt = 0;

  constructor(private readonly reading: Reading) {
    this.discovery = new Discovery(reading, (found) => {
      const followed = { ...found, newest: found.path, grewAt: 0, settledAt: 0 };
      this.streams.set(found.path, followed);
      this.due.add(followed);
      this.watch(dirname(found.path));
      reading.tally.streams++;
    });
  }

  async add(inputs: readonly string[]): Promise<void> {
    await this.discovery.add(inputs);
  }

  /** Until the signal. What has been read by then is committed. */
  async run(): Promise<void> {
    const { signal, outlet } = this.reading;
    try {
      while (!signal.aborted) {
        await this.poll(Date.now());
        await sleep(this.due.size > 0 ? 0 : TICK_MS);
      }
      for (const followed of this.awake) {
        if (followed.unsettledSince !== undefined && !this.due.has(followed)) followed.source!.settle(Date.now());
      }
      await outlet.commit();
    } finally {
      this.close();
    }
  }

  /** One round: find what changed, read it, settle what is quiet, commit. */
  async poll(now: number): Promise<void> {
    await this.discover(now);
    for (const followed of this.awake) {
      if (this.isSettling(followed, now)) this.due.add(followed);
      else if (now - followed.grewAt > RELEASE_MS && followed.source!.feed.heartbeatMs === undefined)
        this.release(followed);
    }
    await this.wake(
      [...this.due].slice(0, MAX_OPEN_FILES).filter(({ source }) => !source),
      now,
    );

    const started = Date.now();
    for (const followed of [...this.due]) {
      if (Date.now() - started > TURN_MS || this.reading.signal.aborted) break;
      if (followed.source) await this.takeTurn(followed, now + Date.now() - started);
    }
    await this.reading.outlet.commit();
  }

  /** Bytes still to be read, and those of them that are in deleted files. Past `limit`, deleted files are given up. */
  measureBacklog(limit: number): { lag: number; held: number; lost: number } {
    const total = { lag: 0, held: 0, lost: 0 };
    for (const { source, path } of this.awake) {
      const { bytes, deleted } = source!.unread();
      total.lag += bytes;
      if (!deleted) continue;
      if (total.held + bytes <= limit) {
        total.held += bytes;
        continue;
      }
      total.lost += bytes;
      source!.close();
      this.reading.fail(path, new UserError(`${bytes} unread bytes of a deleted file were given up, under --max-held`));
    }
    return total;
  }

  close(): void {
    for (const { watcher } of this.watchers.values()) watcher?.close();
    for (const { source } of this.awake) source!.close();
  }

  private isSettling({ source, unsettledSince, grewAt, settledAt }: Followed, now: number): boolean {
    if (unsettledSince !== undefined) return now - grewAt >= QUIET_MS || now - unsettledSince >= 2 * QUIET_MS;
    return now - settledAt >= (source!.feed.heartbeatMs ?? Infinity);
  }

  private async wake(sleeping: Followed[], now: number): Promise<void> {
    if (sleeping.length === 0) return;
    const feeds = await this.reading.outlet.open<FileCursor>(sleeping.map(({ path }) => `file:${path}`));
    for (const [index, followed] of sleeping.entries()) {
      followed.source = new FileSource(
        followed.path,
        followed.place,
        feeds[index]!,
        this.discovery.folders,
        this.reading,
      );
      // It may have been stopped between a checkpoint and the settling that follows.
      followed.unsettledSince = followed.grewAt = now;
      this.awake.add(followed);
    }
  }

  private async takeTurn(followed: Followed, now: number): Promise<void> {
    const source = followed.source!;
    this.due.delete(followed);
    this.awake.delete(followed);
    this.awake.add(followed);
    try {
      const files = this.discovery.folders.filesOf(followed.path);
      followed.newest = files.at(-1)?.path ?? followed.path;
      followed.signature = signatureOf(followed.newest);
      const { bytes, atEnd } = await source.read(TURN_BYTES);
      if (bytes > 0) {
        followed.grewAt = now;
        followed.unsettledSince ??= now;
      }
      if (!atEnd) this.due.add(followed);
      else if (this.isSettling(followed, now)) {
        // A deleted log says nothing about the time since.
        source.settle(files.length > 0 ? now : undefined);
        followed.unsettledSince = undefined;
        followed.settledAt = now;
        if (files.length === 0) this.release(followed);
      }
    } catch (error) {
      if (codeOf(error) === "ENOENT") followed.signature = "";
      else reportSourceError(error, followed, this.reading);
      this.release(followed);
    }
    if (this.awake.size > MAX_OPEN_FILES) this.closeOldest();
  }

  private closeOldest(): void {
    const open = [...this.awake].filter(({ source }) => source!.isOpen);
    for (const { source } of open.slice(0, -MAX_OPEN_FILES)) source!.close();
  }

  private release(followed: Followed): void {
    if (this.due.has(followed)) return;
    followed.source!.close();
    followed.source!.feed.release();
    followed.source = undefined;
    this.awake.delete(followed);
    if (followed.signature !== undefined || followed.named) return;
    this.streams.delete(followed.path);
    this.discovery.forget(followed.path);
  }

  private async discover(now: number): Promise<void> {
    const { discovery } = this;
    for (const followed of this.nextStreams(SWEEP)) {
      if (signatureOf(followed.newest) !== followed.signature) this.due.add(followed);
    }
    for (const { folder, signature } of this.nextFolders(SWEEP)) {
      if (signatureOf(folder) !== signature) this.changedFolders.add(folder);
    }
    if (this.changedFolders.size > 0) this.rescan();
    if (now - this.globbedAt >= GLOB_MS) {
      this.globbedAt = now;
      for (const glob of discovery.globs) await discovery.expand(glob);
    }
    if (discovery.walked.size !== this.walkedCount) for (const folder of discovery.walked.values()) this.watch(folder);
    this.walkedCount = discovery.walked.size;
  }

  private rescan(): void {
    const { discovery } = this;
    const walked = new Map([...discovery.walked].map(([real, folder]) => [folder, real]));
    for (const folder of [...this.changedFolders]) {
      this.changedFolders.delete(folder);
      const watched = this.watchers.get(folder);
      if (!watched) continue;
      watched.signature = signatureOf(folder);
      if (watched.signature === undefined) {
        watched.watcher?.close();
        this.watchers.delete(folder);
        discovery.walked.delete(walked.get(folder) ?? "");
        discovery.folders.forget(folder);
        this.walkedCount = -1;
      } else if (walked.has(folder)) {
        discovery.scan(folder);
      }
      // A stream with no active file, such as Dataproc's, grows by getting a new one.
      for (const [name, files] of discovery.listed(folder)) {
        const followed = this.streams.get(join(folder, name));
        if (followed && followed.newest !== files.at(-1)!.path) this.due.add(followed);
      }
    }
  }

  private watch(folder: string): void {
    if (this.watchers.has(folder)) return;
    let watcher: FSWatcher | undefined;
    try {
      watcher = watch(folder, (event, name) => {
        const followed = name === null ? undefined : this.streams.get(join(folder, memberOf(name).active));
        if (followed) this.due.add(followed);
        if (event === "rename") this.changedFolders.add(folder);
      }).on("error", () => {});
    } catch {
      // Out of watches, or a file system without them: the sweep finds the changes.
    }
    this.watchers.set(folder, { folder, watcher });
    // Files may have come between the listing and the watch.
    this.changedFolders.add(folder);
  }
}
