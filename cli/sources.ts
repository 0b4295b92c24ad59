/** Reads the user's files, folders, globs and pipes into an outlet, for `ingest` and `ship`. */
import { createReadStream, statSync } from "node:fs";
import type { Command, Option } from "commander";
import { plural } from "../enrich/wording.ts";
import { messageOf, UserError } from "../ingest/errors.ts";
import type { Outlet } from "../ingest/piece.ts";
import { findStreams, readOnce, sizesOf } from "../ingest/read-once.ts";
import { readPipe } from "../ingest/read-pipe.ts";
import { type Reading, ReadTally } from "../ingest/reading.ts";
import { Redactor } from "../ingest/redact.ts";
import { note } from "../report/terminal.ts";
import type { Lifetime } from "./lifetime.ts";
import type { Readings } from "./metrics.ts";
import { addOptions, count, option, repeated } from "./options.ts";
import { showProgress } from "./progress.ts";

export interface RedactionOptions {
  redact?: string[];
  keepSecrets?: boolean;
}

export interface SourceOptions extends RedactionOptions {
  follow?: boolean;
  maxHeld?: number;
  timezone?: string;
}

export const redactionOptions = (): Option[] => [
  option("--redact <regex>", "also mask this, or its first group; repeatable", repeated),
  option("--keep-secrets", "turn redaction off").conflicts("redact"),
];

export const redactorOf = ({ redact, keepSecrets }: RedactionOptions): Redactor | undefined =>
  keepSecrets ? undefined : new Redactor(redact);

export function addSourceOptions(command: Command): Command {
  return addOptions(
    command.argument("<path...>", "files, folders, quoted globs, or - for standard input"),
    "Reading:",
    [
      option("-f, --follow", "keep reading as files grow, roll and appear"),
      option(
        "--max-held <megabytes>",
        "give up deleted files, while the store is slow, past this much unread (default: never)",
        count,
      ),
      ...redactionOptions(),
    ],
  );
}

const isPipe = (path: string): boolean =>
  path === "-" || /^\/dev\/(?:stdin|fd\/)/.test(path) || statSync(path, { throwIfNoEntry: false })?.isFIFO() === true;

/** Fails before a store is made or a broker is called. */
export function checkPaths(paths: readonly string[]): void {
  const missing = paths.find(
    (path) => !isPipe(path) && !/[*?[{]/.test(path) && !statSync(path, { throwIfNoEntry: false }),
  );
  if (missing) throw new UserError(`${missing}: no such file or folder`);
}

export class Sources {
  readonly tally = new ReadTally();
  readonly readings: Readings;
  private readonly redactor: Redactor | undefined;
  private backlog = { lag: 0, held: 0, lost: 0 };

  constructor(
    private readonly options: SourceOptions,
    private readonly lifetime: Lifetime,
  ) {
    this.redactor = redactorOf(options);
    this.readings = {
      bytes_total: () => this.tally.bytes,
      read_failures_total: () => this.tally.failures.size,
      lag_bytes: () => this.backlog.lag,
      held_bytes: () => this.backlog.held,
      lost_bytes_total: () => this.backlog.lost,
    };
  }

  readingInto(outlet: Outlet): Reading {
    const { tally, redactor, lifetime } = this;
    const following = this.options.follow ?? false;
    const zone = this.options.timezone ?? (following ? Intl.DateTimeFormat().resolvedOptions().timeZone : undefined);
    return {
      outlet,
      redactor,
      tally,
      following,
      zone,
      signal: lifetime.stopping.signal,
      fail: (path, error) => this.fail(path, error),
    };
  }

  async read(paths: readonly string[], outlet: Outlet, readStored = readOnce): Promise<void> {
    const reading = this.readingInto(outlet);
    const { following } = reading;
    const files = paths.filter((path) => !isPipe(path));
    if (following && files.length < paths.length && paths.length > 1)
      throw new UserError("--follow takes files and folders, or one pipe, but not both");

    if (files.length > 0 && following) {
      await this.follow(files, reading);
    } else if (files.length > 0) {
      const streams = await findStreams(files, reading);
      const progress = showProgress(this.tally, () => sizesOf(streams));
      await readStored(streams, { ...reading, onProgress: progress?.update }).finally(progress?.stop);
    }
    for (const path of paths.filter(isPipe))
      await readPipe(path, path === "-" ? process.stdin : createReadStream(path), reading);
  }

  /** Says what was left out, and fails if something should not have been. */
  conclude(): void {
    const { streams, skipped, withInvalidBytes } = this.tally;
    const some = (paths: Set<string>): string => [...paths].slice(0, 3).join(", ") + (paths.size > 3 ? ", …" : "");
    if (skipped.size > 0)
      note(
        `Skipped ${plural(skipped.size, "file")} that ${skipped.size === 1 ? "is not a log" : "are not logs"}: ${some(skipped)}`,
      );
    if (withInvalidBytes.size > 0)
      note(
        `Bytes that are not UTF-8 were read as U+FFFD in ${some(withInvalidBytes)}. If the encoding is another, pipe the file through iconv.`,
      );
    if (this.options.follow) return;
    for (const [path, cause] of this.tally.failures) note(`Could not read ${path}: ${cause}`);
    if (this.lifetime.stopping.signal.aborted)
      throw new UserError("stopped before the end; the same command goes on from here");
    if (this.tally.failures.size > 0) process.exitCode = 1;
    else if (streams === 0) throw new UserError("found no log files");
  }

  private async follow(paths: readonly string[], reading: Reading): Promise<void> {
    const { Follower } = await import("../ingest/follower.ts");
    const follower = new Follower(reading);
    await follower.add(paths);
    this.lifetime.log.info({ streams: this.tally.streams }, "following");
    // A timer, as the follower itself may be waiting for the store.
    const timer = setInterval(() => {
      const now = follower.measureBacklog((this.options.maxHeld ?? Infinity) * 1e6);
      this.backlog = { ...now, lost: this.backlog.lost + now.lost };
    }, 2000);
    await follower.run().finally(() => clearInterval(timer));
  }

  private fail(path: string, error: unknown): void {
    const cause = messageOf(error).replace(/^E[A-Z]+: |, \w+ '.*'$/g, "");
    if (this.options.follow && this.tally.failures.get(path) !== cause)
      this.lifetime.log.error({ path, cause }, "could not read");
    this.tally.failures.set(path, cause);
  }
}
