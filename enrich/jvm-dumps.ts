import type { LogRecord } from "../ingest/record.ts";
import { detached } from "../ingest/strings.ts";
import { idOf, type LogEvent } from "./event.ts";
import type { DumpContext } from "./python-dumps.ts";
import { closeWhere, sight } from "./series.ts";
import { taskNamed } from "./tasks.ts";
import { readJvmThread, showThread } from "./threads.ts";
import { isWaiting } from "./waits.ts";

export interface JvmDumpsState {
  /** The dump whose threads are arriving. */
  id?: string;
}

/** Fills in one JVM thread's event, and counts its stack. */
export function describeJvmThread(
  state: JvmDumpsState,
  record: LogRecord,
  event: LogEvent,
  { traces, series }: DumpContext,
): void {
  const thread = readJvmThread(record, traces);
  const { name, wait, trace } = thread;
  showThread(event, thread);
  event.dumpId = state.id ??= idOf(event);

  // An idle thread keeps the name of its last task.
  const task =
    wait === "idle" ? undefined : (event.task ?? (name?.startsWith("Executor task") ? taskNamed(name) : undefined));
  event.task = task;
  if (task) (event.details ??= {})["spark.task.candidates"] = [task.id];
  if (thread.torn || (!task && !name)) return;

  const holder = task ? `task ${task.id}` : detached(`thread ${name}`);
  if (task || isWaiting(wait)) {
    const fingerprint = event.stack!["stack.fingerprint"]!;
    sight(
      series,
      {
        key: trace.exact,
        runtime: "jvm",
        site: trace.site,
        wait,
        fingerprint,
        eventId: idOf(event),
        holder,
        tid: task?.id,
      },
      event.time,
    );
  } else if (series.length > 0) {
    closeWhere(series, event.time, (each) => each.holder === holder);
  }
}
