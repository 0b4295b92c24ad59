import type { Command } from "commander";
import { all, is } from "../../index-templates/filter.ts";
import { TASK_COLUMNS } from "../../report/tables.ts";
import { printJson } from "../../report/terminal.ts";
import { findAll, type Query } from "../../store/store.ts";
import { count, limit, option } from "../options.ts";
import { addQueryOptions, appFilter, printRows, type QueryOptions } from "../query.ts";
import { withStore } from "../stores.ts";

type TasksOptions = QueryOptions & { stage?: number; executor?: string; state?: string; limit: number };

export function define(command: Command): void {
  addQueryOptions(command, [
    option("--stage <id>", "only this stage", count),
    option("--executor <id>", "only this executor"),
    option("--state <state>", "only this state").choices(["running", "finished", "failed", "killed"]),
    option("--limit <count>", "the first so many; 0 for all", limit, "0"),
  ])
    .description("task attempts")
    .action((options: TasksOptions) =>
      withStore(options, async (store) => {
        const { stage, executor, state } = options;
        const where = all<"tasks">(
          await appFilter<"tasks">(store, options),
          stage !== undefined && is("spark.stage.id", stage),
          executor !== undefined && is("spark.executor.id", executor),
          state !== undefined && is("state", state),
        );
        const query: Query<"tasks"> = { where, sort: ["spark.run.id", "spark.task.id"], limit: options.limit };
        if (!options.json)
          return printRows(await findAll(store, "tasks", query), TASK_COLUMNS, options, "No task matches.");
        for await (const page of store.find("tasks", query)) await printJson(page.map(({ doc }) => doc));
      }),
    );
}
