import type { Command } from "commander";
import { all, is } from "../../index-templates/filter.ts";
import { STACK_COLUMNS } from "../../report/tables.ts";
import { note } from "../../report/terminal.ts";
import { stackRows } from "../../store/post-mortem.ts";
import { countStacks, type StackCount } from "../../store/stack-counts.ts";
import { findAll } from "../../store/store.ts";
import { limit, option } from "../options.ts";
import {
  addQueryOptions,
  inRange,
  printRows,
  type QueryOptions,
  type RangeOptions,
  rangeOptions,
  runsFilter,
} from "../query.ts";
import { withStore } from "../stores.ts";

export function define(command: Command): void {
  addQueryOptions(command, [
    ...rangeOptions(),
    option("--kind <kind>", "only failures, or only threads from dumps").choices(["exception", "dump"]),
    option("--limit <count>", "the first so many; 0 for all", limit, "100"),
  ])
    .description("fingerprints across runs, with their sites, counts and trends")
    .action((options: QueryOptions & RangeOptions & { kind?: StackCount["kind"]; limit: number }) =>
      withStore(options, async (store) => {
        const runs = await findAll(store, "runs", { where: runsFilter(options), sort: ["@timestamp"] });
        const chosen =
          (options.app ?? options.name) !== undefined &&
          is<"events">("spark.run.id", ...runs.map((run) => run["event.id"]));
        const counts = await countStacks(store, all(chosen, inRange(options)), options.kind);
        await printRows(
          await stackRows(store, counts, runs, options.limit),
          STACK_COLUMNS,
          options,
          "No stack matches.",
        );
        const { size } = new Set(counts.map(({ fingerprint }) => fingerprint));
        if (size > options.limit) note(`These are ${options.limit} of ${size}; --limit 0 shows all.`);
      }),
    );
}
