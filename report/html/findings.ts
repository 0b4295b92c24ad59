/** A run's incidents, each with the threads that show it. */
import { iso } from "../../enrich/event.ts";
import type { Runtime } from "../../enrich/frames.ts";
import { groupBy } from "../../enrich/group-by.ts";
import { findingOf } from "../../enrich/incidents.ts";
import { formatCount } from "../../enrich/wording.ts";
import type { Doc } from "../../index-templates/fields.ts";
import { all, type Filter, is } from "../../index-templates/filter.ts";
import { BUSY_THREADS, dumpsOf } from "../../index-templates/queries.ts";
import { findAll, type Store } from "../../store/store.ts";
import type { Excerpts } from "./excerpts.ts";
import { MAX_LINKED_TASKS, MAX_THREADS } from "./limits.ts";
import type { Finding } from "./model.ts";

type Incident = Doc<"incidents">;

/** The threads of one dump are never further apart than this. */
const DUMP_SPREAD_MS = 60_000;
/** Enough dumps to have seen each of the stacks that a task may have. */
const RECENT_THREADS = 200;

/** Stuck before suspect, then the longest. */
export const worstFirst = (incidents: readonly Incident[]): Incident[] =>
  incidents.toSorted(
    (a, b) => Number(b.verdict === "stuck") - Number(a.verdict === "stuck") || b.duration_ms! - a.duration_ms!,
  );

const latestThreads = (store: Store, where: Filter<"events">, limit: number): Promise<Doc<"events">[]> =>
  findAll(store, "events", {
    where: all(BUSY_THREADS, where),
    sort: ["@timestamp", "event.sequence"],
    descending: true,
    limit,
  });

/** The thread, then the other busy threads of its Python process. */
async function withItsDump(store: Store, thread: Doc<"events">): Promise<Doc<"events">[]> {
  const dump = thread["stack.dump.id"];
  if (dump === undefined || thread["stack.runtime"] === "jvm") return [thread];
  const time = Date.parse(thread["@timestamp"]);
  const where = all<"events">(is("spark.run.id", thread["spark.run.id"]!), is("stack.dump.id", dump), {
    field: "@timestamp",
    from: iso(time - DUMP_SPREAD_MS),
    before: iso(time + DUMP_SPREAD_MS),
  });
  return [thread, ...(await latestThreads(store, where, RECENT_THREADS))];
}

async function threadsOf(store: Store, incident: Incident, runtime: Runtime): Promise<Doc<"events">[]> {
  const { "evidence.event": evidence, "evidence.sites": sites, "spark.task.id": tid } = incident;
  const its = all<"events">(dumpsOf(incident), is("stack.runtime", runtime));
  const isJudged = incident["stack.runtime"] === runtime;
  if (isJudged && sites) return latestThreads(store, its, RECENT_THREADS);
  const where =
    isJudged && evidence !== undefined
      ? is<"events">("event.id", evidence)
      : tid !== undefined && all(its, is("spark.task.id", tid));
  const [thread] = where ? await latestThreads(store, where, 1) : [];
  return thread ? withItsDump(store, thread) : [];
}

export async function gatherFindings(
  store: Store,
  incidents: readonly Incident[],
  excerpts: Excerpts,
  limit: number,
): Promise<{ findings: Finding[]; notes: string[] }> {
  const groups = [...groupBy(worstFirst(incidents), findingOf).values()];
  const findings: Finding[] = [];
  const notes = new Set<string>();
  for (const [incident, ...alike] of groups.slice(0, limit) as [Incident, ...Incident[]][]) {
    const distinct = async (runtime: Runtime): Promise<number[]> => {
      const threads = await threadsOf(store, incident, runtime);
      const byStack = [...groupBy(threads, (thread) => thread["stack.fingerprint"]!).values()];
      if (byStack.length > MAX_THREADS) notes.add(`A finding shows at most ${MAX_THREADS} different stacks.`);
      return byStack.slice(0, MAX_THREADS).map(([thread]) => excerpts.add(thread!));
    };
    findings.push({
      incident,
      alike: alike.length,
      alikeTids: alike.flatMap((each) => each["spark.task.id"] ?? []).slice(0, MAX_LINKED_TASKS),
      jvm: await distinct("jvm"),
      python: await distinct("python"),
    });
  }
  if (groups.length > limit)
    notes.add(`Shows the worst ${limit} of ${formatCount(groups.length)} findings; \`sparktail stuck\` lists all.`);
  return { findings, notes: [...notes] };
}
