/** The rules that follow from a run's verdict. */
import { iso } from "../enrich/event.ts";
import { groupBy } from "../enrich/group-by.ts";
import { findingOf } from "../enrich/incidents.ts";
import { formatDuration, plural, siteName, taskName } from "../enrich/wording.ts";
import type { Doc } from "../index-templates/fields.ts";
import { hexHash } from "../ingest/hash.ts";
import { silenceOf, type Verdict } from "../store/verdicts.ts";
import type { Alert, Severity } from "./alert.ts";
import type { Rules } from "./config.ts";

export const alertKey = (...parts: unknown[]): string => hexHash(parts.join("\n"), 20);

export const runName = (run: Pick<Doc<"runs">, "spark.app.name" | "spark.run.id">): string =>
  run["spark.app.name"] ? `${run["spark.app.name"]} (${run["spark.run.id"]})` : run["spark.run.id"]!;

const endOf = (incident: Doc<"incidents">): number => Date.parse(incident["@timestamp"]) + incident.duration_ms!;

/** All the tasks that are stuck on one line make one alert. */
function incidentAlerts(rule: string, severity: Severity, incidents: readonly Doc<"incidents">[]): Alert[] {
  return [...groupBy(incidents, findingOf)].map(([finding, group]) => {
    const running = group.filter(({ state }) => state === "running");
    const current = running.length > 0 ? running : group;
    const lead = current.reduce((a, b) => (b.duration_ms! > a.duration_ms! ? b : a));
    const { summary, advice = [], ...fields } = lead;
    const site = siteName(lead);
    const who = current.length > 1 ? plural(current.length, "task") : taskName(lead);
    return {
      key: alertKey(rule, lead["spark.run.id"], finding),
      rule,
      severity,
      title: `${rule === "stuck" ? "Stuck" : "Suspect"}: ${who}${site ? ` in ${site}` : ""}, ${runName(lead)}`,
      summary: summary!,
      advice,
      count: current.length,
      tasks: current.flatMap((incident) => incident["spark.task.id"] ?? []).slice(0, 100),
      since: current.map((incident) => incident["@timestamp"]).sort()[0]!,
      until: iso(Math.max(...current.map(endOf))),
      ended: running.length === 0,
      fields,
    };
  });
}

function logsStopped(run: Doc<"runs">, silence: number, severity: Severity): Alert {
  return {
    key: alertKey("logs-stopped", run["event.id"]),
    rule: "logs-stopped",
    severity,
    title: `Logs stopped in mid-run: ${runName(run)}`,
    summary: `Its logs were last read to their ends ${formatDuration(silence)} ago, with ${plural(run["tasks.running"]!, "task")} running. A hang since then would not be seen.`,
    advice: [
      "Check that the follower or shipper is alive, that the consumers are not lagging, and that the driver was not killed.",
    ],
    count: 1,
    tasks: [],
    since: run.followed_at!,
    until: run.followed_at!,
    ended: false,
    fields: {
      "spark.run.id": run["spark.run.id"],
      "spark.app.id": run["spark.app.id"],
      "spark.app.name": run["spark.app.name"],
    },
  };
}

export function runAlerts({ run, incidents }: Verdict, rules: Rules, now: number): Alert[] {
  const { stuck, suspect, "logs-stopped": stopped } = rules;
  const isLasting = ({ verdict, state, duration_ms }: Doc<"incidents">): boolean =>
    verdict === "suspect" && state !== "finished" && duration_ms! >= suspect!.times * run.stuck_after_ms!;
  const silence = silenceOf(run, now) ?? 0;
  return [
    ...(stuck
      ? incidentAlerts(
          "stuck",
          stuck.severity,
          incidents.filter(({ verdict }) => verdict === "stuck"),
        )
      : []),
    ...(suspect ? incidentAlerts("suspect", suspect.severity, incidents.filter(isLasting)) : []),
    ...(stopped && silence > stopped.after ? [logsStopped(run, silence, stopped.severity)] : []),
  ];
}
