import { setTimeout as sleep } from "node:timers/promises";
import type { Command } from "commander";
import { UserError } from "../../ingest/errors.ts";
import { addAlertOptions, type AlertOptions, createWatcher } from "../alerting.ts";
import { addOperationOptions, Lifetime, type OperationOptions } from "../lifetime.ts";
import { serveMetrics } from "../metrics.ts";
import { option, stuckAfterOption } from "../options.ts";
import { addQueryOptions, type QueryOptions } from "../query.ts";
import { openStore } from "../stores.ts";

const ONCE_RETRY_MS = [1000, 2000];

export function define(command: Command): void {
  addOperationOptions(
    addAlertOptions(
      addQueryOptions(command, [option("--once", "evaluate the rules once, deliver, and exit"), stuckAfterOption()]),
    ),
  )
    .description("evaluates the alert rules and delivers their alerts")
    .action(async (options: QueryOptions & AlertOptions & OperationOptions & { once?: boolean }) => {
      const { once, app } = options;
      const lifetime = new Lifetime(options);
      const store = await openStore(options, { lasting: once ? undefined : lifetime.patience });
      let failure: string | undefined;
      const onFailure = once ? (cause: string): void => void (failure = cause) : undefined;
      const watcher = await createWatcher(store, options, lifetime, { continuous: !once, app, onFailure });
      await serveMetrics(options.metrics, lifetime, {});
      // The first pass fails aloud on a wrong address or key.
      await watcher.pass();
      for (const delay of once ? ONCE_RETRY_MS : []) {
        if (failure === undefined) break;
        failure = undefined;
        await sleep(delay);
        await watcher.pass();
      }
      if (!once) await watcher.run(lifetime.stopping.signal);
      await store.close();
      if (failure !== undefined) throw new UserError(`${failure}; the next \`watch\` sends the alert again`);
    });
}
