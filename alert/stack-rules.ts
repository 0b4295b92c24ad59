/** The rules about stacks that repeat, or that are new to a job. */
import { iso } from "../enrich/event.ts";
import { groupBy } from "../enrich/group-by.ts";
import { faultName, formatDuration, plural } from "../enrich/wording.ts";
import type { Doc } from "../index-templates/fields.ts";
import { all, type Filter, is } from "../index-templates/filter.ts";
import { BUSY_THREADS, FAILURES } from "../index-templates/queries.ts";
import { toKql } from "../index-templates/kql.ts";
import { distinctFailures, exampleOf } from "../store/stack-counts.ts";
import { findAll, type Store } from "../store/store.ts";
import type { Alert } from "./alert.ts";
import type { RepeatRule, Rules } from "./config.ts";
import { alertKey, runName } from "./run-rules.ts";

type Events = Filter<"events">;
type Sighting = { run: string; tid: unknown; time: number };

async function describe(
  store: Store,
  fingerprint: string,
  run: string,
): Promise<Pick<Alert, "summary" | "advice" | "fields"> & { fault: string }> {
  const example = await exampleOf(store, { fingerprint, run });
  const summary = (await store.get("runs", [run])).get(run)?.doc;
  const kept = Object.entries(example).filter(([name]) =>
    /^(?:spark\.(?:run|app|executor|stage)\.|spark\.task\.(?:id|index|attempt)|stack\.(?:site|wait|fingerprint|runtime|through)|error\.type)/.test(
      name,
    ),
  );
  return {
    fault: faultName(example),
    summary: `${faultName(example)}${example["error.message"] ? `: ${example["error.message"]}` : ""}`,
    advice: [`\`sparktail show ${fingerprint}\` prints the stack and the runs that have it.`],
    fields: {
      ...Object.fromEntries(kept),
      "spark.app.name": summary?.["spark.app.name"],
      "evidence.query": toKql(is<"events">("stack.fingerprint", fingerprint)),
    },
  };
}

async function sightingsOf(store: Store, where: Events, areFailures: boolean): Promise<Sighting[]> {
  const events = await store.group("events", ["spark.run.id", "spark.role", "spark.task.id", "event.id"], where);
  const copies = events.map((group) => ({
    ...group,
    run: String(group.key[0]),
    role: group.key[1],
    tid: group.key[2],
  }));
  const distinct = areFailures ? [...groupBy(copies, ({ run }) => run).values()].flatMap(distinctFailures) : copies;
  return distinct.map(({ run, tid, first }) => ({ run, tid, time: Date.parse(first) })).sort((a, b) => a.time - b.time);
}

/** The latest stretch in which `count` sightings keep falling within one window. */
function latestBurst(sightings: readonly Sighting[], { count, window }: RepeatRule): Sighting[] {
  const isDense = (end: number): boolean =>
    end >= count - 1 && sightings[end]!.time - sightings[end - count + 1]!.time <= window;
  const end = sightings.findLastIndex((_, index) => isDense(index));
  if (end < 0) return [];
  let firstEnd = end;
  while (isDense(firstEnd - 1) && sightings[firstEnd]!.time - sightings[firstEnd - 1]!.time <= window) firstEnd--;
  return sightings.slice(firstEnd - count + 1, end + 1);
}

/** `fresh` picks the events that are to be looked at; the windows round them are by the logs' own times. */
export async function repeatAlerts(store: Store, rule: RepeatRule, fresh: Events, now: number): Promise<Alert[]> {
  const counted = rule.wait ? all(BUSY_THREADS, is("stack.wait", rule.wait)) : FAILURES;
  const alerts: Alert[] = [];
  for (const { key, first, last } of await store.group("events", ["stack.fingerprint"], all(counted, fresh))) {
    const fingerprint = String(key[0]);
    const near: Events = {
      field: "@timestamp",
      from: iso(Date.parse(first) - rule.window),
      before: iso(Date.parse(last) + rule.window + 1),
    };
    const burst = latestBurst(
      await sightingsOf(store, all(counted, is("stack.fingerprint", fingerprint), near), !rule.wait),
      rule,
    );
    if (burst.length === 0) continue;
    const [since, latest] = [burst[0]!.time, burst.at(-1)!];
    const { fault, ...described } = await describe(store, fingerprint, latest.run);
    alerts.push({
      ...described,
      key: alertKey(rule.name, rule.wait, fingerprint),
      rule: rule.name,
      severity: rule.severity,
      title: `${plural(burst.length, rule.wait ? "dump" : "failure")} in ${formatDuration(Math.max(1000, latest.time - since))}: ${fault}, ${runName(described.fields)}`,
      count: burst.length,
      tasks: [
        ...new Set(burst.flatMap(({ run, tid }) => (run === latest.run && tid !== null ? Number(tid) : []))),
      ].slice(0, 100),
      since: iso(since),
      until: iso(latest.time),
      ended: now - latest.time > rule.window,
    });
  }
  return alerts;
}

const MAX_EARLIER_RUNS = 5000;

export async function newStackAlerts(
  store: Store,
  rule: NonNullable<Rules["new-stack"]>,
  fresh: Events,
): Promise<Alert[]> {
  // Spark's own noise, at shutdown above all, has neither.
  const ofTheJob: Events = {
    any: [
      { field: "stack.site.function", exists: true },
      { field: "spark.task.id", exists: true },
    ],
  };
  const groups = await store.group("events", ["spark.run.id", "stack.fingerprint"], all(FAILURES, ofTheJob, fresh));
  const byRun = groupBy(groups, ({ key }) => String(key[0]));
  const alerts: Alert[] = [];
  for (const [id, { doc: run }] of await store.get("runs", [...byRun.keys()])) {
    const earlier = await earlierRuns(store, run);
    if (earlier.length < rule["earlier-runs"]) continue;
    const prints = byRun.get(id)!.map(({ key }) => String(key[1]));
    const known = await store.group(
      "events",
      ["stack.fingerprint"],
      all(FAILURES, is("stack.fingerprint", ...prints), is("spark.run.id", ...earlier)),
    );
    for (const { key, first, last } of byRun.get(id)!) {
      if (known.some((group) => group.key[0] === key[1])) continue;
      const { fault, ...described } = await describe(store, String(key[1]), id);
      alerts.push({
        ...described,
        key: alertKey("new-stack", run["spark.app.name"], key[1]),
        rule: "new-stack",
        severity: rule.severity,
        title: `New in ${runName(run)}, after ${plural(earlier.length, "run")} without it: ${fault}`,
        count: 1,
        tasks: described.fields["spark.task.id"] === undefined ? [] : [described.fields["spark.task.id"]],
        since: first,
        until: last,
        ended: true,
      });
    }
  }
  return alerts;
}

async function earlierRuns(store: Store, run: Doc<"runs">): Promise<string[]> {
  const name = run["spark.app.name"];
  if (name === undefined) return [];
  const where = all<"runs">(is("spark.app.name", name), { field: "@timestamp", before: run["@timestamp"] });
  return (await findAll(store, "runs", { where, sort: ["@timestamp"], descending: true, limit: MAX_EARLIER_RUNS })).map(
    (each) => each["event.id"],
  );
}
