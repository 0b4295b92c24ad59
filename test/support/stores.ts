import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { DeadLetters } from "../../store/dead-letters.ts";
import { ElasticStore } from "../../store/elastic.ts";
import { scratch } from "./cli.mjs";

export const uniqueName = () => `t${randomBytes(5).toString("hex")}`;

/** A store of its own on a shared server, and the flags that name it. */
export async function elasticStore(address, options = {}, prefix = uniqueName()) {
  const store = new ElasticStore(
    { address, patienceMs: 60_000, ...options },
    prefix,
    new DeadLetters(join(scratch(), "dead.ndjson")),
  );
  await store.install(false);
  return { store, prefix, flags: ["--store", address, "--index-prefix", prefix] };
}
