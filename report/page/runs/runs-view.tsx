import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { groupBy } from "../../../enrich/group-by.ts";
import { formatCount, formatDuration, plural } from "../../../enrich/wording.ts";
import type { Overview, RunSummary } from "../../html/model.ts";
import { capitalised, dateTime, UNKNOWN } from "../format.ts";
import { Badge, Facts, Notes, Section } from "../parts.tsx";
import { hrefOf } from "../route.ts";
import { Grid } from "./grid.tsx";

const RunRow = ({ summary: { run, health, headline, where } }: { summary: RunSummary }): VNode => (
  <tr>
    <td>
      <Badge health={health} />
    </td>
    <th scope="row">
      <a class="mono" href={hrefOf({ run: run["event.id"] })}>
        {run["event.id"]}
      </a>
    </th>
    <td>{run["spark.app.name"] ?? <span class="muted">{UNKNOWN}</span>}</td>
    <td class="headline">
      {headline}
      {where && <span class="muted"> · {where}</span>}
    </td>
    <td class="number muted">{dateTime(run["event.start"])}</td>
    <td class="number muted">{run.duration_ms === undefined ? UNKNOWN : formatDuration(run.duration_ms)}</td>
    <td class="number muted">{formatCount(run["tasks.started"]!)}</td>
  </tr>
);

export function RunsView({ overview }: { overview: Overview }): VNode {
  const [job, setJob] = useState("");
  const jobs = [...new Set(overview.runs.flatMap(({ run }) => run["spark.app.name"] ?? []))].sort();
  const runs = overview.runs.filter(({ run }) => job === "" || run["spark.app.name"] === job);
  const byHealth = [...groupBy(runs, ({ health }) => capitalised(health))].sort((a, b) => b[1].length - a[1].length);
  return (
    <>
      <div class="title">
        <div>
          <h1>{plural(runs.length, "run")}</h1>
          <p class="muted">
            Started from {dateTime(runs[0]!.run["event.start"])} to {dateTime(runs.at(-1)!.run["event.start"])}
          </p>
        </div>
        <Facts facts={Object.fromEntries(byHealth.map(([health, group]) => [health, group.length]))} />
        {jobs.length > 1 && (
          <select aria-label="Job" onChange={(event) => setJob(event.currentTarget.value)}>
            <option value="">All jobs</option>
            {jobs.map((name) => (
              <option value={name}>{name}</option>
            ))}
          </select>
        )}
      </div>
      <Notes notes={overview.notes} />
      <Grid overview={overview} runs={runs} />
      <Section title="Runs" about="The latest first.">
        <div class="scrolls">
          <table class="runs">
            <thead>
              <tr>
                <th>Verdict</th>
                <th>Run</th>
                <th>Job</th>
                <th>Finding</th>
                <th class="number">Started</th>
                <th class="number">Took</th>
                <th class="number">Tasks</th>
              </tr>
            </thead>
            <tbody>
              {runs.toReversed().map((summary) => (
                <RunRow key={summary.run["event.id"]} summary={summary} />
              ))}
            </tbody>
          </table>
        </div>
      </Section>
    </>
  );
}
