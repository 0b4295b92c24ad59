import type { Command } from "commander";
import { formatDuration, plural } from "../../enrich/wording.ts";
import { colors, note, print, printJson } from "../../report/terminal.ts";
import { doubtsOf, verdictLines } from "../../report/verdict-text.ts";
import { Verdicts } from "../../store/verdicts.ts";
import { stuckAfterOption } from "../options.ts";
import { addQueryOptions, type QueryOptions, type RangeOptions, rangeOptions, runsFilter } from "../query.ts";
import { withStore } from "../stores.ts";

export function define(command: Command): void {
  addQueryOptions(command, [stuckAfterOption(), ...rangeOptions()])
    .description("tasks that hang or hung: where, on what, and the fix")
    .action((options: QueryOptions & RangeOptions & { stuckAfter?: number }) =>
      withStore(options, async (store) => {
        const verdicts = await new Verdicts(store, options.stuckAfter).read(runsFilter(options));
        const now = Date.now();
        if (verdicts.length === 0) {
          const none = `Cannot tell: the store has no logs${options.app ? ` of ${options.app}` : " that match"}.`;
          return options.json ? note(none) : print([none]);
        }
        if (options.json) {
          for (const verdict of verdicts)
            for (const doubt of doubtsOf(verdict, now)) note(`${verdict.run["event.id"]}: Cannot tell. ${doubt}`);
          return printJson(verdicts.flatMap(({ incidents }) => incidents));
        }

        const reports = verdicts.map((verdict) => verdictLines(verdict, now));
        const clear = verdicts.filter((_, index) => reports[index]!.length === 0);
        const lines = reports.flat();
        if (clear.length > 0) {
          const tasks = clear.reduce((sum, { run }) => sum + run["tasks.started"]!, 0);
          const threshold = Math.max(...clear.map(({ run }) => run.stuck_after_ms!));
          lines.push(
            colors.green(
              `No stuck task in ${plural(clear.length, lines.length > 0 ? "other run" : "run")} (${plural(tasks, "task")}, threshold ${formatDuration(threshold)}).`,
            ),
          );
        }
        await print(lines.at(-1) === "" ? lines.slice(0, -1) : lines);
      }),
    );
}
