import { pipeline, Readable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { createGunzip } from "node:zlib";
import { encodingOf, LineCutter } from "./lines.ts";
import { isGzip, READ_BYTES } from "./log-file.ts";
import { placeOf } from "./places.ts";
import { assertText, deliver, type Reading, reportSourceError } from "./reading.ts";
import { newUnwrapState, Unwrapper } from "./unwrapper.ts";

const QUIET_MS = 1000;
const COMMIT_MS = 2000;

/** Yields enough bytes at first to know the format by, and decompresses. */
async function* contentOf(input: AsyncIterable<Buffer>, mayBeGzip = true): AsyncGenerator<Buffer> {
  const chunks = input[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  for (let next; head.length < 2 && !(next = await chunks.next()).done;) head = Buffer.concat([head, next.value]);
  async function* whole(): AsyncGenerator<Buffer> {
    if (head.length > 0) yield head;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  if (mayBeGzip && isGzip(head))
    yield* contentOf(
      pipeline(Readable.from(whole()), createGunzip(), () => {}),
      false,
    );
  else yield* whole();
}

/** Reads standard input or a named pipe until it closes. It can't be read again, so it has no checkpoint. */
export async function readPipe(path: string, input: Readable, reading: Reading): Promise<void> {
  const { outlet, signal, tally, following } = reading;
  const feed = outlet.openUnsaved();
  // A shell numbers its pipes, and the same text has to get the same IDs through any of them.
  const unwrapper = new Unwrapper(newUnwrapState({ ...placeOf("-"), path, zone: reading.zone }), reading.redactor);
  const chunks = contentOf(input);
  let cutter: LineCutter | undefined;
  let committedAt = Date.now();
  let unsettled = false;
  const settle = (readAt?: number): void => feed.settle({ tail: unwrapper.tail(cutter?.tail()), readAt });

  try {
    for (let pending = chunks.next(); !signal.aborted;) {
      const timer = new AbortController();
      const next = await Promise.race([pending, sleep(QUIET_MS, undefined, { signal: timer.signal })]).finally(() =>
        timer.abort(null),
      );
      if (next?.done) break;
      if (next) {
        if (!cutter && encodingOf(next.value) === "utf-8") assertText(next.value);
        unwrapper.state.modified = Date.now();
        cutter ??= new LineCutter(encodingOf(next.value));
        for (let at = 0; at < next.value.length; at += READ_BYTES) {
          for (const lines of cutter.take(next.value.subarray(at, at + READ_BYTES)))
            deliver(lines, unwrapper, feed, reading);
        }
        tally.bytes += next.value.length;
        unsettled = true;
        await outlet.ready();
        pending = chunks.next();
        pending.catch(() => {});
        if (Date.now() - committedAt < COMMIT_MS) continue;
      } else if (following && (unsettled || feed.heartbeatMs !== undefined)) {
        settle(Date.now());
        unsettled = false;
      }
      await outlet.commit();
      committedAt = Date.now();
    }
  } catch (error) {
    reportSourceError(error, { path, named: true }, reading);
  } finally {
    input.destroy();
  }
  settle();
  tally.streams++;
  feed.release();
  await outlet.commit();
}
