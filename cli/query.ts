/** What the commands that read a store share. */
import type { Command, Option } from "commander";
import type { Doc } from "../index-templates/fields.ts";
import { all, type Filter, is } from "../index-templates/filter.ts";
import { UserError } from "../ingest/errors.ts";
import { type Column, note, print, printJson, table } from "../report/terminal.ts";
import { findAll, type Store } from "../store/store.ts";
import { ofApp } from "../store/verdicts.ts";
import { addOptions, option, time } from "./options.ts";
import { addStoreOptions, type StoreOptions } from "./stores.ts";

export interface QueryOptions extends StoreOptions {
  app?: string;
  json?: boolean;
}

export interface RangeOptions {
  name?: string;
  since?: string;
  until?: string;
}

export function addQueryOptions(command: Command, own: Option[] = []): Command {
  addOptions(command, "Options:", [
    option("--app <id>", "only this application"),
    ...own,
    option("--json", "one JSON object to a line"),
  ]);
  return addStoreOptions(command);
}

export const timeOptions = (): Option[] => [
  option("--since <time>", "from this time (UTC) or age, such as 2025-06-01T10:00 or 2h", time),
  option("--until <time>", "before this time or age", time),
];

export const rangeOptions = (): Option[] => [
  option("--name <name>", "only runs of the job with this name"),
  ...timeOptions(),
];

export const inRange = ({ since, until }: RangeOptions): Filter<"events"> | undefined =>
  since || until ? { field: "@timestamp", from: since, before: until } : undefined;

/** The runs that were going at some point in the range. */
export const runsFilter = ({ app, name, since, until }: QueryOptions & RangeOptions): Filter<"runs"> =>
  all<"runs">(
    app !== undefined && ofApp(app),
    name !== undefined && is("spark.app.name", name),
    since !== undefined && { field: "event.end", from: since },
    until !== undefined && { field: "@timestamp", before: until },
  );

/** An application has several runs where YARN retried it. */
export async function runsOf(store: Store, app: string): Promise<Doc<"runs">[]> {
  const runs = await findAll(store, "runs", { where: ofApp(app), sort: ["@timestamp"] });
  if (runs.length === 0)
    throw new UserError(`${app}: the store has no such application; \`sparktail runs\` lists them`);
  return runs;
}

/** Matches the documents of `--app`, if it was given. */
export async function appFilter<C extends "events" | "tasks" | "incidents">(
  store: Store,
  { app }: QueryOptions,
): Promise<Filter<C> | undefined> {
  if (app === undefined) return undefined;
  const runs = await findAll(store, "runs", { where: ofApp(app) });
  // Events are stored before their run is.
  return is<"events">("spark.run.id", ...new Set([app, ...runs.map((run) => run["event.id"])])) as Filter<C>;
}

export async function printRows<Row extends object>(
  rows: readonly Row[],
  columns: readonly Column<Row>[],
  { json }: QueryOptions,
  none: string,
): Promise<void> {
  if (rows.length === 0) note(none);
  else await (json ? printJson(rows) : print(table(rows, columns)));
}
