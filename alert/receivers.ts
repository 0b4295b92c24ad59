import { unescape } from "node:querystring";
import { hexHash } from "../ingest/hash.ts";
import { codeOf, UserError } from "../ingest/errors.ts";
import type { Alert, Receiver, Status } from "./alert.ts";

const TIMEOUT_MS = 10_000;
const KEEP_ALIVE_MS = 60_000;

/** Its message never has the URL in it. */
export class Undelivered extends Error {
  constructor(
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}

function poster(
  name: string,
  address: string,
  path?: string,
): Pick<Receiver, "name" | "id"> & { post(body: unknown): Promise<void> } {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url?.protocol.startsWith("http")) throw new UserError(`--${name} takes an http:// or https:// URL`);
  const headers: Record<string, string> = { "content-type": "application/json" };
  if (url.username)
    headers.authorization = `Basic ${Buffer.from(unescape(`${url.username}:${url.password}`)).toString("base64")}`;
  url.username = url.password = "";
  if (path && !url.pathname.endsWith(path)) url.pathname = url.pathname.replace(/\/$/, "") + path;

  async function post(body: unknown): Promise<void> {
    // A redirected POST becomes a GET, which would pass for a delivery.
    const request = {
      method: "POST",
      headers,
      body: JSON.stringify(body),
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    } as const;
    const response = await fetch(url!, request).catch((error: Error) => {
      throw new Undelivered(`can't be reached (${codeOf(error.cause) ?? error.name})`);
    });
    await response.body?.cancel();
    if (!response.ok)
      throw new Undelivered(`answered ${response.status}`, Number(response.headers.get("retry-after")) * 1000 || 0);
  }
  return { name, id: hexHash(`${name} ${url.href}`, 12), post };
}

export function webhook(address: string): Receiver {
  const { post, ...receiver } = poster("webhook", address);
  return { ...receiver, send: ({ fields, ...alert }, status) => post({ status, ...alert, ...fields }) };
}

/** Slack reads these three as markup, and pings for `<!channel>`. With `mrkdwn` off, nothing else is. */
const slackText = (text: string, limit: number): string =>
  text
    .slice(0, limit)
    .toWellFormed()
    .replaceAll("&", "&amp;")
    .replaceAll("<", "&lt;")
    .replaceAll(">", "&gt;")
    .replaceAll(/@(?=channel|here|everyone|all\b)/g, "@\u200b");

function slackMessage({ title, summary, advice, link, severity }: Alert, status: Status): object {
  const lines =
    status === "resolved"
      ? [slackText(`Resolved. ${title}`, 500)]
      : [slackText(`[${severity}] ${title}`, 500), slackText(summary, 1200), slackText(advice.join("\n"), 1200)];
  if (link) lines.push(`<${link.replaceAll("&", "&amp;")}|Open in Kibana>`);
  return { text: lines.join("\n"), mrkdwn: false, link_names: false, unfurl_links: false, unfurl_media: false };
}

export function slack(address: string): Receiver {
  const { post, ...receiver } = poster("slack", address);
  return { ...receiver, send: (alert, status) => post(slackMessage(alert, status)) };
}

function alertmanagerAlert(alert: Alert, status: Status, now: number): object {
  const { key, rule, severity, title, summary, advice, count, tasks, since, link, fields } = alert;
  const site =
    fields["stack.site.function"] &&
    `${fields["stack.site.file"]}:${fields["stack.site.line"]} in ${fields["stack.site.function"]}`;
  return {
    // Labels are the identity, so they hold only what stays as it was when the alert was raised.
    labels: {
      alertname: `sparktail-${rule}`,
      severity,
      key,
      app: fields["spark.run.id"],
      job: fields["spark.app.name"],
    },
    annotations: {
      summary: title,
      description: summary,
      advice: advice.join("\n"),
      count: String(count),
      tasks: tasks.join(", "),
      site,
    },
    startsAt: new Date(Math.min(Date.parse(since), now - 1000)).toISOString(),
    endsAt: new Date(status === "resolved" ? now : now + 5 * KEEP_ALIVE_MS).toISOString(),
    generatorURL: link,
  };
}

export function alertmanager(address: string): Receiver {
  const { post, ...receiver } = poster("alertmanager", address, "/api/v2/alerts");
  return {
    ...receiver,
    keepAliveMs: KEEP_ALIVE_MS,
    send: (alert, status) => post([alertmanagerAlert(alert, status, Date.now())]),
  };
}
