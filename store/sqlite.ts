import { existsSync } from "node:fs";
import Database, { type Statement } from "better-sqlite3";
import { eventDoc, iso, type LogEvent } from "../enrich/event.ts";
import { type TaskBatch, taskDoc, taskVersion } from "../enrich/tasks.ts";
import { type Collection, type Doc, type FieldName, fieldsOf } from "../index-templates/fields.ts";
import type { Filter } from "../index-templates/filter.ts";
import { messageOf, UserError } from "../ingest/errors.ts";
import { type Parameter, toSql } from "./sqlite-filter.ts";
import { type Over, RowWriter } from "./sqlite-rows.ts";
import { APPLICATION_ID, INDEX_WORDS, isList, quote, SCHEMA, SQLITE_FORMAT } from "./sqlite-schema.ts";
import type { Group, Query, Ref, Store, Stored } from "./store.ts";

const PAGE = 1000;
/** A transaction keeps other writers out, so a long ingest ends one this often. */
const TRANSACTION_MS = 2000;

function open(path: string, create: boolean): Database.Database {
  if (!create && !existsSync(path))
    throw new UserError(`${path}: no such store; run \`sparktail ingest\` first, or pass --store`);
  try {
    const db = new Database(path, { timeout: 120_000 });
    const isEmpty = (): boolean => db.prepare("SELECT 1 FROM sqlite_schema").get() === undefined;
    if (isEmpty()) {
      // Stacks overflow the default page. A larger one still would make each of a follower's small commits dear.
      db.pragma("page_size = 8192");
      db.pragma("journal_mode = WAL");
      db.transaction(() => isEmpty() && db.exec(SCHEMA)).immediate();
    }
    if (db.pragma("application_id", { simple: true }) !== APPLICATION_ID)
      throw new Error("it is another program's database");
    if ((db.pragma("user_version", { simple: true }) as number) > SQLITE_FORMAT)
      throw new Error("a newer sparktail wrote it; upgrade to read it");
    db.pragma("synchronous = NORMAL");
    db.pragma("temp_store = MEMORY");
    db.pragma("cache_size = -8000");
    return db;
  } catch (error) {
    throw new UserError(`${path}: ${messageOf(error)}`);
  }
}

export class SqliteStore implements Store {
  readonly host = "";
  private readonly db: Database.Database;
  private readonly statements = new Map<string, Statement>();
  private readonly writers: Partial<Record<Collection, RowWriter>> = {};
  private superseded = new Set<string>();
  private began = 0;

  constructor(path: string, create: boolean) {
    this.db = open(path, create);
  }

  addEvents(events: readonly LogEvent[], version: number): void {
    const ingested = iso(Date.now());
    for (const event of events) this.write("events", { doc: eventDoc(event, ingested), version, day: event.day }, ">=");
  }

  addTasks({ origin, name, tasks }: TaskBatch): void {
    for (const task of tasks)
      this.write("tasks", { doc: taskDoc(task, origin, name), version: taskVersion(task) }, ">=");
  }

  put<C extends Collection>(collection: C, docs: readonly Stored<C>[]): void {
    for (const stored of docs) {
      if (!this.write(collection, stored, ">=") && collection === "checkpoints")
        this.superseded.add(stored.doc["event.id"]);
    }
  }

  remove(refs: readonly Ref[]): void {
    for (const { collection, id, version } of refs) {
      this.begin();
      this.statement(`DELETE FROM ${collection} WHERE "event.id" = ? AND version <= ?`).run(id, version);
    }
  }

  async ready(): Promise<void> {
    if (Date.now() - this.began > TRANSACTION_MS) this.commit();
  }

  async flush(): Promise<Set<string>> {
    this.commit();
    const { superseded } = this;
    this.superseded = new Set();
    return superseded;
  }

  async claim<C extends Collection>(collection: C, stored: Stored<C>): Promise<boolean> {
    const won = this.write(collection, stored, ">");
    this.commit();
    return won;
  }

