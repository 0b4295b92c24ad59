/** Opens what `--store` names. */
import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { UserError } from "../ingest/errors.ts";
import { DeadLetters } from "../store/dead-letters.ts";
import type { ElasticStore } from "../store/elastic.ts";
import type { Store } from "../store/store.ts";
import { addOptions, option } from "./options.ts";

export interface StoreOptions {
  store?: string;
  cloudId?: string;
  apiKey?: string;
  username?: string;
  password?: string;
  ca?: string;
  indexPrefix: string;
  deadLetters?: string;
}

export const DEAD_LETTERS = "sparktail-dead-letters.ndjson";

export function addStoreOptions(command: Command, writes = false): Command {
  return addOptions(command, "Store:", [
    option(
      "--store <store>",
      `a SQLite file${writes ? ", an Elasticsearch URL, or - for NDJSON" : " or an Elasticsearch URL"} (default: sparktail.db)`,
    ),
    option("--cloud-id <id>", "an Elastic Cloud deployment, in place of --store"),
    option("--api-key <key>", "Elasticsearch API key; better set in the environment"),
    option("--username <name>", "Elasticsearch user"),
    option("--password <password>", "its password; better set in the environment"),
    option("--ca <file>", "a CA certificate to trust, in PEM"),
    option("--index-prefix <prefix>", "starts the name of each index", undefined, "sparktail"),
    ...(writes
      ? [option("--dead-letters <file>", "where to keep what can never be stored", undefined, DEAD_LETTERS)]
      : []),
  ]);
}

export interface Access {
  /** The store is created, or set up, if need be. */
  writes?: boolean;
  deadLetters?: DeadLetters;
  /** For a command that keeps running: it waits out any outage, until the signal. */
  lasting?: { signal: AbortSignal; onRetry(cause: string): void };
}

const PATIENCE_MS = 60_000;

export const elasticAddress = ({ store, cloudId }: StoreOptions): string | undefined =>
  store === undefined ? cloudId : /^https?:\/\//.test(store) ? store : undefined;

export async function openElastic(options: StoreOptions, { deadLetters, lasting }: Access): Promise<ElasticStore> {
  const { apiKey, username, password, ca, indexPrefix } = options;
  if (!/^[a-z\d][a-z\d_.-]{0,100}$/.test(indexPrefix))
    throw new UserError("--index-prefix takes lower-case letters, digits, and . _ -");
  const { ElasticStore } = await import("../store/elastic.ts");
  const connection = {
    address: elasticAddress(options)!,
    apiKey,
    username,
    password,
    ca: ca && readFileSync(ca, "utf8"),
  };
  return new ElasticStore(
    { ...connection, ...lasting, patienceMs: lasting ? Infinity : PATIENCE_MS },
    indexPrefix,
    deadLetters ?? new DeadLetters(DEAD_LETTERS),
  );
}

export async function openStore(options: StoreOptions, access: Access = {}): Promise<Store> {
  if (elasticAddress(options)) {
    const store = await openElastic(options, access);
    if (access.writes) await store.install(false);
    return store;
  }
  const { store = "sparktail.db" } = options;
  if (store === "-")
    throw new UserError("--store - only writes events; this needs a SQLite file or an Elasticsearch URL");
  if (/^[\w+]+:\/\/|^[\w.-]+:\d+$/.test(store))
    throw new UserError("--store: an Elasticsearch URL starts with http:// or https://");
  const { SqliteStore } = await import("../store/sqlite.ts");
  return new SqliteStore(store, access.writes ?? false);
}

export async function withStore(
  options: StoreOptions,
  work: (store: Store) => Promise<void>,
  access?: Access,
): Promise<void> {
  const store = await openStore(options, access);
  await work(store);
  await store.close();
}
