import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { newStream, SparkStream } from "../enrich/stream.ts";
import { Traces } from "../enrich/traces.ts";
import { Heads } from "../ingest/heads.ts";
import { RUNS, treeOf } from "./support/cli.mjs";

setFlagsFromString("--expose-gc");
const collect = runInNewContext("gc");
const READ_BYTES = 20e6;

function heapUsed() {
  // V8 keeps the text that a pattern last matched.
  /x/.test("x");
  collect();
  return process.memoryUsage().heapUsed;
}

/** A slice of a read so large that keeping it shows. */
const push = (stream, offset, text) =>
  stream.push({ segment: 0, offset, text: (text + " ".repeat(READ_BYTES)).slice(0, text.length) });

test.each(RUNS)("the streams of %s keep none of the reads that they were given", (run) => {
  const settings = { heads: new Heads(), traces: new Traces({ userCode: [], libraries: [] }) };
  const before = heapUsed();
  for (const [path, whole] of Object.entries(treeOf(run))) {
    const stream = new SparkStream(newStream({ path, label: path }, "UTC"), settings);
    for (let from = 0, to; (to = whole.indexOf("\n", from + whole.length / 6) + 1) > 0; from = to) {
      push(stream, from, whole.slice(from, to));
      stream.take(false);
      // Until it is known whose log this is, its records are held, and they are all of the text.
      if (stream.state.prelude.length === 0)
        expect(heapUsed() - before, `${path} at ${to}`).toBeLessThan(READ_BYTES / 2);
    }
  }
});
