import type { Command } from "commander";
import { is } from "../../index-templates/filter.ts";
import { DIFF_COLUMNS } from "../../report/tables.ts";
import { diffRows } from "../../store/post-mortem.ts";
import { countStacks } from "../../store/stack-counts.ts";
import { addQueryOptions, printRows, type QueryOptions, runsOf } from "../query.ts";
import { withStore } from "../stores.ts";

export function define(command: Command): void {
  addQueryOptions(command)
    .description("stacks that are new, gone, or more or less frequent in the second run")
    .argument("<before>", "a run's ID")
    .argument("<after>", "another run's ID")
    .action((before: string, after: string, options: QueryOptions) =>
      withStore(options, async (store) => {
        const idOf = async (app: string): Promise<string> => (await runsOf(store, app))[0]!["event.id"];
        const [earlier, later] = [await idOf(before), await idOf(after)];
        const rows = await diffRows(
          store,
          await countStacks(store, is("spark.run.id", earlier, later)),
          earlier,
          later,
        );
        await printRows(rows, DIFF_COLUMNS, options, "The two runs have the same stacks, about as often.");
      }),
    );
}
