import { adoptions } from "../enrich/adoption.ts";
import { diagnose, type Diagnosis } from "../enrich/diagnosis.ts";
import { factDoc, type SessionFact } from "../enrich/facts.ts";
import { groupBy } from "../enrich/group-by.ts";
import type { Move } from "../enrich/stream.ts";
import { TASK_VERSION, taskId } from "../enrich/tasks.ts";
import type { Doc } from "../index-templates/fields.ts";
import { all, is } from "../index-templates/filter.ts";
import { EvidenceLoader, loadFacts } from "./evidence.ts";
import { findStored, refOf, type Store } from "./store.ts";

const RUNS_AT_ONCE = 200;

/** Keeps the stored verdicts of runs level with their facts. */
export class Diagnoser {
  /** Told of each run as it is stored. */
  onRun?: (run: Doc<"runs">) => void;
  onRunGone?: (run: string) => void;
  /** The runs whose verdicts are out of date. */
  readonly dirty = new Set<string>();
  /** Another diagnoser will be given those runs, so this one only notes them. */
  deferring = false;
  private readonly loader: EvidenceLoader;

  constructor(
    readonly store: Store,
    private readonly stuckAfter: number,
  ) {
    this.loader = new EvidenceLoader(store);
  }

  touch(run: string): void {
    this.dirty.add(run);
  }

  /** Judges runs from their stored facts, and stores nothing. */
  async judge(runs: readonly string[]): Promise<Diagnosis[]> {
    const diagnoses: Diagnosis[] = [];
    for (let from = 0; from < runs.length; from += RUNS_AT_ONCE) {
      const facts = await loadFacts(this.store, is("spark.run.id", ...runs.slice(from, from + RUNS_AT_ONCE)));
      for (const sessions of byRun(facts).values()) diagnoses.push(await this.diagnose(sessions));
    }
    return diagnoses;
  }

  /** Stores new verdicts for the runs that were touched. Returns the sessions that it found the run of. */
  async update(): Promise<Move[]> {
    const { store, dirty } = this;
    const moved: Move[] = [];
    while (dirty.size > 0 && !this.deferring) {
      const runs = [...dirty].slice(0, RUNS_AT_ONCE);
      await store.refresh("facts", "tasks", "incidents");
      const facts = await loadFacts(store, is("spark.run.id", ...runs));
      const moves = await this.findAdoptions(facts, moved);
      for (const { move, fact } of moves) {
        await this.move(move);
        store.put("facts", [factDoc({ ...fact, ...move.to })]);
        moved.push(move);
      }
      if (moves.length === 0) await this.storeVerdicts(runs, byRun(facts));
      await store.flush();
      if (moves.length === 0) for (const run of runs) dirty.delete(run);
    }
    return moved;
  }

  /** Kibana can't join, so what a session stored before its run was known is rewritten. */
  async move({ session, from, to }: Move): Promise<void> {
    const { store } = this;
    const renamed = { "spark.run.id": to.run, "spark.app.id": to.app };
    await store.refresh("events", "tasks");
    for await (const page of store.find("events", {
      where: all(is("spark.run.id", from), is("spark.session", session)),
    })) {
      store.put(
        "events",
        page.map((stored) => ({ ...stored, doc: { ...stored.doc, ...renamed } })),
      );
      await store.ready();
    }
    for await (const page of store.find("tasks", {
      where: all(is("spark.run.id", from), is("spark.session", session)),
    })) {
      store.put(
        "tasks",
        page.map(({ doc, version }) => ({
          doc: { ...doc, ...renamed, "event.id": taskId(to.run, doc["spark.task.id"]!) },
          version,
        })),
      );
      await store.flush();
      store.remove(page.map((stored) => refOf("tasks", stored)));
    }
    await store.flush();
    this.touch(from);
    this.touch(to.run);
  }

  private async diagnose(sessions: SessionFact[]): Promise<Diagnosis> {
    return diagnose(await this.loader.load(sessions, this.stuckAfter), this.stuckAfter);
  }

  private async findAdoptions(facts: SessionFact[], done: Move[]): Promise<{ move: Move; fact: SessionFact }[]> {
    const { store } = this;
    const linksOf = (some: SessionFact[]): string[] =>
      [...new Set(some.flatMap(({ links }) => Object.keys(links)))].slice(0, 50_000);
    const orphans = facts.filter(({ app }) => !app);
    const links = linksOf(facts);
    if (links.length === 0) return [];
    const unknown = { field: "spark.run.id", from: "unknown-", before: "unknown." } as const;
    const related = await loadFacts(store, {
      any: [
        all(unknown, { field: "links", is: links }),
        ...(orphans.length > 0 ? [{ field: "links", is: linksOf(orphans) } as const] : []),
      ],
    });
    const sessions = new Map([...related, ...facts].map((fact) => [fact.key, fact]));
    // A stream that is being read elsewhere may put its fact back; that waits for the next round.
    return adoptions([...sessions.values()])
      .filter((move) => !done.some(({ session, to }) => session === move.session && to.run === move.to.run))
      .map((move) => ({ move, fact: sessions.get(move.session)! }));
  }

  private async storeVerdicts(runs: string[], facts: Map<string, SessionFact[]>): Promise<void> {
    const { store } = this;
    const stored = await findStored(store, "incidents", { where: is("spark.run.id", ...runs) });
    const versions = new Map<string, number>();
    const current = new Set<string>();
    for (const [id, sessions] of facts) {
      const { run, incidents, presumedEnded } = await this.diagnose(sessions);
      // Whoever has seen more of the facts has the later word.
      const version = sessions.reduce((sum, { progress }) => sum + progress, 0);
      versions.set(id, version);
      for (const incident of incidents) current.add(incident["event.id"]);
      store.put(
        "tasks",
        presumedEnded.map((doc) => ({ doc, version: TASK_VERSION.presumedEnd })),
      );
      store.put(
        "incidents",
        incidents.map((doc) => ({ doc, version })),
      );
      store.put("runs", [{ doc: run, version }]);
      this.onRun?.(run);
      await store.ready();
    }
    const stale = stored.filter(({ doc }) => !current.has(doc["event.id"]));
    store.remove(
      stale.map((each) =>
        refOf("incidents", { ...each, version: versions.get(each.doc["spark.run.id"]!) ?? each.version }),
      ),
    );
    for (const [id, run] of await store.get(
      "runs",
      runs.filter((each) => !facts.has(each)),
    )) {
      store.remove([refOf("runs", run)]);
      this.onRunGone?.(id);
    }
  }
}

const byRun = (facts: SessionFact[]): Map<string, SessionFact[]> => groupBy(facts, ({ run }) => run);
