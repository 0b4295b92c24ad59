import { createRequire } from "node:module";
import type { SingleBar } from "cli-progress";
import type { ReadTally } from "../ingest/reading.ts";

/** Work that is over by then needs no bar. */
const DELAY_MS = 500;

export interface Progress {
  update(): void;
  stop(): void;
}

export const megabytes = (bytes: number): string =>
  bytes < 1e6 ? `${Math.ceil(bytes / 1000)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;

/** Undefined unless stderr is a terminal. */
export function showProgress(tally: ReadTally, sizes: () => number[]): Progress | undefined {
  if (!process.stderr.isTTY) return undefined;
  const started = Date.now();
  const total = sizes().reduce((sum, size) => sum + size, 0);
  let bar: SingleBar | undefined;
  return {
    update: () => {
      if (Date.now() - started < DELAY_MS) return;
      if (!bar) {
        const { Presets, SingleBar } = createRequire(import.meta.url)("cli-progress") as typeof import("cli-progress");
        bar = new SingleBar(
          {
            format: `{bar} {percentage}% of ${megabytes(total)}, {eta_formatted} left`,
            clearOnComplete: true,
            gracefulExit: false,
          },
          Presets.shades_classic,
        );
        bar.start(total, 0);
      }
      bar.update(Math.min(tally.progress, total));
    },
    stop: () => bar?.stop(),
  };
}
