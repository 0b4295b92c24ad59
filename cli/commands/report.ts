import { statSync, writeFileSync } from "node:fs";
import { resolve } from "node:path";
import type { Command } from "commander";
import { UserError } from "../../ingest/errors.ts";
import { htmlOf } from "../../report/html/document.ts";
import { gather } from "../../report/html/gather.ts";
import { print, printJson, safe } from "../../report/terminal.ts";
import { Verdicts } from "../../store/verdicts.ts";
import { option, stuckAfterOption } from "../options.ts";
import { addQueryOptions, type QueryOptions, type RangeOptions, rangeOptions, runsFilter } from "../query.ts";
import { withStore } from "../stores.ts";

type ReportOptions = QueryOptions & RangeOptions & { out: string; stuckAfter?: number };

function isSameFile(one: string, other: string): boolean {
  const [a, b] = [one, other].map((path) => statSync(path, { throwIfNoEntry: false, bigint: true }));
  return a !== undefined && a.dev === b?.dev && a.ino === b.ino;
}

export function define(command: Command): void {
  addQueryOptions(command, [
    option("--out <file>", "the file to write, or - for stdout", undefined, "sparktail-report.html"),
    stuckAfterOption(),
    ...rangeOptions(),
  ])
    .description("one self-contained HTML post-mortem")
    .action((options: ReportOptions) =>
      withStore(options, async (store) => {
        const { out, app, json } = options;
        if (isSameFile(out, options.store ?? "sparktail.db")) throw new UserError(`--out ${out}: that is the store`);
        const verdicts = await new Verdicts(store, options.stuckAfter).read(runsFilter(options));
        if (verdicts.length === 0)
          throw new UserError(
            `the store has no runs ${app ? `of ${app}` : "that match"}; \`sparktail runs\` lists them`,
          );

        const html = htmlOf(await gather(store, verdicts, Date.now()));
        if (out === "-") return print([html.trimEnd()]);
        const path = resolve(out);
        writeFileSync(path, html);
        await (json
          ? printJson([{ path, bytes: Buffer.byteLength(html), runs: verdicts.length }])
          : print([safe(path)]));
      }),
    );
}
