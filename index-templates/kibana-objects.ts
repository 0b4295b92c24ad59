/** Kibana's saved objects and its rule. `kibana.ndjson` holds the same objects, to import by hand. */
import { v5 as uuid } from "uuid";
import { toElastic } from "./elastic-query.ts";
import { type Collection, type FieldName, FIELDS } from "./fields.ts";
import { all, is } from "./filter.ts";
import { dashboard, type Reference } from "./kibana-dashboard.ts";
import { discoverPath, type KibanaTarget, objectId } from "./kibana-links.ts";
import { toKql } from "./kql.ts";
import { FAILURES, SAVED_QUERIES } from "./queries.ts";
import { indexPattern } from "./templates.ts";

type Target = Omit<KibanaTarget, "url">;

/** Old enough for Kibana 8.12; later versions migrate them forward. */
const STAMPS = { "index-pattern": "8.0.0", search: "8.0.0", query: "8.0.0", dashboard: "8.9.0" };
const INDEX_REFERENCE = "kibanaSavedObjectMeta.searchSourceJSON.index";

const EVENT_COLUMNS: FieldName<"events">[] = [
  "spark.run.id",
  "spark.executor.id",
  "spark.task.candidates",
  "stack.site.function",
  "stack.site.line",
  "message",
];
const INCIDENT_COLUMNS: FieldName<"incidents">[] = [
  "verdict",
  "state",
  "spark.app.name",
  "spark.run.id",
  "summary",
  "advice",
  "evidence.query",
];
const RUN_COLUMNS: FieldName<"runs">[] = [
  "spark.run.id",
  "spark.app.name",
  "outcome",
  "duration_ms",
  "tasks.failed",
  "incidents.stuck",
  "gaps",
];

export function savedObjects(target: Target): string {
  const idOf = (name: string): string => objectId(target, name);
  const object = (
    type: keyof typeof STAMPS,
    name: string,
    attributes: object,
    references: Reference[] = [],
  ): object => ({
    type,
    id: idOf(name),
    attributes,
    references,
    coreMigrationVersion: "8.8.0",
    typeMigrationVersion: STAMPS[type],
  });
  const link = (query: string, labelTemplate: string): object => ({
    id: "url",
    params: { urlTemplate: discoverPath(target, query, "now-10y"), labelTemplate },
  });
  const formats = {
    "evidence.query": link("{{value}}", "Open its dumps"),
    "stack.fingerprint": link("stack.fingerprint:%22{{value}}%22", "{{value}}"),
    "stack.dump.id": link("stack.dump.id:%22{{value}}%22", "{{value}}"),
    duration_ms: { id: "duration", params: { inputFormat: "milliseconds", outputFormat: "humanizePrecise" } },
  };
  const dataView = (collection: Collection): object => {
    const own = Object.entries(formats).filter(([field]) => field in FIELDS[collection]);
    const attributes = {
      title: indexPattern(target.prefix, collection),
      name: `${target.prefix} ${collection}`,
      timeFieldName: "@timestamp",
      allowNoIndex: true,
    };
    return object("index-pattern", collection, {
      ...attributes,
      fieldFormatMap: JSON.stringify(Object.fromEntries(own)),
    });
  };
  const search = (name: string, description: string, of: Collection, query: string, columns: string[]): object => {
    const searchSourceJSON = JSON.stringify({
      query: { language: "kuery", query },
      filter: [],
      indexRefName: INDEX_REFERENCE,
    });
    const attributes = {
      title: `${target.prefix}: ${name}`,
      description,
      columns,
      sort: [["@timestamp", "desc"]],
      kibanaSavedObjectMeta: { searchSourceJSON },
    };
    return object("search", name, attributes, [{ type: "index-pattern", id: idOf(of), name: INDEX_REFERENCE }]);
  };

  const { attributes, references } = dashboard(idOf);
  const objects = [
    ...(["events", "incidents", "tasks", "runs"] as const).map(dataView),
    search(
      "stuck-tasks",
      "The verdicts of `sparktail stuck`, each with a link to its dumps",
      "incidents",
      "",
      INCIDENT_COLUMNS,
    ),
    search("all-runs", "Applications, with their outcomes", "runs", "", RUN_COLUMNS),
    ...Object.entries(SAVED_QUERIES).flatMap(([name, { about, where }]) => [
      search(name, about, "events", toKql(where), EVENT_COLUMNS),
      object("query", name, {
        title: `${target.prefix}: ${name}`,
        description: about,
        query: { language: "kuery", query: toKql(where) },
        filters: [],
      }),
    ]),
    object("dashboard", "dashboard", attributes, references),
  ];
  return objects.map((each) => `${JSON.stringify(each)}\n`).join("");
}

/** `update` is the part that a PUT accepts. */
export function repeatedStackRule(target: Target): { id: string; create: object; update: object } {
  // The driver's copies of a task's failure would count it again.
  const once = all(FAILURES, { not: all(is("spark.role", "driver"), { field: "spark.task.id", exists: true }) });
  // The window is by time of ingestion, so that late logs alert; the age limit keeps a backfill quiet.
  const query = toElastic(all(once, { field: "@timestamp", from: "now-1d" }));
  const update = {
    name: `${target.prefix}: the same stack 5 times in 10 minutes`,
    tags: ["sparktail"],
    schedule: { interval: "1m" },
    params: {
      searchType: "esQuery",
      index: [indexPattern(target.prefix, "events")],
      timeField: "event.ingested",
      esQuery: JSON.stringify({ query }),
      size: 1,
      aggType: "count",
      groupBy: "top",
      termField: "stack.fingerprint",
      termSize: 100,
      thresholdComparator: ">=",
      threshold: [5],
      timeWindowSize: 10,
      timeWindowUnit: "m",
      excludeHitsFromPreviousRun: false,
    },
    actions: [],
  };
  return {
    id: uuid(objectId(target, "repeated-stack"), uuid.URL),
    update,
    create: { ...update, rule_type_id: ".es-query", consumer: "stackAlerts" },
  };
}
