import type { Doc } from "../index-templates/fields.ts";
import { iso } from "./event.ts";
import type { Identity } from "./identity.ts";
import type { Series } from "./series.ts";

/** The version of `SessionFact`, which is stored. */
export const FACT_FORMAT = 1;

/** All that diagnosis needs from one session of one stream, beside its task rows. */
export interface SessionFact extends Identity {
  format: typeof FACT_FORMAT;
  key: string;
  run: string;
  /** The same for the sessions of one stream. */
  stream: string;
  /** Characters of the stream read so far. A fact with more replaces one with less. */
  progress: number;
  /** Its first and last signs of life; 0 if it has no times. */
  start: number;
  lastSeen: number;
  /** It is a stored log, and was read to its end. */
  complete: boolean;
  /** When a follower last found that there was no more to read. */
  readAt?: number;
  ended?: number;
  failing?: boolean;
  tasks: { started: number; failed: number; running: number; longest: number };
  /** Names that other streams of the run know too, and when each was logged. */
  links: Record<string, number>;
  series: Series[];
}

/** Its silence means something: a task may be hanging, or a driver is due to say more. */
export const isInMidRun = ({ ended, role, version, tasks }: SessionFact): boolean =>
  ended === undefined && (tasks.running > 0 || (role === "driver" && (version !== undefined || tasks.started > 0)));

export interface Versioned<T> {
  doc: T;
  version: number;
}

export const factDoc = (fact: SessionFact): Versioned<Doc<"facts">> => ({
  doc: {
    "event.id": fact.key,
    "@timestamp": iso(fact.lastSeen),
    "spark.run.id": fact.run,
    links: Object.keys(fact.links),
    body: JSON.stringify(fact),
  },
  version: fact.progress,
});
