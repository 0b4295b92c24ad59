/** Delivers each alert once, whatever the number of watchers and restarts. What has been sent is kept in the store. */
import { randomUUID } from "node:crypto";
import { iso } from "../enrich/event.ts";
import { is } from "../index-templates/filter.ts";
import { findAll, type Store } from "../store/store.ts";
import type { Alert, Receiver, Status } from "./alert.ts";
import { Undelivered } from "./receivers.ts";

interface Entry {
  format: 1;
  /** As it was raised. */
  alert: Alert;
  /** The latest sign of it. */
  until: string;
  /** What is still to be sent. */
  owed?: Status;
  /** Raised, and not yet resolved. */
  firing: boolean;
  /** Nobody sends before this: another watcher is at it, or the receiver needs time. */
  notBefore: number;
  failures: number;
  sentAt: number;
  /** Makes two watchers' claims differ. */
  writer: string;
}

export interface Outcome {
  alert: Alert;
  status: Status;
  receiver: Receiver;
  /** Why it was not delivered. */
  failure?: string;
}

const LEASE_MS = 30_000;
const MAX_BACKOFF_MS = 60_000;

export class Ledger {
  private readonly writer = randomUUID();
  private readonly openKind: string;
  /** A search may not yet show what was just written. */
  private readonly open = new Set<string>();

  constructor(
    private readonly store: Store,
    private readonly receiver: Receiver,
  ) {
    this.openKind = `open alert ${receiver.id}`;
  }

  /** `isOver` judges a firing alert that is not among those `found`. `eager` retries without waiting for the backoff. */
  async reconcile(
    found: readonly Alert[],
    isOver: (alert: Alert, until: string) => boolean,
    eager: boolean,
  ): Promise<Outcome[]> {
    const { store, receiver } = this;
    const current = new Map(found.map((alert) => [`alert ${receiver.id} ${alert.key}`, alert]));
    const listed = (await findAll(store, "state", { where: is("kind", this.openKind) })).map((doc) => doc["event.id"]);
    const ids = [...new Set([...listed, ...this.open, ...current.keys()])];
    const stored = await store.get("state", ids);
    const outcomes: Outcome[] = [];
    for (const id of ids) {
      const { doc, version = 0 } = stored.get(id) ?? {};
      const entry = doc && (JSON.parse(doc.body!) as Entry);
      const now = Date.now();
      if (entry && entry.notBefore > now && !(eager && entry.failures > 0)) continue;
      const next = this.plan(entry, current.get(id), isOver, now);
      if (!next) {
        if (!entry?.firing) this.open.delete(id);
      } else if (!next.owed) {
        await this.save(id, next, version + 1);
      } else if (await this.save(id, { ...next, failures: 0, notBefore: now + LEASE_MS }, version + 1)) {
        const outcome = await this.deliver(id, next, version + 2);
        if (outcome.failure || !(entry?.firing && next.owed === "firing")) outcomes.push(outcome);
        // The rest would only wait for the same timeout.
        if (outcome.failure?.startsWith("can't")) break;
      }
    }
    return outcomes;
  }

  /** Undefined if there is nothing to do. */
  private plan(
    entry: Entry | undefined,
    alert: Alert | undefined,
    isOver: (alert: Alert, until: string) => boolean,
    now: number,
  ): Entry | undefined {
    if (entry?.owed) return entry;
    if (!entry?.firing) {
      // It comes back only for something that is going on now, or that began after it was last seen.
      if (!alert || (entry && alert.ended && alert.since <= entry.until)) return undefined;
      return {
        format: 1,
        alert,
        until: alert.until,
        owed: "firing",
        firing: false,
        notBefore: 0,
        failures: 0,
        sentAt: 0,
        writer: this.writer,
      };
    }
    const until = alert && alert.until > entry.until ? alert.until : entry.until;
    if (alert ? alert.ended : isOver(entry.alert, until)) return { ...entry, until, owed: "resolved" };
    if (now - entry.sentAt >= (this.receiver.keepAliveMs ?? Infinity)) return { ...entry, until, owed: "firing" };
    return Date.parse(until) - Date.parse(entry.until) > LEASE_MS ? { ...entry, until } : undefined;
  }

  private async deliver(id: string, entry: Entry, version: number): Promise<Outcome> {
    const { receiver } = this;
    const { alert } = entry;
    const status = entry.owed!;
    try {
      await receiver.send(alert, status);
    } catch (error) {
      if (!(error instanceof Undelivered)) throw error;
      const wait = Math.max(error.retryAfterMs, Math.min(1000 * 2 ** entry.failures, MAX_BACKOFF_MS));
      await this.save(id, { ...entry, failures: entry.failures + 1, notBefore: Date.now() + wait }, version);
      return { alert, status, receiver, failure: error.message };
    }
    // What was over when it was found is told once, with no resolution after it.
    await this.save(
      id,
      {
        ...entry,
        owed: undefined,
        firing: status === "firing" && !alert.ended,
        failures: 0,
        notBefore: 0,
        sentAt: Date.now(),
      },
      version,
    );
    return { alert, status, receiver };
  }

  private save(id: string, entry: Entry, version: number): Promise<boolean> {
    const isOpen = entry.firing || entry.owed !== undefined;
    this.open[isOpen ? "add" : "delete"](id);
    const body = JSON.stringify({ ...entry, writer: this.writer });
    return this.store.claim("state", {
      doc: { "event.id": id, "@timestamp": iso(Date.now()), kind: isOpen ? this.openKind : "closed alert", body },
      version,
    });
  }
}
