import type { Command } from "commander";
import { addIndexingOptions, Indexing, type IndexingOptions } from "../indexing.ts";
import { Lifetime } from "../lifetime.ts";
import { serveMetrics } from "../metrics.ts";
import { addSourceOptions, checkPaths, type SourceOptions, Sources } from "../sources.ts";

export function define(command: Command): void {
  addIndexingOptions(addSourceOptions(command))
    .description("reads logs into a store")
    .action(async (paths: string[], options: IndexingOptions & SourceOptions) => {
      checkPaths(paths);
      const lifetime = new Lifetime(options);
      const sources = new Sources(options, lifetime);
      const indexing = await Indexing.open(options, lifetime, options.follow ?? false);
      await serveMetrics(options.metrics, lifetime, { ...sources.readings, ...indexing.readings });
      await indexing.run(() => sources.read(paths, indexing.indexer));
      if (sources.tally.streams > 0) indexing.summarise(sources.tally.bytes, sources.tally.streams);
      sources.conclude();
    });
}
