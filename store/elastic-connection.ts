import { Client, errors, HttpConnection, Transport } from "@elastic/elasticsearch";
import { setTimeout as sleep } from "node:timers/promises";
import { codeOf, messageOf, UserError } from "../ingest/errors.ts";

export interface ElasticOptions {
  /** A URL, or an Elastic Cloud ID. */
  address: string;
  apiKey?: string;
  username?: string;
  password?: string;
  /** PEM text. */
  ca?: string;
  /** How long to wait out a fault that may pass. Infinite for commands that keep running. */
  patienceMs: number;
  /** Ends the waiting. */
  signal?: AbortSignal;
  onRetry?(cause: string): void;
}

// The client insists on Elasticsearch's own header and media types. Plain JSON suits Elasticsearch 8 and 9 and OpenSearch.
class PlainTransport extends Transport {
  constructor(options: ConstructorParameters<typeof Transport>[0]) {
    const vendoredHeaders = {
      jsonContentType: "application/json",
      ndjsonContentType: "application/x-ndjson",
      accept: "application/json",
    };
    super({ ...options, productCheck: undefined, vendoredHeaders });
  }
}

type Request = Parameters<Transport["request"]>[0];

/** A fault that may pass. */
export class Setback extends UserError {}

export class Refusal extends UserError {
  constructor(
    message: string,
    readonly status: number,
    readonly type: string | undefined,
  ) {
    super(message);
  }
}

export class Connection {
  /** Fit to show: it has no credentials. */
  readonly name: string;
  private readonly client: Client;
  private reached = false;

  constructor(private readonly options: ElasticOptions) {
    const { address, apiKey, username, password = "", ca } = options;
    const isUrl = /^https?:\/\//.test(address);
    try {
      this.name = isUrl ? new URL(address).origin : `the cloud deployment ${address.split(":")[0]}`;
      this.client = new Client({
        ...(isUrl ? { node: address } : { cloud: { id: address } }),
        auth: apiKey ? { apiKey } : username ? { username, password } : undefined,
        tls: { ca },
        Transport: PlainTransport,
        // The default, undici, spends a fifth of a second compiling its parser.
        Connection: HttpConnection,
        maxRetries: 0,
        requestTimeout: 120_000,
      });
    } catch {
      throw new UserError(isUrl ? "--store is not a valid URL" : "--cloud-id is not a valid cloud ID");
    }
  }

  /** One attempt. Throws a `Setback` or a `Refusal`. */
  async send<T>(request: Request): Promise<T> {
    try {
      const reply = await this.client.transport.request<T>(request, { signal: this.options.signal });
      this.reached = true;
      return reply;
    } catch (error) {
      throw this.explain(error);
    }
  }

  request<T>(request: Request): Promise<T> {
    return this.persist(() => this.send<T>(request));
  }

  /** Repeats `attempt` through setbacks, for as long as patience lasts. */
  async persist<T>(attempt: () => Promise<T>): Promise<T> {
    const { patienceMs, signal, onRetry } = this.options;
    const started = Date.now();
    for (let delay = 100; ; delay = Math.min(2 * delay, 5000)) {
      try {
        return await attempt();
      } catch (error) {
        // A wrong address or key should fail at once, but a key that worked may be in the middle of being rotated.
        const denied = error instanceof Refusal && (error.status === 401 || error.status === 403);
        const passing = error instanceof Setback || (denied && patienceMs === Infinity);
        if (!passing || !this.reached || signal?.aborted || Date.now() - started > patienceMs) throw error;
        onRetry?.(messageOf(error));
        await sleep(delay * (0.5 + Math.random() / 2));
      }
    }
  }

  close(): Promise<void> {
    return this.client.close();
  }

  private explain(error: unknown): Error {
    if (!(error instanceof errors.ResponseError)) {
      const cause = messageOf(error) || codeOf(error) || "no reply";
      if (/certificate|self.signed/i.test(cause))
        return new UserError(`${this.name}: its TLS certificate is not trusted (${cause}); pass --ca`);
      return new Setback(`${this.name}: can't be reached (${cause})`);
    }
    const status = error.statusCode ?? 0;
    const { type, reason } = (error.body as { error?: { type?: string; reason?: string } } | undefined)?.error ?? {};
    const said = `${status}${type ? ` ${type}: ${reason}` : ""}`;
    if (status === 401)
      return new Refusal(
        `${this.name}: refused the credentials (401); set SPARKTAIL_API_KEY, or SPARKTAIL_USERNAME and SPARKTAIL_PASSWORD`,
        status,
        type,
      );
    if (status !== 429 && status !== 408 && status < 500 && type !== "cluster_block_exception")
      return new Refusal(`${this.name}: refused the request (${said})`, status, type);
    this.reached = true;
    return new Setback(`${this.name}: is not ready (${said})`);
  }
}
