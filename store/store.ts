import type { LogEvent } from "../enrich/event.ts";
import type { Versioned } from "../enrich/facts.ts";
import type { TaskBatch } from "../enrich/tasks.ts";
import type { Collection, Doc, FieldName } from "../index-templates/fields.ts";
import type { Filter } from "../index-templates/filter.ts";

/** Where a document is, and the version that it was stored with. */
export interface Ref {
  collection: Collection;
  id: string;
  /** For an event, the day of its index. */
  day?: string;
  version: number;
}

export interface Stored<C extends Collection> extends Versioned<Doc<C>> {
  day?: string;
}

/** The version of an event that can't grow any more. */
export const FINAL = 2 ** 50;

export interface Query<C extends Collection> {
  where?: Filter<C>;
  /** Ties go by `event.id`. Every match needs these fields if there are many: OpenSearch can't page past one that lacks them. */
  sort?: FieldName<C>[];
  descending?: boolean;
  limit?: number;
}

export interface Group {
  /** The values of the fields grouped by; null where a document has none. */
  key: (string | number | null)[];
  count: number;
  first: string;
  last: string;
}

/**
 * A write takes effect unless the store has a higher version under that ID. So writes can be repeated, and can arrive
 * in any order.
 */
export interface Sink {
  addEvents(events: readonly LogEvent[], version: number): void;
  /** Each with the version that its state gives it. */
  addTasks(batch: TaskBatch): void;
  put<C extends Collection>(collection: C, docs: readonly Stored<C>[]): void;
  remove(refs: readonly Ref[]): void;
  /** Resolves when there is room for more. */
  ready(): Promise<void>;
  /** Resolves when the store has all of the above. Gives the IDs of checkpoints that it had higher versions of. */
  flush(): Promise<Set<string>>;
  /** Sees flushed writes at once. Not for events. */
  get<C extends Collection>(collection: C, ids: readonly string[]): Promise<Map<string, Stored<C>>>;
  close(): Promise<void>;
}

export interface Store extends Sink {
  /** Tells apart machines whose files have the same paths; empty for a store on one machine. */
  readonly host: string;
  /** Makes flushed writes visible to `find` and `group`. */
  refresh(...collections: Collection[]): Promise<void>;
  find<C extends Collection>(collection: C, query: Query<C>): AsyncIterable<Stored<C>[]>;
  group<C extends Collection>(collection: C, by: FieldName<C>[], where?: Filter<C>): Promise<Group[]>;
  /** Writes at once, and only over a lower version. Of several who claim one version, one succeeds. */
  claim<C extends Collection>(collection: C, stored: Stored<C>): Promise<boolean>;
  /** Deletes the events of days before this one. */
  dropEventsBefore(day: string): Promise<void>;
}

export const refOf = (collection: Collection, { doc, version, day }: Stored<Collection>): Ref => ({
  collection,
  id: doc["event.id"],
  day,
  version,
});

export async function findStored<C extends Collection>(
  store: Store,
  collection: C,
  query: Query<C>,
): Promise<Stored<C>[]> {
  const all: Stored<C>[] = [];
  for await (const page of store.find(collection, query)) all.push(...page);
  return all;
}

export const findAll = async <C extends Collection>(store: Store, collection: C, query: Query<C>): Promise<Doc<C>[]> =>
  (await findStored(store, collection, query)).map(({ doc }) => doc);
