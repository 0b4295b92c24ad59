import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { formatCount, formatDuration, plural, siteName } from "../../../enrich/wording.ts";
import type { Failure, Finding, Health, RunSummary } from "../../html/model.ts";
import type { Run } from "../data.ts";
import { capitalised, clock } from "../format.ts";
import { Badge, Notes, Prose, TaskLinks } from "../parts.tsx";
import { ErrorText } from "./failures.tsx";

const FINDINGS_AT_FIRST = 3;

function FindingRow({ finding, labelled }: { finding: Finding; labelled: boolean }): VNode {
  const { incident, alike, alikeTids } = finding;
  const { "spark.task.id": tid, advice: [fix, ...more] = [] } = incident;
  const [who = "", where = ""] = incident.summary!.split("\n");
  const site = siteName(incident);
  const [before = "", after] = site ? where.split(site) : [where];
  return (
    <div class="finding">
      <div>
        <p class={`where tone-${incident.verdict}`}>
          {labelled && <Badge health={incident.verdict === "stuck" ? "stuck" : "suspect"} />}
          {capitalised(before)}
          {after !== undefined && <code title={incident["stack.site.file"]}>{site}</code>}
          {after}
        </p>
        <p class="muted">
          {capitalised(who)}.{alike > 0 && ` ${formatCount(alike)} more like it.`}
        </p>
        {tid !== undefined && <TaskLinks tids={[tid, ...alikeTids]} of={alike + 1} />}
      </div>
      {fix && (
        <div class="aside">
          <h3>What to do</h3>
          <p>
            <Prose text={fix} />
          </p>
          {more.map((line) => (
            <p class="muted">
              <Prose text={line} />
            </p>
          ))}
        </div>
      )}
    </div>
  );
}

function Findings({ findings, health }: { findings: readonly Finding[]; health: Health }): VNode {
  const [count, setCount] = useState(FINDINGS_AT_FIRST);
  return (
    <>
      {findings.slice(0, count).map((finding) => (
        <FindingRow finding={finding} labelled={finding.incident.verdict !== health} />
      ))}
      {findings.length > count && (
        <button onClick={() => setCount(Infinity)}>Show {plural(findings.length - count, "more finding")}</button>
      )}
    </>
  );
}

/** The logs don't say which error ended a run, so this claims only that it was the last. */
function LastFailure({ failures }: { failures: readonly Failure[] }): VNode {
  const own = failures.filter(({ inUserCode }) => inUserCode);
  const last = (own.length > 0 ? own : failures).reduce((a, b) => (b.last > a.last ? b : a));
  return (
    <div class="finding">
      <div>
        <p class="where">
          <code>{last.title}</code>
        </p>
        <p class="muted">
          The last failure{own.length > 0 && " in your code"}
          {last.last > 0 && `, at ${clock(last.last)}`}; seen {plural(last.count, "time")}.
          {failures.length > 1 && ` See below for ${plural(failures.length - 1, "other kind")}.`}
        </p>
        <TaskLinks tids={last.tids} />
      </div>
      {(last.message ?? last.rootCause) && (
        <div class="aside">
          <h3>The error</h3>
          <ErrorText failure={last} />
        </div>
      )}
    </div>
  );
}

export function Verdict({ summary, run }: { summary: RunSummary; run: Run | undefined }): VNode {
  const { health, headline, where, doubts, detail } = summary;
  const { findings = [], failures = [], conditions = {} } = run ?? {};
  const alsoSeen = Object.entries(conditions).map(([name, count]) => `${name} (${plural(count, "event")})`);
  return (
    <section class={`card verdict tone-${health}`} aria-label="Verdict">
      <header>
        <Badge health={health} />
        <h2>{headline}</h2>
      </header>
      {health === "healthy" && (
        <p>
          It ran {plural(summary.run["tasks.started"]!, "task")} and ended normally. None failed, and none hung for{" "}
          {formatDuration(summary.run.stuck_after_ms!)} or more.
        </p>
      )}
      {health !== "stuck" && health !== "suspect" && failures.length > 0 && <LastFailure failures={failures} />}
      <Findings findings={findings} health={health} />
      {!detail && where && <p class="where">{capitalised(where)}</p>}
      {doubts.length > 0 && (
        <div class="aside">
          <h3>What is missing</h3>
          {doubts.map((doubt) => (
            <p>
              <Prose text={doubt} />
            </p>
          ))}
        </div>
      )}
      {alsoSeen.length > 0 && <p class="muted">Also in the logs: {alsoSeen.join(", ")}.</p>}
      <Notes notes={run?.notes.findings ?? []} />
    </section>
  );
}
