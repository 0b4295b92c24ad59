import type { Fields } from "../index-templates/fields.ts";
import { taskFields } from "./event.ts";
import type { Task } from "./tasks.ts";

/** For output that names no task: the candidates, and the task itself if there is only one and `sure` is set. */
export function candidateFields(candidates: readonly Task[], sure: boolean): Fields<"events"> | undefined {
  if (candidates.length === 0) return undefined;
  const ids = candidates.map(({ id }) => id);
  if (!sure || ids.length > 1) return { "spark.task.candidates": ids };
  return { ...taskFields(candidates[0]!), "spark.task.basis": "inferred", "spark.task.candidates": ids };
}
