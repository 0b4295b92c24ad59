import { hostname } from "node:os";
import { iso, type LogEvent } from "../enrich/event.ts";
import { type TaskBatch, taskVersion } from "../enrich/tasks.ts";
import { COLLECTIONS, type Collection, type Doc, type FieldName } from "../index-templates/fields.ts";
import type { Filter } from "../index-templates/filter.ts";
import { INDEX_FORMAT, indexName, indexPattern, indexTemplate } from "../index-templates/templates.ts";
import { UserError } from "../ingest/errors.ts";
import { Bulk } from "./bulk.ts";
import type { DeadLetters } from "./dead-letters.ts";
import { Connection, type ElasticOptions, Refusal, Setback } from "./elastic-connection.ts";
import { toElastic } from "../index-templates/elastic-query.ts";
import { type Action, writeEvents, writeTasks } from "./event-json.ts";
import type { Group, Query, Ref, Store, Stored } from "./store.ts";

const PAGE = 2000;
const LENIENT = { ignore_unavailable: true, allow_no_indices: true };

interface Hit<C extends Collection> {
  _index: string;
  _id: string;
  _version: number;
  _source: Doc<C>;
  sort?: unknown[];
  found?: boolean;
  error?: { type: string };
}

interface Bucket {
  key: Record<string, string | number | null>;
  doc_count: number;
  first: { value: number };
  last: { value: number };
}

interface SearchReply<C extends Collection> {
  hits?: { hits: Hit<C>[] };
  aggregations?: { groups: { buckets: Bucket[]; after_key?: object } };
  _shards?: { total: number; successful: number };
}

/** Elasticsearch 8 and 9, and OpenSearch. It needs no scripts and no plugins. */
export class ElasticStore implements Store {
  readonly host = hostname();
  private readonly connection: Connection;
  private readonly bulk: Bulk;
  private superseded = new Set<string>();

  constructor(
    options: ElasticOptions,
    readonly prefix: string,
    deadLetters: DeadLetters,
  ) {
    this.connection = new Connection(options);
    const checkpoints = `"_index":"${indexName(prefix, "checkpoints")}"`;
    this.bulk = new Bulk(this.connection, deadLetters, (action) => {
      if (action.includes(checkpoints))
        this.superseded.add((Object.values(JSON.parse(action) as object)[0] as Hit<Collection>)._id);
    });
  }

  /** Installs the templates that are missing or older, or with `force` all of them. */
  async install(force: boolean): Promise<void> {
    const { connection, prefix } = this;
    let installed: { name: string; index_template: { version?: number } }[] = [];
    try {
      installed =
        (
          await connection.request<{ index_templates?: typeof installed }>({
            method: "GET",
            path: `/_index_template/${prefix}-*`,
          })
        ).index_templates ?? [];
    } catch (error) {
      // A key that may only write relies on `setup` having been run with another.
      if (error instanceof Refusal && error.status === 403 && !force) return this.requireSetup();
      if (!(error instanceof Refusal && error.status === 404)) throw error;
    }
    for (const collection of COLLECTIONS) {
      const name = indexName(prefix, collection);
      const version = installed.find((template) => template.name === name)?.index_template.version ?? 0;
      if (version > INDEX_FORMAT)
        throw new UserError(`${connection.name}: a newer sparktail set up ${name}; upgrade to write to it`);
      if (force || version < INDEX_FORMAT)
        await connection.request({
          method: "PUT",
          path: `/_index_template/${name}`,
          body: indexTemplate(prefix, collection),
        });
    }
    if (installed.length < COLLECTIONS.length || force)
      await this.claim("state", { doc: { "event.id": "setup", "@timestamp": iso(Date.now()) }, version: INDEX_FORMAT });
  }

  private async requireSetup(): Promise<void> {
    if ((await this.get("state", ["setup"])).size > 0) return;
    throw new UserError(
      `${this.connection.name}: these credentials may not install templates; run \`sparktail setup\` once with some that may`,
    );
  }

  addEvents(events: readonly LogEvent[], version: number): void {
    writeEvents(this.bulk.batch, events, iso(Date.now()), (day) => this.action("index", "events", version, day));
  }

  addTasks(batch: TaskBatch): void {
    writeTasks(this.bulk.batch, batch, (task) => this.action("index", "tasks", taskVersion(task)));
  }

  put<C extends Collection>(collection: C, docs: readonly Stored<C>[]): void {
    for (const { doc, version, day } of docs) {
      this.bulk.add(
        `${this.actionFor("index", { collection, id: doc["event.id"], day, version })}${JSON.stringify(doc)}\n`,
      );
    }
  }

  remove(refs: readonly Ref[]): void {
    for (const ref of refs) this.bulk.add(this.actionFor("delete", ref));
  }

  /** Sends an item from the dead-letter file again. */
  resend(action: string, document: string | undefined): void {
    this.bulk.add(document === undefined ? `${action}\n` : `${action}\n${document}\n`);
  }

  ready(): Promise<void> {
    return this.bulk.ready();
  }

  async flush(): Promise<Set<string>> {
    await this.bulk.flush();
    const { superseded } = this;
    this.superseded = new Set();
    return superseded;
  }

