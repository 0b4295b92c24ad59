#!/usr/bin/env node
import { Command } from "commander";
import { codeOf, UserError } from "../ingest/errors.ts";
import manifest from "../package.json" with { type: "json" };
import { note, oneLine } from "../report/terminal.ts";

const COMMANDS: Record<string, () => Promise<{ define(command: Command): void }>> = {
  ingest: () => import("./commands/ingest.ts"),
  stuck: () => import("./commands/stuck.ts"),
  search: () => import("./commands/search.ts"),
  show: () => import("./commands/show.ts"),
  runs: () => import("./commands/runs.ts"),
  tasks: () => import("./commands/tasks.ts"),
  stacks: () => import("./commands/stacks.ts"),
  diff: () => import("./commands/diff.ts"),
  watch: () => import("./commands/watch.ts"),
  report: () => import("./commands/report.ts"),
  probe: () => import("./commands/probe.ts"),
  ship: () => import("./commands/ship.ts"),
  consume: () => import("./commands/consume.ts"),
  setup: () => import("./commands/setup.ts"),
  replay: () => import("./commands/replay.ts"),
};

// `sparktail search | head` has got what it wanted.
process.stdout.on("error", (error) => {
  if (codeOf(error) !== "EPIPE") throw error;
  process.exit(0);
});

const program = new Command("sparktail")
  .description("Reads Apache Spark logs, and names the hung task and the line of your code.")
  .version(manifest.version)
  .showHelpAfterError("(add --help for usage)")
  .addHelpText("after", "\nTo start:\n  sparktail ingest path/to/logs\n  sparktail stuck");

// Loading only the command that runs keeps start-up short.
const wanted = process.argv[2] ?? "";
for (const name of Object.hasOwn(COMMANDS, wanted) ? [wanted] : Object.keys(COMMANDS)) {
  (await COMMANDS[name]!()).define(program.command(name));
}

try {
  await program.parseAsync();
} catch (error) {
  const expected = error instanceof UserError || /^(?:E[A-Z]+$|SQLITE_)/.test(codeOf(error) ?? "");
  note(expected ? `sparktail: ${oneLine((error as Error).message)}` : String((error as Error).stack ?? error));
  // Whatever was still connected must not keep a failed command alive.
  process.stdout.write("", () => process.exit(1));
}
