import type { VNode } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import { formatDuration, plural } from "../../../enrich/wording.ts";
import { EVENTS_AT_EACH_END } from "../../html/limits.ts";
import type { LogEntry, Task } from "../../html/model.ts";
import type { Run } from "../data.ts";
import { capitalised, clock, dateTime, describeTask, quoted, UNKNOWN } from "../format.ts";
import { Badge, Facts, Notes } from "../parts.tsx";
import { closeTask } from "../route.ts";
import { LogText, Stack } from "./stack.tsx";

function Entry({ run, entry: { excerpt: at, repeats, last, unsure } }: { run: Run; entry: LogEntry }): VNode {
  const excerpt = run.excerpts[at]!;
  const { time, level, process, fault, error } = excerpt;
  return (
    <li>
      <p class="muted">
        <time>{clock(time)}</time>
        {level && <span class={level === "ERROR" || level === "FATAL" ? "severe" : ""}>{level}</span>}
        <span>{process}</span>
        {repeats > 1 && <strong>{`in ${plural(repeats, "dump")}, until ${clock(last)}`}</strong>}
        {unsure && <em>may be another task's</em>}
      </p>
      {fault ? (
        <>
          <p class="fault">{fault.replace(/^a /, "A ")}</p>
          {error && <p class="error-text">{error}</p>}
          <Stack run={run} excerpt={excerpt} />
        </>
      ) : (
        <LogText excerpt={excerpt} />
      )}
    </li>
  );
}

function TaskDetail({ run, task }: { run: Run; task: Task }): VNode {
  const { tid, state, start, duration, reason, stage } = task;
  const log = run.logs[tid];
  const command = `\`sparktail search --app ${quoted(run.run["event.id"])} --task ${tid} --limit 0\``;
  const notes = !log
    ? [`The file has no room for this task's events. ${command} lists them.`]
    : log.skipped > 0
      ? [`Leaves out ${plural(log.skipped, "event")} after the first ${EVENTS_AT_EACH_END}. ${command} lists all.`]
      : [];
  return (
    <>
      <p class="muted">{capitalised(describeTask(task, run.stages))}</p>
      <Facts
        facts={{
          State: state,
          Started: dateTime(start),
          [state === "running" ? "So far" : "Took"]: duration === undefined ? UNKNOWN : formatDuration(duration),
          Job: stage === undefined ? undefined : run.stages[stage]!.job,
          Reason: reason,
        }}
      />
      <Notes notes={notes} />
      {log?.entries.length === 0 && <p class="empty">The store has no events of this task.</p>}
      <ol class="events" key={tid}>
        {log?.entries.map((entry) => (
          <Entry run={run} entry={entry} />
        ))}
      </ol>
    </>
  );
}

export function TaskPanel({ run, tid }: { run: Run; tid: number }): VNode {
  const panel = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    const opener = document.activeElement as HTMLElement | null;
    const onKey = ({ key }: KeyboardEvent): void => void (key === "Escape" && closeTask());
    addEventListener("keydown", onKey);
    return () => {
      removeEventListener("keydown", onKey);
      opener?.focus({ preventScroll: true });
    };
  }, []);
  useLayoutEffect(() => {
    panel.current!.focus({ preventScroll: true });
    panel.current!.scrollTop = 0;
  }, [tid]);

  const task = run.byTid.get(tid);
  return (
    <aside class="panel" role="dialog" aria-label={`TID ${tid}`} tabIndex={-1} ref={panel}>
      <header>
        <h2>TID {tid}</h2>
        {task?.verdict && <Badge health={task.verdict === "stuck" ? "stuck" : "suspect"} />}
        {task?.state === "failed" && <Badge health="failed" />}
        <button onClick={closeTask}>Close</button>
      </header>
      {task ? <TaskDetail run={run} task={task} /> : <p class="empty">This report has no such task.</p>}
    </aside>
  );
}
