import type { Command } from "commander";
import { RUN_COLUMNS } from "../../report/tables.ts";
import { LOGS_STOPPED_MS, silenceOf, Verdicts } from "../../store/verdicts.ts";
import { limit, option, stuckAfterOption } from "../options.ts";
import {
  addQueryOptions,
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
    stuckAfterOption(),
    option("--limit <count>", "the latest so many; 0 for all", limit, "0"),
  ])
    .description("applications, with their outcomes, failures and hangs")
    .action((options: QueryOptions & RangeOptions & { stuckAfter?: number; limit: number }) =>
      withStore(options, async (store) => {
        const runs = await new Verdicts(store, options.stuckAfter).runs(runsFilter(options));
        const rows = runs
          .slice(-options.limit)
          .map((run) =>
            (silenceOf(run, Date.now()) ?? 0) > LOGS_STOPPED_MS ? { ...run, outcome: "logs-stopped" } : run,
          );
        await printRows(rows, RUN_COLUMNS, options, "No run matches.");
      }),
    );
}
