/** Wires a store to the enrichment, for `ingest` and `consume`. */
import type { Command } from "commander";
import { Traces } from "../enrich/traces.ts";
import { formatCount, formatDuration, plural } from "../enrich/wording.ts";
import type { Doc } from "../index-templates/fields.ts";
import { messageOf, UserError } from "../ingest/errors.ts";
import { Heads } from "../ingest/heads.ts";
import { note } from "../report/terminal.ts";
import { DeadLetters } from "../store/dead-letters.ts";
import { Diagnoser } from "../store/diagnoser.ts";
import { Indexer, MIN_UNKNOWN_LINES } from "../store/indexer.ts";
import { NdjsonSink } from "../store/ndjson.ts";
import { applyRetention } from "../store/retention.ts";
import type { Sink, Store } from "../store/store.ts";
import { addAlertOptions, type AlertOptions, createWatcher, hasReceiver } from "./alerting.ts";
import { addOperationOptions, type Lifetime, type OperationOptions } from "./lifetime.ts";
import type { Readings } from "./metrics.ts";
import { addOptions, DEFAULT_STUCK_AFTER_MS, duration, list, option, zone } from "./options.ts";
import { megabytes } from "./progress.ts";
import { addStoreOptions, openStore, type StoreOptions } from "./stores.ts";

export interface IndexingOptions extends StoreOptions, AlertOptions, OperationOptions {
  timezone?: string;
  pattern?: string;
  app?: string;
  executor?: string;
  userCode?: string[];
  library?: string[];
  stuckAfter: number;
}

export function addIndexingOptions(command: Command): Command {
  addOptions(command, "Understanding:", [
    option("--timezone <zone>", "for times with no zone (default: UTC, or the host's zone for followed files)", zone),
    option("--pattern <pattern>", "a log4j conversion pattern, for a layout that is not recognised"),
    option("--app <id>", "the application of logs whose paths and text name none"),
    option("--executor <id>", "the executor of logs whose paths and text name none"),
    option("--user-code <names>", "packages, or parts of paths, that are your code", list),
    option("--library <names>", "packages, or parts of paths, that are not", list),
    option(
      "--stuck-after <duration>",
      "how long a task runs before it can be stuck",
      duration,
      `${DEFAULT_STUCK_AFTER_MS / 1000}s`,
    ),
  ]);
  return addOperationOptions(addAlertOptions(addStoreOptions(command, true)));
}

const RETENTION_EVERY_MS = 3_600_000;

export class Indexing {
  readonly indexer: Indexer;
  readonly readings: Readings;
  private readonly started = Date.now();
  private readonly runs = new Map<string, Doc<"runs">>();
  readonly diagnoser: Diagnoser | undefined;

  /** `lasting` commands wait out a store's outages, and keep no account of each run. */
  static async open(options: IndexingOptions, lifetime: Lifetime, lasting: boolean): Promise<Indexing> {
    const heads = new Heads(options.pattern);
    const deadLetters = new DeadLetters(options.deadLetters!);
    if (options.store === "-" && hasReceiver(options))
      throw new UserError("alerts need a SQLite or Elasticsearch store, not --store -");
    const store =
      options.store === "-"
        ? undefined
        : await openStore(options, { writes: true, deadLetters, lasting: lasting ? lifetime.patience : undefined });
    return new Indexing(
      options,
      lifetime,
      lasting,
      heads,
      deadLetters,
      store ?? new NdjsonSink(process.stdout, lasting),
      store,
    );
  }

  private constructor(
    private readonly options: IndexingOptions,
    private readonly lifetime: Lifetime,
    private readonly lasting: boolean,
    heads: Heads,
    readonly deadLetters: DeadLetters,
    readonly sink: Sink,
    readonly store: Store | undefined,
  ) {
    const { timezone, app, executor, userCode = [], library: libraries = [] } = options;
    const diagnoser = (this.diagnoser = store && new Diagnoser(store, options.stuckAfter));
    if (diagnoser && !lasting) {
      diagnoser.onRun = (run) => this.runs.set(run["event.id"], run);
      diagnoser.onRunGone = (id) => this.runs.delete(id);
    }
    this.indexer = new Indexer(
      sink,
      { heads, traces: new Traces({ userCode, libraries }), zone: timezone, app, executor },
      diagnoser,
    );
    const { tally } = this.indexer;
    this.readings = {
      events_total: () => tally.events,
      torn_dumps_total: () => tally.torn,
      dead_letters_total: () => deadLetters.count,
    };
    if (lasting) tally.onUnknownLayout = (path) => lifetime.log.warn({ path }, UNKNOWN_LAYOUT);
  }

  /** Runs `work` with alerting and retention beside it, and makes what it wrote searchable. */
  async run(work: () => Promise<void>): Promise<void> {
    const { store, options, lifetime } = this;
    const watcher =
      store && hasReceiver(options) ? await createWatcher(store, options, lifetime, { continuous: true }) : undefined;
    const done = new AbortController();
    const watching = this.lasting ? watcher?.run(done.signal) : undefined;
    const expire = async (): Promise<void> => {
      if (store)
        await applyRetention(store, Date.now()).catch((error: unknown) =>
          lifetime.log.warn({ cause: messageOf(error) }, "could not apply the retention"),
        );
    };
    await expire();
    if (this.lasting) this.indexer.every(RETENTION_EVERY_MS, expire);
    await work();
    await this.indexer.finish();
    done.abort();
    await watching;
    await watcher?.pass();
    await this.sink.close();
  }

  summarise(bytes: number, streams: number): void {
    const { events, exceptions, threads, torn, unknownLines } = this.indexer.tally;
    const stacks = `${plural(exceptions, "exception")}, ${plural(threads, "dumped thread")}${torn > 0 ? `, ${formatCount(torn)} torn` : ""}`;
    const from = `${plural(streams, "stream")} in ${formatDuration(Date.now() - this.started)}`;
    note(
      bytes === 0
        ? `Nothing new in ${from}.`
        : `Read ${megabytes(bytes)} from ${from}: ${plural(events, "event")} (${stacks}).`,
    );

    const runs = [...this.runs.values()];
    const sum = (field: "incidents.stuck" | "incidents.suspect" | "tasks.failed"): number =>
      runs.reduce((total, run) => total + run[field]!, 0);
    const incidents = sum("incidents.stuck") + sum("incidents.suspect");
    if (runs.length > 0) {
      const next =
        incidents > 0 ? " See `sparktail stuck`." : sum("tasks.failed") > 0 ? " See `sparktail stacks`." : "";
      note(
        `${plural(runs.length, "run")}: ${sum("incidents.stuck")} stuck, ${sum("incidents.suspect")} suspect, ${plural(sum("tasks.failed"), "failed task")}.${next}`,
      );
    }
    const unnamed = runs.filter((run) => !run["spark.app.id"] && run["tasks.started"]).length;
    if (unnamed > 0) note(`No application ID was found for ${plural(unnamed, "run")}; --app gives one.`);
    for (const [path, lines] of [...unknownLines].filter(([, count]) => count >= MIN_UNKNOWN_LINES).slice(0, 5))
      note(`${path}: ${plural(lines, "line")}: ${UNKNOWN_LAYOUT}`);
    if (this.deadLetters.count > 0) {
      note(`${plural(this.deadLetters.count, "item")} could not be stored, and went to ${this.deadLetters.path}.`);
      if (!this.lasting) process.exitCode = 1;
    }
  }
}

const UNKNOWN_LAYOUT =
  "the layout is unknown, so only stacks were read; pass its log4j pattern, as in --pattern '%d %p %c: %m%n'";
