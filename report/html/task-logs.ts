/** The events behind each task of the timeline. */
import { formatCount } from "../../enrich/wording.ts";
import type { Doc } from "../../index-templates/fields.ts";
import { all, type Filter, is } from "../../index-templates/filter.ts";
import type { Store } from "../../store/store.ts";
import type { Excerpts } from "./excerpts.ts";
import { EVENTS_AT_EACH_END, type RunLimits } from "./limits.ts";
import type { LogEntry, Task, TaskLog } from "./model.ts";

type Held = Omit<LogEntry, "excerpt"> & { event: Doc<"events">; exact: string | undefined };

/** Headers and torn threads would bury the whole ones. */
const DUMP_DEBRIS: Filter<"events"> = {
  any: [is("stack.kind", "dump-header"), all(is("stack.kind", "dump"), is("stack.torn", true))],
};

class LogEnds {
  readonly held: Held[] = [];
  skipped = 0;

  /** `exact` is equal for dumps of the very same stack. */
  add(event: Doc<"events">, exact: string | undefined, sure: boolean): void {
    const last = Date.parse(event["@timestamp"]);
    const unsure = sure ? undefined : true;
    const same = exact && this.held.find((each) => each.exact === exact && each.unsure === unsure);
    if (same) return void Object.assign(same, { repeats: same.repeats + 1, last });
    if (this.held.push({ event, exact, repeats: 1, last, unsure }) > 2 * EVENTS_AT_EACH_END)
      this.skipped += this.held.splice(EVENTS_AT_EACH_END, 1)[0]!.repeats;
  }
}

/** `tasks` are most notable first, and get their events in that order while there is room. */
export async function gatherTaskLogs(
  store: Store,
  ofRun: Filter<"events">,
  tasks: readonly Task[],
  excerpts: Excerpts,
  limits: RunLimits,
): Promise<{ logs: Record<number, TaskLog>; notes: string[] }> {
  const wanted = new Map(tasks.slice(0, limits.taskLogs).map(({ tid }) => [tid, new LogEnds()]));
  const tids = [...wanted.keys()];
  const where = all<"events">(
    ofRun,
    { any: [is("spark.task.id", ...tids), is("spark.task.candidates", ...tids)] },
    { not: DUMP_DEBRIS },
  );
  for await (const page of store.find("events", { where, sort: ["@timestamp", "event.sequence"] })) {
    for (const { doc } of page) {
      const known = doc["spark.task.id"];
      const exact = doc["stack.kind"] === "dump" ? excerpts.traces.ofEvent(doc)?.exact : undefined;
      for (const tid of known === undefined ? doc["spark.task.candidates"]! : [known])
        wanted.get(tid)?.add(doc, exact, known !== undefined);
    }
  }

  const logs: Record<number, TaskLog> = {};
  let included = 0;
  for (const [tid, { held, skipped }] of wanted) {
    if (included > 0 && excerpts.bytes >= limits.eventBytes) break;
    const entries = held.map(({ event, exact, ...entry }) => ({ ...entry, excerpt: excerpts.add(event) }));
    logs[tid] = { entries, skipped };
    included++;
  }
  const notes =
    included < tasks.length
      ? [`Events are included for ${formatCount(included)} tasks: those that did not end well, then the longest.`]
      : [];
  return { logs, notes };
}
