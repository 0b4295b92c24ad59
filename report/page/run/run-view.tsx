import type { VNode } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import { formatCount, formatDuration } from "../../../enrich/wording.ts";
import type { RunSummary } from "../../html/model.ts";
import { loadRun, type Run } from "../data.ts";
import { FlameGraph } from "../flame/flame-graph.tsx";
import { dateTime, quoted, UNKNOWN } from "../format.ts";
import { Facts, Notes } from "../parts.tsx";
import type { Route } from "../route.ts";
import { Timeline } from "../timeline/timeline.tsx";
import { Failures } from "./failures.tsx";
import { TaskPanel } from "./task-panel.tsx";
import { Threads } from "./threads.tsx";
import { Verdict } from "./verdict.tsx";

const Title = ({ summary: { run } }: { summary: RunSummary }): VNode => (
  <div class="title">
    <div>
      <h1>{run["spark.app.name"] ?? "Unnamed run"}</h1>
      <p class="mono muted">{run["event.id"]}</p>
    </div>
    <Facts
      facts={{
        Started: dateTime(run["event.start"]),
        "Logs cover": run.duration_ms === undefined ? UNKNOWN : formatDuration(run.duration_ms),
        Outcome: run.outcome,
        Tasks: formatCount(run["tasks.started"]!),
        Failed: formatCount(run["tasks.failed"]!),
        Spark: run["spark.version"] ?? UNKNOWN,
      }}
    />
  </div>
);

function Detail({ run, route }: { run: Run; route: Route }): VNode {
  const tid = /^\d+$/.test(route.task ?? "") ? Number(route.task) : undefined;
  const failures = run.failures.length > 0 && <Failures run={run} wanted={route.failure} />;
  const hasThreads = run.findings.some(({ jvm, python }) => jvm.length + python.length > 0);
  return (
    <>
      <Timeline run={run} selected={tid} />
      {hasThreads ? <Threads run={run} /> : failures}
      <FlameGraph run={run} />
      {hasThreads && failures}
      {tid !== undefined && <TaskPanel run={run} tid={tid} />}
    </>
  );
}

export function RunView({ summary, route }: { summary: RunSummary; route: Route }): VNode {
  const [run, setRun] = useState<Run>();
  const [problem, setProblem] = useState<string>();
  const { detail } = summary;
  useLayoutEffect(() => {
    if (detail) loadRun(summary, detail).then(setRun, (error: unknown) => setProblem(String(error)));
  }, [summary]);
  const command = `sparktail report --app ${quoted(summary.run["event.id"])}`;
  return (
    <>
      <Title summary={summary} />
      <Verdict summary={summary} run={run} />
      {run && <Detail run={run} route={route} />}
      {problem && <p role="alert">This run's data cannot be read: {problem}</p>}
      {!detail && <Notes notes={[`The file has no room for this run's detail. \`${command}\` writes it.`]} />}
    </>
  );
}
