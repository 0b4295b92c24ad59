import { readFileSync } from "node:fs";
import type { Command } from "commander";
import { formatDuration } from "../../enrich/wording.ts";
import { kibanaTarget, objectId, spaceUrl } from "../../index-templates/kibana-links.ts";
import { note } from "../../report/terminal.ts";
import { applyRetention, setRetention } from "../../store/retention.ts";
import type { Store } from "../../store/store.ts";
import { type KibanaOptions, kibanaOptions } from "../alerting.ts";
import { addOptions, duration, option } from "../options.ts";
import { addStoreOptions, elasticAddress, openElastic, openStore, type StoreOptions } from "../stores.ts";

type SetupOptions = StoreOptions & KibanaOptions & { retention?: number };

async function prepareStore(options: SetupOptions): Promise<Store> {
  if (!elasticAddress(options)) return openStore(options, { writes: true });
  const store = await openElastic(options, {});
  await store.install(true);
  return store;
}

async function setUpStore(options: SetupOptions): Promise<void> {
  const { retention } = options;
  const store = await prepareStore(options);
  note(
    elasticAddress(options) ? `Installed the templates for ${options.indexPrefix}-*.` : "The SQLite store is ready.",
  );
  if (retention !== undefined) {
    await setRetention(store, retention === Infinity ? undefined : retention);
    await applyRetention(store, Date.now());
    note(
      retention === Infinity
        ? "Nothing will be deleted."
        : `Logs older than ${formatDuration(retention)} are deleted, now and whenever logs are written.`,
    );
  }
  await store.close();
}

async function setUpKibana(address: string, options: SetupOptions): Promise<void> {
  const { installInKibana } = await import("../../store/kibana.ts");
  const target = kibanaTarget(address, options.space, options.indexPrefix);
  const { username, password } = new URL(address);
  const own = username
    ? { apiKey: undefined, username: decodeURIComponent(username), password: decodeURIComponent(password) }
    : {};
  const objects = await installInKibana(target, {
    ...options,
    ...own,
    ca: options.ca && readFileSync(options.ca, "utf8"),
  });
  note(
    `Installed ${objects} saved objects and a rule: ${spaceUrl(target)}/app/dashboards#/view/${objectId(target, "dashboard")}`,
  );
}

export function define(command: Command): void {
  addOptions(command, "Options:", [
    option(
      "--retention <duration>",
      "delete logs older than this, such as 30d; `off` keeps all, as is the default",
      (text) => (text === "off" ? Infinity : duration(text)),
    ),
    ...kibanaOptions("also install data views, searches, a dashboard and a rule there"),
  ]);
  addStoreOptions(command)
    .description("installs index templates, a retention, and Kibana's objects")
    .action(async (options: SetupOptions) => {
      const { kibana, store, cloudId, retention } = options;
      if (kibana === undefined || (store ?? cloudId ?? retention) !== undefined) await setUpStore(options);
      if (kibana !== undefined) await setUpKibana(kibana, options);
    });
}
