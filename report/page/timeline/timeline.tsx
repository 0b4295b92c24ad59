import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { plural } from "../../../enrich/wording.ts";
import type { Run } from "../data.ts";
import { Section } from "../parts.tsx";
import { openTask } from "../route.ts";
import { Chart } from "./chart.tsx";
import { layOut } from "./layout.ts";

function onTidKey({ key, currentTarget }: KeyboardEvent & { currentTarget: HTMLInputElement }): void {
  const digits = /\d+/.exec(currentTarget.value)?.[0];
  if (key === "Enter" && digits) openTask(Number(digits));
}

export function Timeline({ run, selected }: { run: Run; selected: number | undefined }): VNode {
  const layout = useMemo(() => layOut(run), [run]);
  const untimed = run.tasks.length - layout.bars.size;
  const executors = new Set(run.tasks.map(({ executor }) => executor));
  executors.delete(undefined);
  const counts = [
    plural(run.tasks.length, "task"),
    plural(run.stages.length, "stage"),
    plural(executors.size, "executor"),
  ];
  // Short tasks then pile up at each second, and look as if they ran at once.
  if (layout.bars.size > 1 && run.tasks.every(({ start = 0 }) => start % 1000 === 0))
    counts.push("starts are logged to the second");
  return (
    <Section
      title="Timeline"
      about={run.tasks.length > 0 ? counts.join(" · ") : undefined}
      controls={
        run.tasks.length > 0 && (
          <input
            class="tid"
            inputMode="numeric"
            aria-label="Open a TID"
            placeholder="Open a TID"
            onKeyDown={onTidKey}
          />
        )
      }
      notes={[
        ...run.notes.timeline,
        ...(untimed > 0 ? [`Leaves out ${plural(untimed, "task")} whose start time is unknown.`] : []),
      ]}
    >
      {layout.lanes.length === 0 ? (
        <p class="empty">The logs show no task's start time.</p>
      ) : (
        <Chart run={run} layout={layout} selected={selected === undefined ? undefined : layout.bars.get(selected)} />
      )}
    </Section>
  );
}
