import { Agent, fetch, FormData, type RequestInit } from "undici";
import { type KibanaTarget, spaceUrl } from "../index-templates/kibana-links.ts";
import { repeatedStackRule, savedObjects } from "../index-templates/kibana-objects.ts";
import { messageOf, UserError } from "../ingest/errors.ts";
import { parseObject } from "../ingest/json-record.ts";
import type { ElasticOptions } from "./elastic-connection.ts";

type Credentials = Pick<ElasticOptions, "apiKey" | "username" | "password" | "ca">;

interface ImportReply {
  success?: boolean;
  successCount?: number;
  errors?: { type: string; id: string; error: { type: string } }[];
}

/** Installs the saved objects and the rule, over any earlier ones. Returns how many objects there are. */
export async function installInKibana(
  target: KibanaTarget,
  { apiKey, username, password, ca }: Credentials,
): Promise<number> {
  const dispatcher = new Agent({ connect: { ca } });
  const authorization = apiKey
    ? `ApiKey ${apiKey}`
    : username && `Basic ${Buffer.from(`${username}:${password ?? ""}`).toString("base64")}`;

  async function call<T>(method: string, path: string, body?: RequestInit["body"]): Promise<T | undefined> {
    const headers = {
      "kbn-xsrf": "true",
      ...(authorization && { authorization }),
      ...(typeof body === "string" && { "content-type": "application/json" }),
    };
    const response = await fetch(`${spaceUrl(target)}/api/${path}`, {
      method,
      headers,
      body,
      dispatcher,
      redirect: "manual",
      signal: AbortSignal.timeout(120_000),
    }).catch((error: Error) => {
      throw new UserError(`${target.url}: Kibana can't be reached (${messageOf(error.cause ?? error)})`);
    });
    const reply = parseObject(await response.text());
    if (response.status === 404 && method === "GET") return undefined;
    if (!response.ok || !reply)
      throw new UserError(
        `${target.url}: Kibana refused ${method} /api/${path.split("?")[0]} (${response.status}${reply?.message ? ` ${reply.message}` : ""})`,
      );
    return reply as T;
  }

  try {
    const form = new FormData();
    form.append("file", new Blob([savedObjects(target)]), "sparktail.ndjson");
    // A 200 can be a failure too.
    const {
      success,
      successCount = 0,
      errors = [],
    } = (await call<ImportReply>("POST", "saved_objects/_import?overwrite=true", form))!;
    if (!success)
      throw new UserError(
        `${target.url}: Kibana did not import ${errors.map(({ type, id, error }) => `${type} ${id} (${error.type})`).join(", ")}`,
      );

    const { id, create, update } = repeatedStackRule(target);
    const existing = await call<{ actions?: Record<string, unknown>[] }>("GET", `alerting/rule/${id}`);
    // The connectors that the user has added stay. A PUT refuses the one key that only a GET gives.
    const actions = existing?.actions?.map(({ connector_type_id, ...action }) => action) ?? [];
    await call(
      existing ? "PUT" : "POST",
      `alerting/rule/${id}`,
      JSON.stringify(existing ? { ...update, actions } : create),
    );
    return successCount;
  } finally {
    await dispatcher.close();
  }
}
