import type { Command } from "commander";
import { UserError } from "../../ingest/errors.ts";
import { addIndexingOptions, Indexing, type IndexingOptions } from "../indexing.ts";
import { Lifetime } from "../lifetime.ts";
import { serveMetrics } from "../metrics.ts";
import { addOptions, count, option } from "../options.ts";
import { addSourceOptions, checkPaths, type SourceOptions, Sources } from "../sources.ts";
import { elasticAddress } from "../stores.ts";

type IngestOptions = IndexingOptions & SourceOptions & { threads?: number };

export function define(command: Command): void {
  addOptions(addSourceOptions(command), "Reading:", [
    option("--threads <count>", "spread stored logs over so many threads; not for SQLite", count).conflicts([
      "follow",
      "metrics",
    ]),
  ]);
  addIndexingOptions(command)
    .description("reads logs into a store")
    .action(async (paths: string[], options: IngestOptions) => {
      checkPaths(paths);
      const { threads = 1 } = options;
      if (threads > 1 && options.store !== "-" && !elasticAddress(options))
        throw new UserError("--threads needs Elasticsearch or --store -, as SQLite takes one writer at a time");
      const lifetime = new Lifetime(options);
      const sources = new Sources(options, lifetime);
      const indexing = await Indexing.open(options, lifetime, options.follow ?? false);
      await serveMetrics(options.metrics, lifetime, { ...sources.readings, ...indexing.readings });
      const readStored =
        threads > 1 ? (await import("../threads.ts")).inThreads(threads, options, indexing) : undefined;
      await indexing.run(() => sources.read(paths, indexing.indexer, readStored));
      if (sources.tally.streams > 0) indexing.summarise(sources.tally.bytes, sources.tally.streams);
      sources.conclude();
    });
}
