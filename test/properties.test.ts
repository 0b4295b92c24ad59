import { appendFileSync, cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { eventDoc, idOf } from "../enrich/event.ts";
import { newStream, SparkStream } from "../enrich/stream.ts";
import { taskDoc, taskVersion } from "../enrich/tasks.ts";
import { Traces } from "../enrich/traces.ts";
import { Heads } from "../ingest/heads.ts";
import { LineCutter } from "../ingest/lines.ts";
import { placeOf } from "../ingest/places.ts";
import { Redactor } from "../ingest/redact.ts";
import { newUnwrapState, Unwrapper } from "../ingest/unwrapper.ts";
import { ByteBatch } from "../store/byte-batch.ts";
import { writeEvents, writeTasks } from "../store/event-json.ts";
import { logsOf, parseLines, RUNS, scratch } from "./support/cli.mjs";
import { line } from "./support/logs.ts";
import { contents, ingest, memoryStore, treeOf, writeTree } from "./support/pipeline.ts";
import { WRAPPERS } from "./support/rewrites.ts";

const scale = Number(process.env.SPARKTAIL_TEST_SCALE ?? 1);
const runs = (count) => ({ numRuns: count * scale, endOnFailure: true });

const FILES = RUNS.flatMap((run) =>
  Object.entries(treeOf(run))
    .filter(([, text]) => text !== "")
    .map(([path, text]) => ({ path, text: text.slice(0, 130_000) })),
);
const anyFile = fc.record({
  file: fc.nat(FILES.length - 1),
  wrapper: fc.option(fc.constantFrom("CRI", "Airflow", "CRLF", "docker compose"), { freq: 2 }),
});
const bytesOf = ({ file, wrapper }) => Buffer.from(wrapper ? WRAPPERS[wrapper](FILES[file].text) : FILES[file].text);
const cutsOf = (count) =>
  fc.array(
    fc.double({ min: 0, max: 1, noNaN: true }).chain((near) => fc.nat(999).map((fine) => (near + fine / 1000) % 1)),
    { minLength: 1, maxLength: count },
  );
const offsetsIn = (bytes, cuts) => [
  ...cuts.map((cut) => Math.floor(cut * bytes.length)).sort((a, b) => a - b),
  bytes.length,
];

const settings = { heads: new Heads(), traces: new Traces({ userCode: [], libraries: [] }) };

/** After each read, all state goes through JSON, as in a restart. */
function readInPieces(path, bytes, offsets) {
  const cutter = new LineCutter("utf-8");
  let state = { unwrap: newUnwrapState(placeOf(path)), streams: {} };
  const [events, batches] = [[], []];
  const streamOf = ({ channel, place }) =>
    new SparkStream((state.streams[channel] ??= newStream(place, "UTC")), settings);
  let from = 0;
  for (const to of offsets) {
    const unwrapper = new Unwrapper(state.unwrap, new Redactor());
    for (const piece of [...cutter.take(bytes.subarray(from, to))].flatMap((lines) => unwrapper.push(lines))) {
      const stream = streamOf(piece);
      stream.push(piece);
      const output = stream.take(true);
      events.push(...output.events);
      batches.push(...output.tasks);
    }
    state = JSON.parse(JSON.stringify(state));
    from = to;
  }
  const tail = new Unwrapper(state.unwrap, new Redactor()).tail(cutter.tail());
  tail.forEach(streamOf);
  const ends = Object.entries(state.streams).map(([name, each]) =>
    new SparkStream(each, settings).provisional({ tail: tail.filter(({ channel }) => channel === name) }),
  );
  return {
    events: [...events, ...ends.flatMap((end) => end.events)].sort(
      (a, b) => a.sequence - b.sequence || (idOf(a) < idOf(b) ? -1 : 1),
    ),
    batches,
    facts: ends.flatMap(({ facts }) => facts.slice(-1)),
  };
}

const asStored = ({ events, facts }) =>
  JSON.parse(JSON.stringify({ events: events.map((event) => eventDoc(event, "")), facts }));

test("any way of cutting the input into reads, with a restart after each, gives the same events and facts", () => {
  fc.assert(
    fc.property(anyFile, cutsOf(40), (input, cuts) => {
      const [{ path }, bytes] = [FILES[input.file], bytesOf(input)];
      expect(asStored(readInPieces(path, bytes, offsetsIn(bytes, cuts)))).toEqual(
        asStored(readInPieces(path, bytes, [bytes.length])),
      );
    }),
    runs(60),
  );
});

test("a byte at a time gives the same events", () => {
  const bytes = Buffer.from(treeOf("failures-3.5")["work/app-20270102145720-0000/1/stderr"].slice(9000, 13_000));
  const everyByte = Array.from(bytes, (_, index) => index + 1);
  expect(asStored(readInPieces("x.log", bytes, everyByte))).toEqual(
    asStored(readInPieces("x.log", bytes, [bytes.length])),
  );
});

test("the fast JSON writers agree with the documents' fields", () => {
  const written = (write) => {
    const parts = [];
    const out = new ByteBatch(1000, async (bytes) => parts.push(Buffer.from(bytes)));
    write(out);
    out.dispatch();
    return parseLines(Buffer.concat(parts).toString());
  };
  const odd = { path: "odd.log", text: line(1, "A", `"\\ \t\x7f é 😀 ${"long ".repeat(99_999)} (TID 99999999999)`) };
  for (const { path, text } of [...FILES, odd]) {
    const bytes = Buffer.from(text);
    const { events, batches } = readInPieces(path, bytes, [bytes.length]);
    expect(written((out) => writeEvents(out, events, "now", (day) => [`["${day}","`, '"]\n']))).toEqual(
      events.flatMap((event) => [[event.day, idOf(event)], eventDoc(event, "now")]),
    );
    for (const batch of batches) {
      const docs = batch.tasks.map((task) => [taskVersion(task), taskDoc(task, batch.origin, batch.name)]);
      expect(written((out) => writeTasks(out, batch, (task) => ['["', `",${taskVersion(task)}]\n`]))).toEqual(
        docs.flatMap(([version, doc]) => [[doc["event.id"], version], doc]),
      );
    }
  }
});

async function whole(files) {
  const store = memoryStore();
  await ingest(store, writeTree(files));
  return contents(store);
}

test("ingesting any prefixes and then the whole equals ingesting the whole", async () => {
  await fc.assert(
    fc.asyncProperty(anyFile, cutsOf(4), fc.boolean(), async (input, cuts, early) => {
      const [{ path }, bytes] = [FILES[input.file], bytesOf(input)];
      const [store, folder] = [memoryStore(), scratch()];
      // A stream's first lines decide its identity, so they get more than their share of cuts.
      for (const length of offsetsIn(bytes, early ? cuts.map((cut) => cut / 30) : cuts))
        await ingest(store, writeTree({ [path]: bytes.subarray(0, length) }, folder));
      expect(await contents(store)).toEqual(await whole({ [path]: bytes }));
    }),
    runs(50),
  );
});

test.each(["with app ID app-20270102153956-00", "events/app-20270102153956-00"])(
  "a driver's log that ends at %s neither ends nor renames its run",
  async (end) => {
    const tree = treeOf("hang-wheel-skew-3.5");
    const length = tree["driver.log"].indexOf(end) + end.length;
    expect(length).toBeGreaterThan(end.length);
    const store = memoryStore();
    const folder = writeTree({ ...tree, "driver.log": tree["driver.log"].slice(0, length) });
    await ingest(store, folder);
    await ingest(store, writeTree(tree, folder));
    expect(await contents(store)).toEqual(await whole(tree));
  },
);

test("a young log that goes on to name its application leaves no run of --app behind", async () => {
  const text = treeOf("hang-http-3.5")["driver.log"];
  const store = memoryStore();
  const folder = writeTree({ "driver.log": text.slice(0, text.indexOf("\n") + 1) });
  await ingest(store, folder, { app: "given" });
  await ingest(store, writeTree({ "driver.log": text }, folder), { app: "given" });
  expect(await contents(store)).toEqual(await whole({ "driver.log": text }));
});

test("a run whose files grow in any order ends with the verdicts of one read", async () => {
  await fc.assert(
    fc.asyncProperty(
      fc.constantFrom(...RUNS.filter((run) => !run.startsWith("busy"))),
      fc.infiniteStream(fc.nat(1000)),
      async (run, thousandths) => {
        const tree = treeOf(run);
        const [store, folder] = [memoryStore(), scratch()];
        const part = Object.entries(tree).map(([path, text]) => [
          path,
          Buffer.from(text).subarray(0, (thousandths.next().value / 1000) * text.length),
        ]);
        await ingest(store, writeTree(Object.fromEntries(part), folder));
        await ingest(store, writeTree(tree, folder));
        expect(await contents(store)).toEqual(await whole(tree));
      },
    ),
    runs(15),
  );
});

test("rolling a file at any bytes, between ingests or not, keeps every record whole", async () => {
  const essence = ({ events, tasks }) => [
    events
      .sort((a, b) => a["event.sequence"] - b["event.sequence"])
      .map((event) => [event.message, event["stack.fingerprint"]]),
    tasks.map(({ state }) => state),
  ];
  await fc.assert(
    fc.asyncProperty(
      fc.nat(FILES.length - 1),
      cutsOf(5),
      fc.infiniteStream(fc.boolean()),
      async (file, cuts, coins) => {
        const bytes = Buffer.from(FILES[file].text);
        const [store, folder] = [memoryStore(), scratch()];
        const active = join(folder, "stderr");
        let from = 0;
        for (const [index, to] of offsetsIn(bytes, cuts).entries()) {
          if (index > 0) {
            const rolled = `${active}--2025-06-01--10-0${index}`;
            if (coins.next().value) writeFileSync(`${rolled}.gz`, gzipSync(readFileSync(active)));
            else cpSync(active, rolled);
            rmSync(active);
          }
          const middle = (from + to) >> 1;
          writeFileSync(active, bytes.subarray(from, middle));
          if (coins.next().value) await ingest(store, folder);
          appendFileSync(active, bytes.subarray(middle, to));
          from = to;
        }
        await ingest(store, folder);
        expect(essence(await contents(store))).toEqual(essence(await whole({ stderr: bytes })));
      },
    ),
    runs(40),
  );
});

test("IDs survive copying, gzip and the deletion of older rolled files", async () => {
  const ids = async (folder) => {
    const store = memoryStore();
    await ingest(store, folder);
    return (await contents(store)).events.map((event) => event["event.id"]);
  };
  const original = await ids(logsOf("busy-rolling-4.1"));
  const copy = join(scratch(), "elsewhere");
  cpSync(logsOf("busy-rolling-4.1"), copy, { recursive: true });
  writeFileSync(join(copy, "driver.log.gz"), gzipSync(readFileSync(join(copy, "driver.log"))));
  rmSync(join(copy, "driver.log"));
  expect(await ids(copy)).toEqual(original);

  rmSync(join(copy, "work/app-20270102145933-0000/0/stderr--2027-01-02--15-00-28--0395.gz"));
  const known = new Set(original);
  const after = await ids(copy);
  // At most the half line that the deleted file leaves behind is new.
  expect(after.filter((id) => !known.has(id)).length).toBeLessThanOrEqual(1);
  expect(after.length).toBeGreaterThan(original.length / 2);
});

test("arbitrary text crashes no parser, and loses nothing but prefixes and white space", () => {
  const lines = [
    ...new Set(
      FILES.flatMap(({ text }) => text.split("\n")).filter(
        (each) => !/^[\d{]|\d\d:\d\d:\d\d [A-Z]|"ts"/.test(each) && each.length < 200,
      ),
    ),
  ];
  const fragment = fc.oneof(
    fc.constantFrom(...lines),
    fc.string({ unit: "grapheme" }),
    fc.constantFrom(...lines).chain((each) => fc.nat(each.length).map((length) => each.slice(0, length))),
    fc.constantFrom(
      '{"ts":1}',
      "Caused by: ",
      "Timeout (0:00:00)!",
      "=== Thread dump at 99999999_999999 (PID: 1) ===",
      'Probe thread "',
      "Found one Java-level deadlock",
      "Process 1: python",
    ),
  );
  const ink = (text) => text.replaceAll(/[\s\0]+/g, "");
  fc.assert(
    fc.property(
      fc.array(fc.tuple(fragment, fc.constantFrom("\n", "\n", "\n", "\n\n", "")), { maxLength: 60 }),
      (parts) => {
        const text = parts.flat().join("").replaceAll("\x1b", "");
        const bytes = Buffer.from(`start\n\n\n\n\n${text}`);
        const { events } = readInPieces("x.log", bytes, [bytes.length]);
        expect(ink(events.map(({ message }) => message).join(""))).toBe(
          ink(new Redactor().redact(bytes.toString(), {})),
        );
        expect(new Set(events.map(idOf)).size).toBe(events.length);
      },
    ),
    runs(400),
  );
});
