import type { Command } from "commander";
import { faultName, plural } from "../../enrich/wording.ts";
import { all, is } from "../../index-templates/filter.ts";
import { ofTask } from "../../index-templates/queries.ts";
import { UserError } from "../../ingest/errors.ts";
import { eventLines, fieldLines } from "../../report/event-text.ts";
import { colors, formatTime, oneLine, print, printJson, safe, table } from "../../report/terminal.ts";
import { incidentLines } from "../../report/verdict-text.ts";
import { stackRows } from "../../store/post-mortem.ts";
import { countStacks, exampleOf } from "../../store/stack-counts.ts";
import { findAll, type Store } from "../../store/store.ts";
import { ofApp, Verdicts } from "../../store/verdicts.ts";
import { stuckAfterOption } from "../options.ts";
import { addQueryOptions, appFilter, type QueryOptions } from "../query.ts";
import { withStore } from "../stores.ts";

type ShowOptions = QueryOptions & { stuckAfter?: number };
type Shown = { json: object; lines: string[] } | undefined;

const TASK_EVENTS = 30;

async function showEvent(store: Store, id: string): Promise<Shown> {
  const [event] = await findAll(store, "events", { where: is("event.id", id), limit: 1 });
  return event && { json: event, lines: [...fieldLines(event), "", safe(event.message)] };
}

async function showFingerprint(store: Store, fingerprint: string, options: ShowOptions): Promise<Shown> {
  const counts = await countStacks(
    store,
    all(is("stack.fingerprint", fingerprint), await appFilter<"events">(store, options)),
  );
  if (counts.length === 0) {
    // Idle threads are not counted, but they can be looked at.
    const [event] = await findAll(store, "events", { where: is("stack.fingerprint", fingerprint), limit: 1 });
    return event && showEvent(store, event["event.id"]);
  }
  counts.sort((a, b) => (a.last < b.last ? -1 : 1));
  const [row] = await stackRows(store, counts, await findAll(store, "runs", { sort: ["@timestamp"] }), 1);
  const example = await exampleOf(store, counts.at(-1)!);
  const byRun = table(counts, [
    { title: "RUN", value: ({ run }) => run },
    { title: "COUNT", value: ({ count }) => count, right: true },
    { title: "FIRST (UTC)", value: ({ first }) => formatTime(first) },
    { title: "LAST (UTC)", value: ({ last }) => formatTime(last) },
  ]);
  return {
    json: { ...row, by_run: counts.map(({ run, count, first, last }) => ({ run, count, first, last })), example },
    lines: [
      colors.bold(oneLine(faultName(example))),
      "",
      ...fieldLines(row!),
      "",
      ...byRun,
      "",
      colors.dim("The latest:"),
      ...eventLines(example, true),
    ],
  };
}

async function showTask(store: Store, id: string, options: ShowOptions): Promise<Shown> {
  const where = /^\d+$/.test(id)
    ? all<"tasks">(is("spark.task.id", Number(id)), await appFilter<"tasks">(store, options))
    : is<"tasks">("event.id", id);
  const [task, another] = await findAll(store, "tasks", { where, limit: 2 });
  if (another) throw new UserError(`several runs have a task ${id}; name one, as in ${task!["event.id"]}`);
  if (!task) return undefined;

  const run = task["spark.run.id"]!;
  const verdicts = await new Verdicts(store, options.stuckAfter).read(ofApp(run));
  const incident = verdicts.flatMap(({ incidents }) => incidents).find((each) => each["event.id"] === task["event.id"]);
  const its = all<"events">(is("spark.run.id", run), ofTask(task["spark.task.id"]!));
  const events = (
    await findAll(store, "events", {
      where: its,
      sort: ["@timestamp", "event.sequence"],
      descending: true,
      limit: TASK_EVENTS,
    })
  ).reverse();
  const stack = events.findLast((event) =>
    incident?.["evidence.event"]
      ? event["event.id"] === incident["evidence.event"]
      : event["stack.fingerprint"] && event["spark.task.id"] !== undefined,
  );
  const title =
    events.length === TASK_EVENTS
      ? `Its latest ${TASK_EVENTS} events (\`sparktail search --task\` has all):`
      : `Its ${plural(events.length, "event")}:`;
  return {
    json: { ...task, incident, events },
    lines: [
      ...fieldLines(task),
      ...(incident ? ["", ...incidentLines(incident)] : []),
      "",
      colors.dim(title),
      ...events.flatMap((event) => eventLines(event, event === stack)),
    ],
  };
}

export function define(command: Command): void {
  addQueryOptions(command, [stuckAfterOption()])
    .description("an event, a fingerprint or a task in full")
    .argument("<id>", "an event's ID, a fingerprint, a TID, or RUN/TID")
    .action((id: string, options: ShowOptions) =>
      withStore(options, async (store) => {
        const show = /^f\d+-/.test(id) ? showFingerprint : /^(?:.+\/)?\d{1,12}$/.test(id) ? showTask : showEvent;
        const shown = await show(store, id, options);
        if (!shown) throw new UserError(`${id}: the store has no event, fingerprint or task with this ID`);
        await (options.json ? printJson([shown.json]) : print(shown.lines));
      }),
    );
}
