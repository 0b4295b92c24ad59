import type { VNode } from "preact";
import { useState } from "preact/hooks";
import type { Finding } from "../../html/model.ts";
import type { Run } from "../data.ts";
import { capitalised, clock } from "../format.ts";
import { Choice, Prose, Section } from "../parts.tsx";
import { Stack } from "./stack.tsx";

const NO_JVM = "No JVM dump is known to show this. Running `kill -QUIT` on the JVM's PID prints one to its stdout.";
const NO_PYTHON = "No Python dump is known to show this. `sparktail probe` sets up dumps that name their task.";

const Side = ({ run, title, threads, none }: { run: Run; title: string; threads: number[]; none: string }): VNode => (
  <div role="group" aria-label={title}>
    <h3>{title}</h3>
    {threads.length === 0 && (
      <p class="empty">
        <Prose text={none} />
      </p>
    )}
    {threads
      .map((at) => run.excerpts[at]!)
      .map((excerpt) => (
        <div class="thread" key={excerpt.id}>
          <p>{capitalised(excerpt.fault!.replace(/^a \w+ thread /, ""))}</p>
          <p class="muted">{[clock(excerpt.time), excerpt.process, excerpt.thread].filter(Boolean).join(" · ")}</p>
          <Stack run={run} excerpt={excerpt} />
        </div>
      ))}
  </div>
);

const nameOf = ({ incident }: Finding, at: number): string =>
  incident["spark.task.id"] === undefined
    ? (incident["stack.site.function"] ?? `Finding ${at + 1}`)
    : `TID ${incident["spark.task.id"]}`;

export function Threads({ run }: { run: Run }): VNode {
  const [chosen, choose] = useState(0);
  const { findings } = run;
  const { incident, jvm, python } = findings[chosen]!;
  const options = findings.map((finding, at) => [at, nameOf(finding, at)] as const);
  return (
    <Section
      title="Threads"
      about={
        incident["evidence.sites"]
          ? "The dumps can't be told apart, so any of these may be this task's."
          : "From the latest dumps, innermost call first. Your code is in front."
      }
      controls={findings.length > 1 && <Choice label="Finding" options={options} value={chosen} onChange={choose} />}
    >
      <div class="sides">
        <Side run={run} title="JVM" threads={jvm} none={NO_JVM} />
        <Side run={run} title="Python" threads={python} none={NO_PYTHON} />
      </div>
    </Section>
  );
}
