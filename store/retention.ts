/** Deletes what is older than the retention that `setup` stored. With none, nothing is ever deleted. */
import { indexDay, iso } from "../enrich/event.ts";
import type { Collection } from "../index-templates/fields.ts";
import { all, type Filter, is } from "../index-templates/filter.ts";
import { findStored, refOf, type Store } from "./store.ts";

const ID = "retention";

/** Undefined keeps everything. */
export async function setRetention(store: Store, ms: number | undefined): Promise<void> {
  store.put("state", [
    {
      doc: { "event.id": ID, "@timestamp": iso(Date.now()), kind: ID, body: JSON.stringify({ format: 1, ms }) },
      version: Date.now(),
    },
  ]);
  await store.flush();
}

async function removeAll<C extends Collection>(store: Store, collection: C, where: Filter<C>): Promise<void> {
  for await (const page of store.find(collection, { where })) {
    store.remove(page.map((stored) => refOf(collection, stored)));
    await store.ready();
  }
  await store.flush();
}

/** Events go by whole days, and everything else by whole runs. */
export async function applyRetention(store: Store, now: number): Promise<void> {
  const body = (await store.get("state", [ID])).get(ID)?.doc.body;
  const { ms } = JSON.parse(body ?? "{}") as { ms?: number };
  if (ms === undefined) return;

  await store.dropEventsBefore(indexDay(now - ms));
  const before = `${iso(now - ms).slice(0, 10)}T00:00:00.000Z`;
  // A checkpoint holds a stream's last records.
  await removeAll(store, "checkpoints", { field: "@timestamp", before });
  await removeAll(store, "state", all(is("kind", "closed alert"), { field: "@timestamp", before }));
  const runs = await findStored(store, "runs", { where: { field: "event.end", before } });
  for (let from = 0; from < runs.length; from += 200) {
    const some = runs.slice(from, from + 200);
    for (const collection of ["tasks", "incidents", "facts"] as const) {
      await removeAll(store, collection, is("spark.run.id", ...some.map(({ doc }) => doc["event.id"])));
    }
    store.remove(some.map((run) => refOf("runs", run)));
    await store.flush();
  }
}
