import { once } from "node:events";
import { createServer } from "node:http";
import { UserError } from "../ingest/errors.ts";
import type { Lifetime } from "./lifetime.ts";

const METRICS = {
  bytes_total: "Bytes of log text read",
  events_total: "Events handed to the store",
  torn_dumps_total: "Pieces of dumps that were cut or mixed",
  dead_letters_total: "Documents and messages written to the dead-letter file",
  retries_total: "Requests to the store or the brokers that were repeated",
  read_failures_total: "Files that could not be read",
  lag_bytes: "Bytes of followed files that are still to be read",
  lag_messages: "Messages in this consumer's partitions that are still to be stored",
  held_bytes: "Unread bytes of deleted files that are kept open",
  lost_bytes_total: "Bytes of deleted files given up under --max-held",
};

export type Readings = Partial<Record<keyof typeof METRICS, () => number>>;

const UNHEALTHY_MS = 60_000;

/** Serves until the process ends. Does nothing without an address. */
export async function serveMetrics(address: string | undefined, lifetime: Lifetime, readings: Readings): Promise<void> {
  if (address === undefined) return;
  const [, host = "127.0.0.1", port] = /^(?:\[?(.+?)\]?:)?(\d+)$/.exec(address) ?? [];
  if (port === undefined) throw new UserError("--metrics takes a port, or host:port");

  const { collectDefaultMetrics, Counter, Gauge, register } = await import("prom-client");
  collectDefaultMetrics({ eventLoopMonitoringPrecision: 1000 });
  for (const [key, read] of Object.entries({ ...readings, retries_total: () => lifetime.retries })) {
    const Metric = key.endsWith("_total") ? Counter : Gauge;
    const metric = new Metric({
      name: `sparktail_${key}`,
      help: METRICS[key as keyof Readings],
      collect: (): void => {
        metric.reset();
        metric.inc(read());
      },
    });
  }

  const server = createServer((request, response) => {
    if (request.url === "/metrics") {
      void register
        .metrics()
        .then((text) => response.writeHead(200, { "content-type": register.contentType }).end(text));
    } else if (request.url === "/healthz") {
      const stalled = lifetime.stalledMs > UNHEALTHY_MS;
      response
        .writeHead(stalled ? 503 : 200)
        .end(stalled ? "stalled: the store or the brokers are not taking data\n" : "ok\n");
    } else {
      response.writeHead(404).end();
    }
  });
  await once(server.listen(Number(port), host).unref(), "listening");
  lifetime.log.info({ address: server.address() }, "serving /metrics and /healthz");
}
