/** Logging, stopping and the metrics port of one command that moves logs. */
import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import type { Command } from "commander";
import type { Logger } from "pino";
import { addOptions, option } from "./options.ts";

export interface OperationOptions {
  logLevel: string;
  metrics?: string;
}

export function addOperationOptions(command: Command): Command {
  return addOptions(command, "Operation:", [
    option("--metrics <[host:]port>", "serve /metrics and /healthz, on loopback unless a host is given"),
    option("--log-level <level>", "for sparktail's own log, on stderr", undefined, "info").choices([
      "debug",
      "info",
      "warn",
      "error",
      "silent",
    ]),
  ]);
}

/** After a signal, how long a store that is down may hold up the last commit. */
const DRAIN_MS = 20_000;
const WARN_EVERY_MS = 10_000;

export class Lifetime {
  /** Reading ends. */
  readonly stopping = new AbortController();
  /** Waiting for a store or a broker ends. */
  readonly givingUp = new AbortController();
  retries = 0;
  private retrying: { since: number; last: number; warned: number } | undefined;
  private logger: Logger | undefined;

  constructor(private readonly options: OperationOptions) {
    // On a large machine V8 lets the heap grow to four times what is alive. This memory is taken from the job's.
    setFlagsFromString("--heap-growing-percent=60");
    for (const signal of ["SIGINT", "SIGTERM"]) {
      // With no listener left, a second signal ends the process at once.
      process.once(signal, () => {
        this.stopping.abort();
        setTimeout(() => this.givingUp.abort(), DRAIN_MS).unref();
      });
    }
  }

  /** Loaded on first use, as most one-off runs have nothing to log. */
  get log(): Logger {
    if (!this.logger) {
      const pino = createRequire(import.meta.url)("pino") as typeof import("pino");
      this.logger = pino.pino(
        { level: this.options.logLevel, timestamp: pino.stdTimeFunctions.isoTime },
        pino.destination({ fd: 2, sync: true }),
      );
    }
    return this.logger;
  }

  /** How a lasting command waits for a service. */
  get patience(): { signal: AbortSignal; onRetry(cause: string): void } {
    return { signal: this.givingUp.signal, onRetry: (cause) => this.onRetry(cause) };
  }

  /** For how long it has been retrying without a break. */
  get stalledMs(): number {
    const { retrying } = this;
    return retrying && Date.now() - retrying.last < 3 * WARN_EVERY_MS ? retrying.last - retrying.since : 0;
  }

  private onRetry(cause: string): void {
    const now = Date.now();
    this.retries++;
    if (!this.retrying || now - this.retrying.last >= 3 * WARN_EVERY_MS)
      this.retrying = { since: now, last: now, warned: 0 };
    this.retrying.last = now;
    if (now - this.retrying.warned < WARN_EVERY_MS) return;
    this.retrying.warned = now;
    this.log.warn({ cause }, "reading is paused; retrying");
  }
}
