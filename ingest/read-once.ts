import { statSync } from "node:fs";
import { Discovery, type Found } from "./discovery.ts";
import { type FileCursor, FileSource } from "./file-source.ts";
import { Folders } from "./folders.ts";
import { type Reading, reportSourceError } from "./reading.ts";

const STREAMS_AT_ONCE = 200;
const COMMIT_BYTES = 16 * 1024 * 1024;

export async function findStreams(inputs: readonly string[], reading: Reading): Promise<Found[]> {
  const streams: Found[] = [];
  await new Discovery(reading, (found) => streams.push(found)).add(inputs);
  return streams;
}

/** Each stream's bytes on disk, rolled files included. */
export function sizesOf(streams: readonly Found[]): number[] {
  const folders = new Folders();
  return streams.map(({ path }) =>
    folders.filesOf(path).reduce((sum, file) => sum + (statSync(file.path, { throwIfNoEntry: false })?.size ?? 0), 0),
  );
}

/** Reads stored logs to their ends. */
export async function readOnce(streams: readonly Found[], reading: Reading): Promise<void> {
  const { outlet, signal, tally } = reading;
  const folders = new Folders();
  let committed = tally.bytes;
  const commit = async (): Promise<void> => {
    await outlet.commit();
    committed = tally.bytes;
  };
  for (let from = 0; from < streams.length && !signal.aborted; from += STREAMS_AT_ONCE) {
    const group = streams.slice(from, from + STREAMS_AT_ONCE);
    const feeds = await outlet.open<FileCursor>(group.map(({ path }) => `file:${path}`));
    for (const found of group) {
      // Shifted, so that a finished stream's state is freed at the next commit.
      const source = new FileSource(found.path, found.place, feeds.shift()!, folders, reading);
      try {
        while (!signal.aborted && !(await source.read(COMMIT_BYTES)).atEnd) await commit();
        if (!signal.aborted) source.settle();
        tally.streams++;
      } catch (error) {
        reportSourceError(error, found, reading);
      } finally {
        source.close();
        source.feed.release();
      }
      if (tally.bytes - committed >= COMMIT_BYTES) await commit();
    }
    await commit();
  }
}
