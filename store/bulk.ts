import { ByteBatch } from "./byte-batch.ts";
import type { DeadLetters } from "./dead-letters.ts";
import { type Connection, Refusal, Setback } from "./elastic-connection.ts";

const REQUEST_BYTES = 1024 * 1024;
const IN_FLIGHT = 4;
const NEWLINE = 10;

interface ItemResult {
  status: number;
  error?: { type?: string; reason?: string };
}

/** Errors that the document itself causes. Anything else is the cluster's state, and may pass. */
const NEVER =
  /^(?:document_parsing|mapper_parsing|strict_dynamic_mapping|parse|x_content_parse|action_request_validation|illegal_argument)_exception$/;

/** Sends bulk actions, and deals with each item's result. Actions are versioned, so order and repeats don't matter. */
export class Bulk {
  readonly batch = new ByteBatch(REQUEST_BYTES, (bytes) => this.track(this.deliver(bytes)));
  private readonly sending = new Set<Promise<void>>();
  private failure: unknown;

  constructor(
    private readonly connection: Connection,
    private readonly deadLetters: DeadLetters,
    private readonly onConflict: (action: string) => void,
  ) {}

  /** `actions` is whole items, each line with its newline. */
  add(actions: string): void {
    this.batch.json(actions);
    this.batch.endItem();
  }

  async ready(inFlight = IN_FLIGHT): Promise<void> {
    while (this.sending.size >= inFlight) await Promise.race(this.sending);
    if (this.failure) throw this.failure;
  }

  flush(): Promise<void> {
    this.batch.dispatch();
    return this.ready(1);
  }

  private track(work: Promise<void>): Promise<unknown> {
    const tracked = work
      .catch((error: unknown) => void (this.failure ??= error))
      .finally(() => this.sending.delete(tracked));
    this.sending.add(tracked);
    return tracked;
  }

  private async deliver(body: Buffer): Promise<void> {
    let pending = body;
    try {
      await this.connection.persist(async () => {
        const reply = await this.connection.send<{ errors?: boolean; items?: Record<string, ItemResult>[] }>({
          method: "POST",
          path: "/_bulk",
          querystring: { filter_path: "errors,items.*.status,items.*.error" },
          bulkBody: pending as unknown as string,
        });
        if (reply.errors === false) return;
        const items = itemsOf(pending);
        if (reply.items?.length !== items.length)
          throw new Setback(`${this.connection.name}: did not answer as a bulk endpoint does`);
        const results = reply.items.map((item) => Object.values(item)[0]!);
        const held = results.map((result, index) => this.settle(items[index]!, result));
        const cause = results[held.indexOf(true)];
        if (!cause) return;
        pending = Buffer.concat(items.filter((_, index) => held[index]));
        const said = `${this.connection.name}: refused a write (${cause.status} ${cause.error?.type}: ${cause.error?.reason})`;
        throw cause.error?.type === "security_exception" ? new Refusal(said, 403, cause.error.type) : new Setback(said);
      });
    } catch (error) {
      if (!(error instanceof Refusal && error.status === 413)) throw error;
      const items = itemsOf(pending);
      if (items.length === 1) return this.bury(pending, "the server refuses a request of this size (413)");
      this.batch.limit = Math.max(64 * 1024, Math.min(this.batch.limit, pending.length >> 1));
      await this.deliver(Buffer.concat(items.slice(0, items.length >> 1)));
      await this.deliver(Buffer.concat(items.slice(items.length >> 1)));
    }
  }

  /** True if the item has to be sent again. */
  private settle(item: Buffer, { status, error }: ItemResult): boolean {
    if (!error) return status >= 300 && status !== 404;
    if (error.type === "version_conflict_engine_exception")
      this.onConflict(item.toString("utf8", 0, item.indexOf(NEWLINE)));
    else if (status === 400 && NEVER.test(error.type ?? "") && !/shards open/.test(error.reason ?? ""))
      this.bury(item, `${error.type}: ${error.reason}`);
    else return !(error.type === "index_not_found_exception" && isDelete(item, 0));
    return false;
  }

  private bury(item: Buffer, reason: string): void {
    const [action, document] = item.toString().split("\n");
    this.deadLetters.add({ reason, action: action!, document: document || undefined });
  }
}

const isDelete = (body: Buffer, at: number): boolean => body.toString("latin1", at + 2, at + 8) === "delete";

function itemsOf(body: Buffer): Buffer[] {
  const items: Buffer[] = [];
  for (let at = 0; at < body.length;) {
    const second = body.indexOf(NEWLINE, at) + 1;
    const end = isDelete(body, at) ? second : body.indexOf(NEWLINE, second) + 1;
    items.push(body.subarray(at, end));
    at = end;
  }
  return items;
}
