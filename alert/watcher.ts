import { setTimeout as sleep } from "node:timers/promises";
import { iso } from "../enrich/event.ts";
import { all, type Filter, is } from "../index-templates/filter.ts";
import { discoverLink, type KibanaTarget } from "../index-templates/kibana-links.ts";
import { toKql } from "../index-templates/kql.ts";
import type { Store } from "../store/store.ts";
import { ofApp, Verdicts } from "../store/verdicts.ts";
import type { Alert, Receiver } from "./alert.ts";
import type { Rules } from "./config.ts";
import { Ledger, type Outcome } from "./ledger.ts";
import { runAlerts } from "./run-rules.ts";
import { newStackAlerts, repeatAlerts } from "./stack-rules.ts";

export interface WatchSettings {
  rules: Rules;
  receivers: Receiver[];
  app?: string;
  stuckAfter?: number;
  /** What is older than this raises nothing, so that a backfill pages no one. */
  maxAge?: number;
  intervalMs: number;
  kibana?: KibanaTarget;
  onOutcome(outcome: Outcome): void;
  onError(error: unknown): void;
}

/** Events take a while to become searchable, and writers' clocks differ, so each pass looks this far back again. */
const OVERLAP_MS = 120_000;
const STACK_RULES_EVERY_MS = 5000;

export class Watcher {
  private readonly verdicts: Verdicts;
  private readonly ledgers: Ledger[];
  private stacksCheckedAt: number | undefined;

  constructor(
    private readonly store: Store,
    private readonly settings: WatchSettings,
  ) {
    this.verdicts = new Verdicts(store, settings.stuckAfter);
    this.ledgers = settings.receivers.map((receiver) => new Ledger(store, receiver));
  }

  /** Until the signal. A pass that fails is reported, and the next one makes up for it. */
  async run(signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      await this.pass(false).catch(this.settings.onError);
      await sleep(this.settings.intervalMs, undefined, { signal }).catch(() => {});
    }
  }

  /** Evaluates every rule, and delivers what is due. The `last` pass puts nothing off. */
  async pass(last = true): Promise<void> {
    const { rules, app, maxAge, onOutcome } = this.settings;
    const now = Date.now();
    const oldest = maxAge === undefined ? undefined : iso(now - maxAge);
    const verdicts = await this.verdicts.read(
      all(app !== undefined && ofApp(app), oldest !== undefined && { field: "event.end", from: oldest }),
    );
    const checkStacks = last || now - (this.stacksCheckedAt ?? 0) >= STACK_RULES_EVERY_MS;
    const found = [
      ...verdicts.flatMap((verdict) => runAlerts(verdict, rules, now)),
      ...(checkStacks ? await this.stackAlerts(oldest, now) : []),
    ];
    const alerts = found
      .filter(({ until }) => oldest === undefined || until >= oldest)
      .map((alert) => this.withLink(alert));

    const isOver = ({ rule, fields, tasks }: Alert, until: string): boolean => {
      if (app !== undefined && fields["spark.run.id"] !== app && fields["spark.app.id"] !== app) return false;
      const window = rules.repeats.find(({ name }) => name === rule)?.window;
      if (window !== undefined) return now - Date.parse(until) > window;
      // A verdict may waver while dumps tear, and only the task's end resolves its alert.
      const incidents = verdicts.find(({ run }) => run["event.id"] === fields["spark.run.id"])?.incidents ?? [];
      return !incidents.some((incident) => incident.state === "running" && tasks.includes(incident["spark.task.id"]!));
    };
    const outcomes = await Promise.all(this.ledgers.map((ledger) => ledger.reconcile(alerts, isOver, last)));
    // Only now, as a failed pass has to look at the same events again.
    if (checkStacks && outcomes.flat().every(({ failure }) => !failure)) this.stacksCheckedAt = now;
    outcomes.flat().forEach(onOutcome);
  }

  private async stackAlerts(oldest: string | undefined, now: number): Promise<Alert[]> {
    const { store, stacksCheckedAt } = this;
    const { rules, app } = this.settings;
    const fresh: Filter<"events"> = all(
      app !== undefined && { any: [is("spark.run.id", app), is("spark.app.id", app)] },
      oldest !== undefined && { field: "@timestamp", from: oldest },
      stacksCheckedAt !== undefined && { field: "event.ingested", from: iso(stacksCheckedAt - OVERLAP_MS) },
    );
    const alerts = rules["new-stack"] ? await newStackAlerts(store, rules["new-stack"], fresh) : [];
    for (const rule of rules.repeats) alerts.push(...(await repeatAlerts(store, rule, fresh, now)));
    return alerts;
  }

  private withLink(alert: Alert): Alert {
    const { kibana } = this.settings;
    const query = alert.fields["evidence.query"] ?? toKql(is<"events">("spark.run.id", alert.fields["spark.run.id"]!));
    return kibana ? { ...alert, link: discoverLink(kibana, query, iso(Date.parse(alert.since) - 3_600_000)) } : alert;
  }
}
