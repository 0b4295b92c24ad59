import { groupBy } from "../enrich/group-by.ts";
import { findingOf } from "../enrich/incidents.ts";
import { formatDuration, plural } from "../enrich/wording.ts";
import type { Doc } from "../index-templates/fields.ts";
import { LOGS_STOPPED_MS, silenceOf, type Verdict } from "../store/verdicts.ts";
import { colors, formatTime, oneLine, safe } from "./terminal.ts";

const INDENT = " ".repeat(11);
/** Of the tasks that show one finding, how many get a paragraph each. */
const IN_FULL = 3;

export function incidentLines(incident: Doc<"incidents">, withAdvice = true): string[] {
  const label = incident.verdict === "stuck" ? colors.bold(colors.red("STUCK  ")) : colors.yellow("SUSPECT");
  const [who, where] = incident.summary!.split("\n");
  const advice = withAdvice ? (incident.advice ?? []) : [];
  return [
    `  ${label}  ${safe(who)}`,
    INDENT + colors.bold(safe(where)),
    ...advice.map((line) => INDENT + colors.cyan(safe(line))),
  ];
}

/** Why the absence of incidents in this run proves little. Empty if the logs are enough to judge by. */
export function doubtsOf({ run, incidents }: Verdict, now: number): string[] {
  const doubts = [...(run.gaps ?? [])];
  const silence = silenceOf(run, now) ?? 0;
  if (silence > LOGS_STOPPED_MS) {
    doubts.unshift(
      `The logs stopped in mid-run at ${formatTime(run.followed_at)} UTC, ${formatDuration(silence)} ago. Check the follower, the shipper and the consumers' lag.`,
    );
  } else if (run.outcome === "unknown" && run["tasks.running"] && incidents.length === 0 && doubts.length === 0) {
    doubts.push(
      `The logs end with ${plural(run["tasks.running"], "task")} still running, too soon to judge. Ingest them again when they have grown.`,
    );
  }
  return doubts;
}

/** Nothing for a run with nothing to report. */
export function verdictLines(verdict: Verdict, now: number): string[] {
  const { run, incidents } = verdict;
  const lines: string[] = [];
  const stuckFirst = incidents.toSorted((a, b) => Number(b.verdict === "stuck") - Number(a.verdict === "stuck"));
  const alike = groupBy(stuckFirst, findingOf);
  for (const group of alike.values()) {
    const shown = group.slice(0, IN_FULL);
    lines.push(...shown.flatMap((incident) => incidentLines(incident, incident === shown.at(-1))));
    const rest = group.slice(IN_FULL).map((incident) => incident["spark.task.id"] ?? "?");
    if (rest.length > 0)
      lines.push(
        `${INDENT}and ${rest.length} more like it: TID ${rest.slice(0, 20).join(", ")}${rest.length > 20 ? ", …" : ""}`,
      );
  }
  lines.push(...doubtsOf(verdict, now).map((doubt) => `  ${colors.yellow("UNKNOWN")}  Cannot tell. ${safe(doubt)}`));
  return lines.length === 0
    ? []
    : [`${colors.bold(oneLine(run["event.id"]))}  ${oneLine(run["spark.app.name"])}`.trimEnd(), ...lines, ""];
}
