import { codeOf, UserError } from "./errors.ts";
import type { Feed, Outlet } from "./piece.ts";
import type { Lines } from "./lines.ts";
import type { Redactor } from "./redact.ts";
import type { Unwrapper } from "./unwrapper.ts";

/** What every source of one command shares. */
export interface Reading {
  outlet: Outlet;
  redactor: Redactor | undefined;
  tally: ReadTally;
  signal: AbortSignal;
  following: boolean;
  /** For times with no zone, where the reader knows it. */
  zone?: string;
  onProgress?(): void;
  /** Something could not be read. The other sources go on. */
  fail(path: string, error: unknown): void;
}

export class ReadTally {
  /** After decompression. */
  bytes = 0;
  /** On disk, with what earlier runs had read. */
  progress = 0;
  streams = 0;
  readonly skipped = new Set<string>();
  readonly withInvalidBytes = new Set<string>();
  /** Why each path could not be read. */
  readonly failures = new Map<string, string>();
}

class Unreadable extends UserError {}
class NotALog extends Unreadable {}

/** Throws if a file's first bytes are not text. NULs don't count: truncation leaves runs of them in real logs. */
export function assertText(head: Buffer): void {
  if (head.subarray(0, 4).equals(Buffer.of(0xd1, 0x11, 0xd3, 0x68))) {
    throw new Unreadable("it is an aggregated YARN file; print it with `yarn logs -applicationId ID` and ingest that");
  }
  const sample = head.toString("latin1", 0, 1024).replaceAll("\0", "");
  const controls = sample.match(/[\x01-\x06\x0e-\x1a\x1c-\x1f]/g)?.length ?? 0;
  if (controls > 2 && controls > sample.length / 25) throw new NotALog("it is not a text file");
}

export function deliver(lines: Lines, unwrapper: Unwrapper, feed: Feed<unknown>, { tally }: Reading): void {
  if (lines.text.includes("\uFFFD")) tally.withInvalidBytes.add(unwrapper.state.place.path);
  for (const piece of unwrapper.push(lines)) feed.push(piece);
}

/** Reports a fault of one source. Any other error, such as the store's, is thrown on. */
export function reportSourceError(
  error: unknown,
  { path, named }: { path: string; named: boolean },
  reading: Reading,
): void {
  const fromDisk = /^(?:open|read|f?stat|scandir)$/.test((error as { syscall?: string }).syscall ?? "");
  if (error instanceof NotALog && !named) reading.tally.skipped.add(path);
  else if (error instanceof Unreadable || fromDisk || codeOf(error)?.startsWith("Z_")) reading.fail(path, error);
  else throw error;
}
