import type { Command } from "commander";
import { WAITS } from "../../enrich/waits.ts";
import type { Doc, FieldName } from "../../index-templates/fields.ts";
import { all, type Filter, is, type Value } from "../../index-templates/filter.ts";
import { ofTask, SAVED_QUERIES, type SavedName } from "../../index-templates/queries.ts";
import { UserError } from "../../ingest/errors.ts";
import { normalLevel } from "../../ingest/record.ts";
import { eventLines } from "../../report/event-text.ts";
import { note, print, printJson } from "../../report/terminal.ts";
import { findAll, type Query } from "../../store/store.ts";
import { count, limit, list, option } from "../options.ts";
import { addQueryOptions, appFilter, inRange, type QueryOptions, type RangeOptions, timeOptions } from "../query.ts";
import { withStore } from "../stores.ts";

interface SearchOptions extends QueryOptions, RangeOptions {
  saved?: SavedName;
  task?: number;
  stage?: number;
  executor?: string;
  level?: string[];
  wait?: string;
  fingerprint?: string;
  limit: number;
  full?: boolean;
}

/** Each word, or "quoted phrase", has to be there. */
function textFilters(text: string): Filter<"events">[] {
  const phrases = (text.match(/"[^"]*"|\S+/g) ?? []).filter((phrase) => /[\p{L}\p{N}]/u.test(phrase));
  if (phrases.length === 0 && text.trim() !== "")
    throw new UserError("search looks for words, and that text has no letters or digits");
  return phrases.map((phrase) => ({ phrase }));
}

function flagFilters({ saved, task, stage, executor, level, wait, fingerprint }: SearchOptions): Filter<"events"> {
  const equal = (field: FieldName<"events">, value: Value | undefined): Filter<"events"> | false =>
    value !== undefined && is(field, value);
  return all(
    saved && SAVED_QUERIES[saved].where,
    task !== undefined && ofTask(task),
    equal("spark.stage.id", stage),
    executor === "driver" ? is("spark.role", "driver") : equal("spark.executor.id", executor),
    level && is("log.level", ...level.map((each) => normalLevel(each.toUpperCase())!)),
    equal("stack.wait", wait),
    equal("stack.fingerprint", fingerprint),
  );
}

export function define(command: Command): void {
  addQueryOptions(command, [
    option("--saved <name>", "a saved query").choices(Object.keys(SAVED_QUERIES)),
    option("--task <tid>", "events of this task, and stacks that may be its", count),
    option("--stage <id>", "events of this stage's tasks", count),
    option("--executor <id>", "events from this executor, or `driver`"),
    option("--level <levels>", "such as WARN,ERROR", list),
    option("--wait <wait>", "threads with this wait").choices(WAITS),
    option("--fingerprint <id>", "stacks with this fingerprint"),
    ...timeOptions(),
    option("--limit <count>", "the latest so many; 0 for all", limit, "100"),
    option("--full", "print every line of each event"),
  ])
    .description("events, by text, saved query or filters")
    .argument("[text...]", 'words that must all be there; "quotes" make a phrase')
    .action((words: string[], options: SearchOptions) =>
      withStore(options, async (store) => {
        const where = all(
          await appFilter<"events">(store, options),
          ...textFilters(words.join(" ")),
          flagFilters(options),
          inRange(options),
        );
        const query: Query<"events"> = { where, sort: ["@timestamp", "spark.session", "event.sequence"] };
        let shown = 0;
        const show = (events: Doc<"events">[]): Promise<void> => {
          shown += events.length;
          return options.json
            ? printJson(events)
            : print(events.flatMap((event) => eventLines(event, options.full ?? false)));
        };
        if (options.limit === Infinity) {
          for await (const page of store.find("events", query)) await show(page.map(({ doc }) => doc));
        } else {
          const latest = await findAll(store, "events", { ...query, descending: true, limit: options.limit + 1 });
          await show(latest.slice(0, options.limit).reverse());
          if (latest.length > options.limit) note(`These are the latest ${options.limit}; --limit 0 shows all.`);
        }
        if (shown === 0) note("No event matches.");
      }),
    );
}
