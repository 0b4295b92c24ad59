import { type Dirent, readdirSync, statSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { type Member, memberOf } from "./rotation.ts";

export type StreamFile = Member & { path: string };

export interface Listing {
  /** Each stream's files, oldest first, by the active file's name. */
  streams: Map<string, StreamFile[]>;
  folders: string[];
  links: Set<string>;
}

/** A change within one tick of the file system's clock leaves a folder's time as it was. */
const CLOCK_TICK_MS = 25;
const MAX_KNOWN = 1000;
const ARCHIVE = "archived";

/** Lists folders, and lists one again only when it has changed. */
export class Folders {
  private readonly known = new Map<string, { listing: Listing; modified: number; trusted: boolean }>();

  list(folder: string): Listing {
    const modified = statSync(folder, { throwIfNoEntry: false })?.mtimeMs;
    if (modified === undefined) {
      this.known.delete(folder);
      return { streams: new Map(), folders: [], links: new Set() };
    }
    const known = this.known.get(folder);
    if (known?.trusted && known.modified === modified) return known.listing;

    const settled = Math.abs(Date.now() - modified) > CLOCK_TICK_MS;
    const entries = readdirSync(folder, { withFileTypes: true });
    const files = entries
      .filter((entry) => (entry.isFile() || entry.isSymbolicLink()) && !isFolder(folder, entry))
      .map(({ name }) => name);
    const folders = entries.filter((entry) => isFolder(folder, entry)).map(({ name }) => name);
    const archived = folders.includes(ARCHIVE) ? archivedFiles(folder) : [];
    const listing = {
      streams: groupStreams(folder, [...files, ...archived]),
      folders: archived.length > 0 ? folders.filter((name) => name !== ARCHIVE) : folders,
      links: new Set(entries.filter((entry) => entry.isSymbolicLink()).map(({ name }) => name)),
    };
    this.known.delete(folder);
    if (this.known.size >= MAX_KNOWN) this.known.delete(this.known.keys().next().value!);
    this.known.set(folder, { listing, modified, trusted: settled && archived.length === 0 });
    return listing;
  }

  /** `path` is a stream's active file. */
  filesOf(path: string): StreamFile[] {
    return this.list(dirname(path)).streams.get(basename(path)) ?? [];
  }

  forget(folder: string): void {
    this.known.delete(folder);
  }
}

function isFolder(folder: string, entry: Dirent): boolean {
  if (!entry.isSymbolicLink()) return entry.isDirectory();
  try {
    return statSync(join(folder, entry.name)).isDirectory();
  } catch {
    // Reading it as a file reports what is wrong with the link.
    return false;
  }
}

function archivedFiles(folder: string): string[] {
  return readdirSync(join(folder, ARCHIVE), { recursive: true, encoding: "utf8" })
    .map((name) => `${ARCHIVE}/${name.replaceAll("\\", "/")}`)
    .filter((name) => memberOf(name).fixed && !memberOf(name).active.includes("/"));
}

function groupStreams(folder: string, names: string[]): Map<string, StreamFile[]> {
  const all = new Set(names);
  const streams = new Map<string, StreamFile[]>();
  for (const name of names) {
    // While a file is being compressed, the plain one is the whole one.
    if (name.endsWith(".gz") && all.has(name.slice(0, -3))) continue;
    const member = memberOf(name);
    if (!streams.has(member.active)) streams.set(member.active, []);
    streams.get(member.active)!.push({ ...member, path: join(folder, name) });
  }
  for (const files of streams.values()) files.sort((a, b) => (a.order < b.order ? -1 : 1));
  return streams;
}
