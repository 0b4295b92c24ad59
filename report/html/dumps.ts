/** A run's dumps: how often each stack was seen, and when each process was dumped. */
import type { Trace } from "../../enrich/traces.ts";
import { formatCount, plural } from "../../enrich/wording.ts";
import type { Doc } from "../../index-templates/fields.ts";
import { all, type Filter } from "../../index-templates/filter.ts";
import { BUSY_THREADS } from "../../index-templates/queries.ts";
import { total } from "../../store/stack-counts.ts";
import type { Store } from "../../store/store.ts";
import type { Excerpts } from "./excerpts.ts";
import type { RunLimits } from "./limits.ts";
import type { RunDetail, Sample } from "./model.ts";

type Tally = Omit<Sample, "stack"> & { trace: Trace; event: Doc<"events"> };

const kindOf = (event: Doc<"events">): Sample["threads"] =>
  event["spark.role"] === "driver" ? "Driver" : event["stack.runtime"] === "jvm" ? "Executor JVMs" : "Python workers";

export async function gatherDumps(
  store: Store,
  ofRun: Filter<"events">,
  excerpts: Excerpts,
  limits: RunLimits,
): Promise<Pick<RunDetail, "samples" | "dumpTimes"> & { notes: string[] }> {
  const tallies = new Map<string, Tally>();
  const times = new Map<string, Set<number>>();
  const where = all(BUSY_THREADS, ofRun);
  const pages = store.find("events", { where, sort: ["@timestamp"], descending: true, limit: limits.dumps });
  for await (const page of pages) {
    for (const { doc: event } of page) {
      const trace = excerpts.traces.ofEvent(event)!;
      const [threads, wait] = [kindOf(event), event["stack.wait"]!];
      const key = `${threads} ${wait} ${trace.exact}`;
      if (!tallies.has(key)) tallies.set(key, { threads, wait, count: 0, trace, event });
      tallies.get(key)!.count++;

      const process = event["spark.role"] === "driver" ? "driver" : event["spark.executor.id"];
      const time = Date.parse(event["@timestamp"]);
      if (process !== undefined && time > 0) times.set(process, (times.get(process) ?? new Set()).add(time));
    }
  }

  const frequentFirst = [...tallies.values()].sort((a, b) => b.count - a.count);
  const rare = frequentFirst.slice(limits.stacks);
  const notes: string[] = [];
  if (total(frequentFirst) === limits.dumps) notes.push(`Counts the latest ${formatCount(limits.dumps)} threads only.`);
  if (rare.length > 0)
    notes.push(`Leaves out the ${plural(rare.length, "rarest stack")}, seen in ${plural(total(rare), "thread")}.`);
  return {
    samples: frequentFirst
      .slice(0, limits.stacks)
      .map(({ trace, event, ...sample }) => ({ ...sample, stack: excerpts.addStack(trace, event) })),
    dumpTimes: [...times].map(([process, seen]) => [process, [...seen].reverse()]),
    notes,
  };
}