  async refresh(): Promise<void> {}

  async get<C extends Collection>(collection: C, ids: readonly string[]): Promise<Map<string, Stored<C>>> {
    const found = new Map<string, Stored<C>>();
    for await (const page of this.find(collection, { where: { field: "event.id" as FieldName<C>, is: ids } })) {
      for (const stored of page) found.set(stored.doc["event.id"], stored);
    }
    return found;
  }

  async *find<C extends Collection>(
    collection: C,
    { where, sort = [], descending, limit }: Query<C>,
  ): AsyncIterable<Stored<C>[]> {
    const parameters: Parameter[] = [];
    const direction = descending ? "DESC" : "ASC";
    const order = [...sort, "event.id"].map(
      (field) => `${quote(field)} ${direction}${/^(?:@timestamp|event\.id)$/.test(field) ? "" : " NULLS LAST"}`,
    );
    // Row numbers first: the sort stays small, and the caller may write between pages.
    const sql = `SELECT row FROM ${collection} WHERE ${toSql(collection, where, parameters)} ORDER BY ${order.join()} LIMIT ?`;
    const rows = this.statement(sql)
      .pluck()
      .all(...parameters, Number.isFinite(limit) ? limit! : -1);
    const fields = fieldsOf(collection);
    const select = this.statement(
      `SELECT version, day, ${fields.map(([name]) => quote(name)).join()} FROM json_each(?) AS wanted CROSS JOIN ${collection} ON row = wanted.value`,
    ).raw();
    for (let from = 0; from < rows.length; from += PAGE) {
      yield (select.all(JSON.stringify(rows.slice(from, from + PAGE))) as Parameter[][]).map(
        ([version, day, ...values]) => {
          const doc: Record<string, unknown> = {};
          fields.forEach(([name, { type }], index) => {
            const value = values[index];
            if (value !== null)
              doc[name] = isList(type) ? JSON.parse(value as string) : type === "boolean" ? value === 1 : value;
          });
          return { doc: doc as Doc<C>, version: version as number, day: (day as string | null) ?? undefined };
        },
      );
    }
  }

  async group<C extends Collection>(collection: C, by: FieldName<C>[], where?: Filter<C>): Promise<Group[]> {
    const parameters: Parameter[] = [];
    const keys = by.map(quote).join();
    const sql = `SELECT count(*), min("@timestamp"), max("@timestamp"), ${keys} FROM ${collection} WHERE ${toSql(collection, where, parameters)} GROUP BY ${keys}`;
    const rows = this.statement(sql)
      .raw()
      .all(...parameters) as [number, string, string, ...Group["key"]][];
    return rows.map(([count, first, last, ...key]) => ({ key, count, first, last }));
  }

  async dropEventsBefore(day: string): Promise<void> {
    const drop = this.statement(
      `DELETE FROM events WHERE row IN (SELECT row FROM events WHERE "@timestamp" < ? AND day != 'undated' LIMIT 10000)`,
    );
    this.commit();
    while (drop.run(day.replaceAll(".", "-")).changes > 0);
  }

  async close(): Promise<void> {
    this.commit();
    this.db.close();
  }

  private write(collection: Collection, stored: Stored<Collection>, over: Over): boolean {
    this.begin();
    return (this.writers[collection] ??= new RowWriter(this.db, collection)).write(stored, over);
  }

  private statement(sql: string): Statement {
    if (!this.statements.has(sql)) this.statements.set(sql, this.db.prepare(sql));
    return this.statements.get(sql)!;
  }

  private begin(): void {
    if (this.db.inTransaction) return;
    this.db.exec("BEGIN IMMEDIATE");
    this.began = Date.now();
  }

  private commit(): void {
    if (this.db.inTransaction) this.db.exec(`${INDEX_WORDS} COMMIT;`);
  }
}