  async claim<C extends Collection>(collection: C, { doc, version }: Stored<C>): Promise<boolean> {
    const path = `/${indexName(this.prefix, collection)}/_doc/${encodeURIComponent(doc["event.id"])}`;
    try {
      await this.connection.request({
        method: "PUT",
        path,
        querystring: { version, version_type: "external" },
        body: doc,
      });
      return true;
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 409)) throw error;
      // The first attempt may have won, and only its reply been lost.
      const stored = (await this.get(collection, [doc["event.id"]])).get(doc["event.id"]);
      return stored?.version === version && JSON.stringify(stored.doc) === JSON.stringify(doc);
    }
  }

  async refresh(...collections: Collection[]): Promise<void> {
    const indices = collections.map((collection) => indexPattern(this.prefix, collection)).join();
    await this.connection.request({ method: "POST", path: `/${indices}/_refresh`, querystring: LENIENT });
  }

  async get<C extends Collection>(collection: C, ids: readonly string[]): Promise<Map<string, Stored<C>>> {
    if (ids.length === 0) return new Map();
    return this.connection.persist(async () => {
      const path = `/${indexName(this.prefix, collection)}/_mget`;
      const { docs = [] } = await this.connection.send<{ docs?: Hit<C>[] }>({ method: "POST", path, body: { ids } });
      // Taking an unavailable shard for a missing checkpoint would start its stream again.
      const error = docs.find((doc) => doc.error && doc.error.type !== "index_not_found_exception")?.error;
      if (error?.type === "security_exception")
        throw new Refusal(`${this.connection.name}: these credentials may not read ${path}`, 403, error.type);
      if (error) throw new Setback(`${this.connection.name}: is not ready (${error.type})`);
      return new Map(docs.filter(({ found }) => found).map((hit) => [hit._id, this.stored(collection, hit)]));
    });
  }

  async *find<C extends Collection>(
    collection: C,
    { where, sort = [], descending, limit = Infinity }: Query<C>,
  ): AsyncIterable<Stored<C>[]> {
    const order = [...sort, "event.id"].map((field) => ({ [field]: descending ? "desc" : "asc" }));
    // Facts and checkpoints can be large.
    const page = collection === "facts" || collection === "checkpoints" ? PAGE / 10 : PAGE;
    for (let left = limit, after: unknown[] | undefined; left > 0;) {
      const size = Math.min(left, page);
      const body = {
        query: toElastic(where),
        sort: order,
        size,
        search_after: after,
        version: true,
        track_total_hits: false,
      };
      const hits = (await this.search(collection, body)).hits?.hits ?? [];
      if (hits.length > 0) yield hits.map((hit) => this.stored(collection, hit));
      if (hits.length < size) return;
      left -= size;
      after = hits.at(-1)!.sort;
    }
  }

  async group<C extends Collection>(collection: C, by: FieldName<C>[], where?: Filter<C>): Promise<Group[]> {
    const groups: Group[] = [];
    const sources = by.map((field) => ({ [field]: { terms: { field, missing_bucket: true } } }));
    const aggs = { first: { min: { field: "@timestamp" } }, last: { max: { field: "@timestamp" } } };
    for (let after: object | undefined; ;) {
      const body = {
        query: toElastic(where),
        size: 0,
        track_total_hits: false,
        aggs: { groups: { composite: { size: 10_000, sources, after }, aggs } },
      };
      const { buckets = [], after_key } = (await this.search(collection, body)).aggregations?.groups ?? {};
      for (const { key, doc_count, first, last } of buckets) {
        groups.push({
          key: by.map((field) => key[field] ?? null),
          count: doc_count,
          first: iso(first.value),
          last: iso(last.value),
        });
      }
      if (buckets.length < 10_000) return groups;
      after = after_key;
    }
  }

  async dropEventsBefore(day: string): Promise<void> {
    const { connection, prefix } = this;
    const indices = await connection.request<object>({
      method: "GET",
      path: `/${indexPattern(prefix, "events")}/_settings/index.uuid`,
    });
    for (const index of Object.keys(indices)) {
      const own = index.slice(indexName(prefix, "events").length + 1);
      if (/^\d{4}\.\d\d\.\d\d$/.test(own) && own < day)
        await connection.request({ method: "DELETE", path: `/${index}`, querystring: LENIENT });
    }
  }

  close(): Promise<void> {
    return this.connection.close();
  }

  private search<C extends Collection>(collection: C, body: object): Promise<SearchReply<C>> {
    return this.connection.persist(async () => {
      const path = `/${indexPattern(this.prefix, collection)}/_search`;
      const reply = await this.connection.send<SearchReply<C>>({
        method: "POST",
        path,
        querystring: { ...LENIENT, allow_partial_search_results: false },
        body,
      });
      const { total = 0, successful = 0 } = reply._shards ?? {};
      if (successful < total) throw new Setback(`${this.connection.name}: is not ready (some shards did not answer)`);
      return reply;
    });
  }

  private action(verb: "index" | "delete", collection: Collection, version: number, day?: string): Action {
    return [
      `{"${verb}":{"_index":"${indexName(this.prefix, collection, day)}","_id":"`,
      `","version":${version},"version_type":"external_gte"}}\n`,
    ];
  }

  private actionFor(verb: "index" | "delete", { collection, id, day, version }: Ref): string {
    return this.action(verb, collection, version, day).join(JSON.stringify(id).slice(1, -1));
  }

  private stored<C extends Collection>(collection: C, { _index, _version, _source }: Hit<C>): Stored<C> {
    return {
      doc: _source,
      version: _version,
      day: collection === "events" ? _index.slice(indexName(this.prefix, collection).length + 1) : undefined,
    };
  }
}
