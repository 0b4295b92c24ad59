import type { Doc } from "../index-templates/fields.ts";
import { type Filter, is } from "../index-templates/filter.ts";
import { byTask } from "../enrich/diagnosis.ts";
import { Diagnoser } from "./diagnoser.ts";
import { findAll, type Store } from "./store.ts";

export interface Verdict {
  run: Doc<"runs">;
  incidents: Doc<"incidents">[];
}

/** A driver's heartbeat comes every 30 seconds. */
export const LOGS_STOPPED_MS = 120_000;

/** How long a followed run has gone unheard; undefined for any other run. */
export const silenceOf = (run: Doc<"runs">, now: number): number | undefined =>
  run.outcome === "running" ? now - Date.parse(run.followed_at!) : undefined;

export const ofApp = (app: string): Filter<"runs"> => ({ any: [is("spark.run.id", app), is("spark.app.id", app)] });

/** Reads runs with their incidents: as stored, or judged anew if another threshold is asked for. */
export class Verdicts {
  private judged = new Map<string, { from: string; verdict: Verdict }>();

  constructor(
    private readonly store: Store,
    private readonly stuckAfter: number | undefined,
  ) {}

  /** The summaries alone, oldest first. */
  async runs(where?: Filter<"runs">): Promise<Doc<"runs">[]> {
    if (this.stuckAfter === undefined) return findAll(this.store, "runs", { where, sort: ["@timestamp"] });
    return (await this.read(where)).map(({ run }) => run);
  }

  /** Oldest first. */
  async read(where?: Filter<"runs">): Promise<Verdict[]> {
    const { store, stuckAfter } = this;
    const runs = await findAll(store, "runs", { where, sort: ["@timestamp"] });
    const isStored = (run: Doc<"runs">): boolean => stuckAfter === undefined || run.stuck_after_ms === stuckAfter;
    const troubled = runs
      .filter((run) => isStored(run) && run["incidents.stuck"]! + run["incidents.suspect"]! > 0)
      .map((run) => run["event.id"]);
    const verdicts = new Map(runs.map((run): [string, Verdict] => [run["event.id"], { run, incidents: [] }]));
    const incidents =
      troubled.length === 0 ? [] : await findAll(store, "incidents", { where: is("spark.run.id", ...troubled) });
    incidents.sort(byTask);
    for (const incident of incidents) verdicts.get(incident["spark.run.id"]!)!.incidents.push(incident);

    const others = new Map(runs.filter((run) => !isStored(run)).map((run) => [run["event.id"], JSON.stringify(run)]));
    this.judged = new Map([...this.judged].filter(([id, { from }]) => others.get(id) === from));
    const changed = [...others.keys()].filter((id) => !this.judged.has(id));
    for (const verdict of await new Diagnoser(store, stuckAfter ?? 0).judge(changed)) {
      this.judged.set(verdict.run["event.id"], { from: others.get(verdict.run["event.id"])!, verdict });
    }
    for (const [id, { verdict }] of this.judged) verdicts.set(id, verdict);
    return [...verdicts.values()];
  }
}
