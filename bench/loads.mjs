// Seeded loads, made by replaying corpus runs with other IDs, times, numbers, functions and lines.
import { appendFileSync, existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { globSync } from "tinyglobby";
import { RUNS, treeOf } from "../test/support/cli.mjs";
import { seeded } from "../test/support/random.mjs";

export const WORK = process.env.BENCH_DIR ?? join(tmpdir(), "sparktail-bench");
const SEED = Number(process.env.BENCH_SEED ?? 1);
const APP_BYTES = 20e6;

const TREES = Object.fromEntries(RUNS.map((run) => [run, treeOf(run)]));

const STAMP = /(?:20)?27[/-]?01[/-]?02[ _T](\d\d):?(\d\d):?(\d\d)/g;
const secondOf = (found) => found[1] * 3600 + found[2] * 60 + Number(found[3]);
const LIFECYCLE =
  /^.*(?:Running Spark version|app ID|Executor Command|Starting executor ID|lock ?[mM]anager(?:Id| )|Logging events|stop|Stop|SIGNAL|hutdown|Submitted app|RECE).*\n?/gm;

/** One pass over a run, as a later part of `app`. Only the first pass starts the processes. */
export function replay(run, { app, start, pass, random, ends = false }) {
  const tree = TREES[run];
  const first = secondOf([...tree["driver.log"].matchAll(STAMP)][0]);
  const variant = random(40);
  const stamp = (...found) => {
    const [date, time] = new Date(start + (secondOf(found) - first) * 1000).toISOString().slice(0, 19).split("T");
    if (found[0].includes("_")) return `${date.replaceAll("-", "")}_${time.replaceAll(":", "")}`;
    return found[0].includes("/") ? `${date.slice(2).replaceAll("-", "/")} ${time}` : `${date}${found[0][10]}${time}`;
  };
  // A hang is killed in the end, or they would pile up.
  const killed = (text) => {
    const open = (text.match(/(?<=(?:Running|Starting) )task \S+ in stage \S+ \(TID \d+\)/g) ?? []).filter(
      (task) => text.indexOf(task) === text.lastIndexOf(task),
    );
    const said = (task) =>
      text.includes("DAGScheduler")
        ? `WARN TaskSetManager: Lost ${task} (h executor 0): TaskKilled`
        : `INFO Executor: Executor killed ${task}, reason: cancelled`;
    const at = stamp("27/01/02", 0, 0, first + 120);
    return run.startsWith("hang") ? text + open.map((task) => `${at} ${said(task)}\n`).join("") : text;
  };
  const vary = (text) =>
    (pass > 0
      ? text.replace(LIFECYCLE, "")
      : ends
        ? text
        : text.replace(/^.*(?:stop|Stop|SIGNAL|hutdown|RECE).*\n?/gm, "")
    )
      .replaceAll(/app-2027\d+-\d{4}/g, app)
      .replaceAll(STAMP, stamp)
      .replaceAll(/(TID |assigned task )(\d+)/g, (_, before, id) => before + (pass * 2000 + Number(id)))
      .replaceAll(
        /((?:[sS]tage|task set|TaskSet|[jJ]ob) )(\d+)/g,
        (_, before, id) => before + (pass * 100 + Number(id)),
      )
      .replaceAll(
        /\d+(?= bytes)|(?<=(?:total|boot|init|finish) = |cpu=|elapsed=|customer-|order-|'12,)\d+/g,
        () => 1 + random(9000),
      )
      .replaceAll(
        /(jobs\/\w+\.py", line )(\d+)(,? in )(\w+)/g,
        (_, file, line, word, name) => `${file}${Number(line) + variant}${word}${name}${variant % 8}`,
      )
      .replace(/[^\n]$/, "$&\n");
  return Object.entries(tree)
    .filter(([, text]) => text)
    .map(([name, text]) => [`${app}/${name.replace(/^work\/[^/]+\//, "")}`, killed(vary(text))]);
}

export const appId = (start, number) =>
  `app-${new Date(start).toISOString().replaceAll(/\D/g, "").slice(0, 14)}-${String(number).padStart(4, "0")}`;

const SOURCES = {
  tasks: ["busy-rolling-4.1"],
  stacks: [
    "failures-3.5",
    "hang-http-3.5",
    "failures-3.5",
    "hang-builtin-4.1",
    "slow-healthy-3.5",
    "hang-wheel-skew-3.5",
  ],
};

const FORMS = {
  plain: (text) => text,
  json: (text) =>
    text.replaceAll(
      /^(\d\d)\/(\d\d)\/(\d\d) (\S+) (\w+) (\S+): (.*)/gm,
      (_, year, month, day, time, level, logger, msg) =>
        JSON.stringify({
          ts: `20${year}-${month}-${day}T${time}.${String(msg.length * 7)
            .padStart(3, "0")
            .slice(-3)}Z`,
          level,
          msg,
          context: { task_name: /task \S+ in stage \S+ \(TID \d+\)/.exec(msg)?.[0] },
          logger,
        }),
    ),
  cri: (text) => text.replaceAll(/^(?=[^])/gm, "2027-01-02T14:46:07.123456789Z stderr F "),
  gzip: (text) => gzipSync(text),
  "non-ascii": (text) => text.replaceAll(/ result sent to driver|Got assigned|Times/g, "$& 完了 é"),
};

function cached(name, write) {
  const folder = join(WORK, `${name}-seed${SEED}`);
  if (!existsSync(`${folder}.json`)) {
    const sizes = { bytes: 0, starts: 0 };
    const written = new Set();
    write((path, text, encode = FORMS.plain) => {
      const content = encode(text);
      mkdirSync(dirname(join(folder, path)), { recursive: true });
      (written.has(path) ? appendFileSync : writeFileSync)(join(folder, path), content);
      written.add(path);
      sizes.bytes += Buffer.byteLength(Buffer.isBuffer(content) ? text : content);
      sizes.starts += text.match(new RegExp(RECORD_START, "gm"))?.length ?? 0;
    }, sizes);
    writeFileSync(`${folder}.json`, JSON.stringify(sizes));
  }
  return { folder, ...JSON.parse(readFileSync(`${folder}.json`, "utf8")) };
}

/** What the peers are told starts a record. */
export const RECORD_START = '^([0-9]{2}/[0-9]{2}/[0-9]{2} |=== Thread dump|Timeout |Full thread dump|")';

const EPOCH = Date.UTC(2026, 0, 1);

/** Applications of 20 MB each. `bytes` is the size before any compression. */
export const load = (kind, megabytes, form = "plain") =>
  cached(`${kind}-${megabytes}-${form}`, (write, sizes) => {
    const random = seeded(SEED);
    for (let number = 0; sizes.bytes < megabytes * 1e6; number++) {
      const start = EPOCH + number * 3_600_000;
      const limit = Math.min(megabytes * 1e6, sizes.bytes + APP_BYTES);
      for (let pass = 0; sizes.bytes < limit; pass++) {
        const run = SOURCES[kind][pass % SOURCES[kind].length];
        for (const [path, text] of replay(run, {
          app: appId(start, number),
          start: start + pass * 125_000,
          pass,
          random,
        }))
          write(path, text, FORMS[form]);
      }
    }
  });

/** The same load ten times, under other application IDs. Replaying that much would take minutes. */
export const tenfold = ({ folder }) =>
  cached(`${basename(folder)}-tenfold`, (write) => {
    for (const path of globSync("**", { cwd: folder })) {
      const text = readFileSync(join(folder, path), "utf8");
      for (let copy = 0; copy < 10; copy++) {
        const renamed = (within) => within.replaceAll(/(?<=app-\d{14}-)\d/g, copy);
        write(renamed(path), renamed(text));
      }
    }
  });

/** Executors' logs of about 10 kB each, a hundred to an application. */
export const smallFiles = (count) =>
  cached(`small-${count}`, (write) => {
    const random = seeded(SEED);
    for (let number = 0; number * 100 < count; number++) {
      const [start, app] = [EPOCH + number * 3_600_000, appId(EPOCH + number * 3_600_000, number)];
      const lines = [1, 2, 3, 4]
        .flatMap((pass) =>
          replay("busy-rolling-4.1", { app, start: start + pass * 125_000, pass, random }).filter(([path]) =>
            path.endsWith("stderr"),
          ),
        )
        .flatMap(([, text]) => text.split(/(?<=\n)/));
      for (let executor = 0; executor < 100; executor++) {
        const own = lines.slice(executor * 115, (executor + 1) * 115).join("");
        write(
          `${app}/${executor}/stderr`,
          `${own}${own.match(/^\d\S+ \S+ /gm).at(-1)}INFO CoarseGrainedExecutorBackend: Driver commanded a shutdown\n`,
        );
      }
    }
  });

/** Whole runs: mostly healthy, some failing, a few hung. */
export const manyRuns = (count) =>
  cached(`runs-${count}`, (write) => {
    const random = seeded(SEED);
    for (let number = 0; number < count; number++) {
      const run = number % 50 === 7 ? "hang-cancelled-3.1" : number % 5 === 0 ? "failures-3.5" : "slow-healthy-3.5";
      const start = EPOCH + number * 3_600_000;
      for (const [path, text] of replay(run, { app: appId(start, number), start, pass: 0, random, ends: true }))
        write(path, text);
    }
  });
