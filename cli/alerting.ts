/** The flags and wiring of alerts, which `watch`, `ingest` and `consume` share. */
import { type Command, InvalidArgumentError, type Option } from "commander";
import type { Receiver } from "../alert/alert.ts";
import type { Outcome } from "../alert/ledger.ts";
import type { Watcher } from "../alert/watcher.ts";
import { kibanaTarget } from "../index-templates/kibana-links.ts";
import { messageOf } from "../ingest/errors.ts";
import { colors, oneLine, print, printJson, safe } from "../report/terminal.ts";
import type { Store } from "../store/store.ts";
import type { Lifetime } from "./lifetime.ts";
import { addOptions, duration, option, repeated } from "./options.ts";

export interface KibanaOptions {
  kibana?: string;
  space?: string;
  indexPrefix: string;
}

export interface AlertOptions extends KibanaOptions {
  webhook?: string[];
  slack?: string[];
  alertmanager?: string[];
  rules?: string;
  maxAge?: number;
  interval: number;
  stuckAfter?: number;
  json?: boolean;
}

const DEFAULT_MAX_AGE_MS = 86_400_000;

function url(text: string): string {
  if (!/^https?:\/\//.test(text) || !URL.canParse(text))
    throw new InvalidArgumentError("Give an http:// or https:// URL.");
  return text;
}

export const kibanaOptions = (about: string): Option[] => [
  option("--kibana <url>", about, url),
  option("--space <id>", "a Kibana space other than the default"),
];

export function addAlertOptions(command: Command): Command {
  return addOptions(command, "Alerts:", [
    option("--webhook <url>", "POST each alert here as JSON; repeatable", repeated),
    option("--slack <url>", "a Slack incoming webhook; better set in the environment", repeated),
    option("--alertmanager <url>", "an Alertmanager; repeatable", repeated),
    option("--rules <file>", "changes to the default rules, in YAML or JSON"),
    option("--max-age <duration>", "raise nothing for logs older than this (default: 1d; none with --once)", duration),
    option("--interval <duration>", "how often to evaluate the rules", duration, "1s"),
    ...kibanaOptions("where alerts link to"),
  ]);
}

export const hasReceiver = ({ webhook, slack, alertmanager }: AlertOptions): boolean =>
  Boolean(webhook ?? slack ?? alertmanager);

function printAlert({ alert, status }: Outcome, json: boolean | undefined): Promise<void> {
  const { fields, ...rest } = alert;
  if (json) return printJson([{ status, ...rest, ...fields }]);
  if (status === "resolved") return print([`${colors.green("RESOLVED")}  ${oneLine(alert.title)}`]);
  const label = (alert.severity === "critical" ? colors.red : colors.yellow)(alert.severity.toUpperCase().padEnd(8));
  const details = [...alert.summary.split("\n"), ...alert.advice, ...(alert.link ? [alert.link] : [])];
  return print([`${label}  ${colors.bold(oneLine(alert.title))}`, ...details.map((line) => `          ${safe(line)}`)]);
}

export interface Watching {
  /** Applies the default `--max-age`. */
  continuous: boolean;
  app?: string;
  onFailure?(cause: string): void;
}

/** With no receiver, alerts are only printed. */
export async function createWatcher(
  store: Store,
  options: AlertOptions,
  lifetime: Lifetime,
  { continuous, app, onFailure }: Watching,
): Promise<Watcher> {
  const [{ Watcher }, { loadRules }, kinds] = await Promise.all([
    import("../alert/watcher.ts"),
    import("../alert/config.ts"),
    import("../alert/receivers.ts"),
  ]);
  const receivers: Receiver[] = (["webhook", "slack", "alertmanager"] as const).flatMap((kind) =>
    (options[kind] ?? []).map(kinds[kind]),
  );
  if (receivers.length === 0) receivers.push({ name: "stdout", id: "stdout", send: async () => {} });
  return new Watcher(store, {
    rules: loadRules(options.rules),
    receivers,
    app,
    stuckAfter: options.stuckAfter,
    maxAge: options.maxAge ?? (continuous ? DEFAULT_MAX_AGE_MS : undefined),
    intervalMs: options.interval,
    kibana: options.kibana === undefined ? undefined : kibanaTarget(options.kibana, options.space, options.indexPrefix),
    onOutcome: (outcome) => {
      const { alert, receiver, failure } = outcome;
      if (!failure) return void (receiver === receivers[0] && printAlert(outcome, options.json));
      if (onFailure) onFailure(`the ${receiver.name} receiver ${failure}`);
      else
        lifetime.log.warn(
          { receiver: receiver.name, key: alert.key, cause: failure },
          "an alert was not delivered; it will be retried",
        );
    },
    onError: (error) => lifetime.log.error({ cause: messageOf(error) }, "could not evaluate the alert rules"),
  });
}
