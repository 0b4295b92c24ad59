import { statSync } from "node:fs";
import { basename, dirname } from "node:path";
import { Discovery, type Found } from "./discovery.ts";
import { type FileCursor, FileSource } from "./file-source.ts";
import { type Reading, reportSourceError } from "./reading.ts";

const STREAMS_AT_ONCE = 200;
const COMMIT_BYTES = 16 * 1024 * 1024;

/** Reads stored logs to their ends. `onTotal` learns their size on disk before the reading starts. */
export async function readOnce(
  inputs: readonly string[],
  reading: Reading,
  onTotal?: (bytes: number) => void,
): Promise<void> {
  const { outlet, signal, tally } = reading;
  const streams: Found[] = [];
  const discovery = new Discovery(reading, (found) => streams.push(found));
  await discovery.add(inputs);
  if (onTotal) {
    const files = streams.flatMap(
      ({ path }) => discovery.folders.list(dirname(path)).streams.get(basename(path)) ?? [],
    );
    onTotal(files.reduce((sum, { path }) => sum + (statSync(path, { throwIfNoEntry: false })?.size ?? 0), 0));
  }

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
      const source = new FileSource(found.path, found.place, feeds.shift()!, discovery.folders, reading);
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
