import type { Fields } from "../index-templates/fields.ts";

export type Severity = "critical" | "warning";

/** One finding, in the form that a webhook gets it. */
export interface Alert {
  /** The same for the same finding, in any process and after any restart. */
  key: string;
  rule: string;
  severity: Severity;
  title: string;
  summary: string;
  advice: string[];
  /** How many tasks, failures or dumps it covers. */
  count: number;
  /** Up to 100 of its TIDs. */
  tasks: number[];
  /** The first and the latest sign of it. */
  since: string;
  until: string;
  /** It was over by the time that it was found. */
  ended: boolean;
  link?: string;
  /** The run, task and line of code, under the usual names. */
  fields: Fields<"incidents"> & Pick<Fields<"events">, "error.type">;
}

export type Status = "firing" | "resolved";

export interface Receiver {
  /** Fit for logs: a URL is a secret. */
  name: string;
  /** Stands for it in the store. */
  id: string;
  /** It forgets an alert that is not sent again this often. */
  keepAliveMs?: number;
  send(alert: Alert, status: Status): Promise<void>;
}
