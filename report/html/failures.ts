/** A run's failures, by fingerprint. */
import { groupBy } from "../../enrich/group-by.ts";
import { faultName, formatCount } from "../../enrich/wording.ts";
import { all, type Filter } from "../../index-templates/filter.ts";
import { FAILURES } from "../../index-templates/queries.ts";
import { exampleOf, type StackCount } from "../../store/stack-counts.ts";
import type { Store } from "../../store/store.ts";
import type { Excerpts } from "./excerpts.ts";
import { MAX_LINKED_TASKS } from "./limits.ts";
import type { Failure, Task } from "./model.ts";

const firstFew = (tids: number[]): number[] => tids.sort((a, b) => a - b).slice(0, MAX_LINKED_TASKS);

/** A lost executor fails its tasks without any stack. */
function byReason(tasks: readonly Task[]): Failure[] {
  return [...groupBy(tasks, ({ reason }) => reason ?? "Unknown reason")].map(([title, group]) => {
    const ends = group.flatMap(({ start, duration = 0 }) => (start === undefined ? [] : start + duration));
    ends.sort((a, b) => a - b);
    return {
      title,
      inUserCode: false,
      count: group.length,
      first: ends[0] ?? 0,
      last: ends.at(-1) ?? 0,
      tids: firstFew(group.map(({ tid }) => tid)),
    };
  });
}

/** `counts` are the run's exceptions. */
export async function gatherFailures(
  store: Store,
  ofRun: Filter<"events">,
  { counts, tasks }: { counts: readonly StackCount[]; tasks: readonly Task[] },
  excerpts: Excerpts,
  limit: number,
): Promise<{ failures: Failure[]; notes: string[] }> {
  const groups = await store.group("events", ["stack.fingerprint", "spark.task.id"], all(FAILURES, ofRun));
  const inTasks = groups.filter(({ key }) => key[1] !== null);
  const byFingerprint = groupBy(inTasks, ({ key }) => String(key[0]));
  const explained = new Set(inTasks.map(({ key }) => key[1]));
  const failures = byReason(tasks.filter(({ state, tid }) => state === "failed" && !explained.has(tid)));
  const total = failures.length + counts.length;

  const frequentFirst = counts.toSorted((a, b) => b.count - a.count || (a.fingerprint < b.fingerprint ? -1 : 1));
  for (const counted of frequentFirst.slice(0, limit)) {
    const { fingerprint, count, first, last } = counted;
    const example = await exampleOf(store, counted);
    const { "error.root.type": rootType, "error.root.message": rootMessage } = example;
    const hasCause = rootType !== undefined && (rootType !== example["error.type"] || rootMessage !== undefined);
    failures.push({
      fingerprint,
      title: faultName(example),
      message: example["error.message"],
      rootCause: hasCause ? [rootType, rootMessage].filter(Boolean).join(": ") : undefined,
      inUserCode: example["stack.site.function"] !== undefined,
      count,
      first: Date.parse(first),
      last: Date.parse(last),
      tids: firstFew((byFingerprint.get(fingerprint) ?? []).map(({ key }) => Number(key[1]))),
      example: excerpts.add(example),
    });
  }
  return {
    failures: failures.sort((a, b) => b.count - a.count || a.first - b.first).slice(0, limit),
    notes: total > limit ? [`Shows the ${limit} most frequent of ${formatCount(total)} kinds of failure.`] : [],
  };
}
