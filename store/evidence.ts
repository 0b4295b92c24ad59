/** Loads what diagnosis needs: facts and the few tasks that matter, never events. */
import { type Evidence, isLong, stageKey } from "../enrich/diagnosis.ts";
import { FACT_FORMAT, type SessionFact } from "../enrich/facts.ts";
import type { StageStats } from "../enrich/incidents.ts";
import { type Span, Timeline } from "../enrich/timeline.ts";
import type { Doc } from "../index-templates/fields.ts";
import { all, type Filter, is } from "../index-templates/filter.ts";
import { UserError } from "../ingest/errors.ts";
import { findAll, type Store } from "./store.ts";

const MAX_RUNNING = 10_000;
const MAX_FINISHED = 500;
const MAX_UNFINISHED = 2000;
const MAX_STAGES = 200;
const MEDIAN_SAMPLE = 1000;

export async function loadFacts(store: Store, where: Filter<"facts">): Promise<SessionFact[]> {
  return (await findAll(store, "facts", { where })).map(({ body }) => {
    const fact = JSON.parse(body!) as SessionFact;
    if (fact.format > FACT_FORMAT)
      throw new UserError(`a newer sparktail stored the facts of ${fact.run}; upgrade to read them`);
    return fact;
  });
}

export class EvidenceLoader {
  /** A stage's durations stay the same for as long as its count of finished tasks does. */
  private readonly samples = new Map<string, StageStats>();

  constructor(private readonly store: Store) {}

  async load(sessions: readonly SessionFact[], stuckAfter: number): Promise<Evidence> {
    const { store } = this;
    const timeline = new Timeline(sessions);
    const inRun = is<"tasks">("spark.run.id", sessions[0]!.run);
    const tasks: Doc<"tasks">[] = [];
    if (sessions.some(({ tasks }) => tasks.running > 0)) {
      tasks.push(
        ...(await findAll(store, "tasks", {
          where: all(inRun, is("state", "running")),
          sort: ["@timestamp"],
          limit: MAX_RUNNING,
        })),
      );
    }
    // Stamps in whole seconds can make a task look a little shorter than the driver measured.
    if (sessions.some(({ tasks }) => tasks.longest >= stuckAfter - 2000 || tasks.running > 0)) {
      for (const [states, limit] of [
        [["failed", "killed"], MAX_UNFINISHED],
        [["finished"], MAX_FINISHED],
      ] as const) {
        const where = all(inRun, is("state", ...states), { field: "duration_ms", from: stuckAfter });
        tasks.push(...(await findAll(store, "tasks", { where, sort: ["duration_ms"], descending: true, limit })));
      }
    }
    const spans = tasks.flatMap((task) => timeline.span(task) ?? []);
    return {
      timeline,
      spans,
      stages: await this.stages(
        inRun,
        spans.filter((span) => isLong(span, stuckAfter)),
      ),
    };
  }

  private async stages(inRun: Filter<"tasks">, long: readonly Span[]): Promise<Map<string, StageStats>> {
    const stages = new Map<string, StageStats>();
    const wanted = [...new Map(long.map(({ task }) => [stageKey(task), task]))].slice(0, MAX_STAGES);
    if (wanted.length === 0) return stages;
    const ids = wanted.map(([, task]) => task["spark.stage.id"]!);
    const groups = await this.store.group(
      "tasks",
      ["spark.stage.id", "spark.stage.attempt", "state"],
      all(inRun, is("spark.stage.id", ...ids)),
    );
    if (this.samples.size > 10 * MAX_STAGES) this.samples.clear();

    for (const [key, task] of wanted) {
      const count = (...states: string[]): number =>
        groups
          .filter(
            ({ key: [stage, attempt, state] }) => `${stage}.${attempt}` === key && states.includes(state as string),
          )
          .reduce((sum, group) => sum + group.count, 0);
      const finished = count("finished");
      const cacheKey = `${task["spark.run.id"]} ${key}`;
      const cached = this.samples.get(cacheKey);
      const durations =
        cached?.finished === finished && finished > MEDIAN_SAMPLE / 10
          ? cached.durations
          : await this.durations(inRun, task, finished);
      // Without the driver's count, attempts that ended badly are taken to have been retried.
      stages.set(key, {
        tasks: count("finished", "running") + Number(task.state === "failed" || task.state === "killed"),
        finished,
        durations,
      });
      this.samples.set(cacheKey, stages.get(key)!);
    }
    return stages;
  }

  private async durations(inRun: Filter<"tasks">, task: Doc<"tasks">, finished: number): Promise<number[]> {
    if (finished === 0) return [];
    const where = all(
      inRun,
      is("spark.stage.id", task["spark.stage.id"]!),
      is("spark.stage.attempt", task["spark.stage.attempt"]!),
      is("state", "finished"),
    );
    const sample = await findAll(this.store, "tasks", {
      where,
      sort: ["spark.task.id"],
      descending: true,
      limit: MEDIAN_SAMPLE,
    });
    return sample.flatMap(({ duration_ms }) => duration_ms ?? []).sort((a, b) => a - b);
  }
}
