import { once } from "node:events";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import kuery from "@cybernetex/kbn-es-query";
import { beforeAll, describe, expect, inject, onTestFinished, test } from "vitest";
import { repeatedStackRule, savedObjects } from "../../index-templates/kibana-objects.ts";
import { toKql } from "../../index-templates/kql.ts";
import { SAVED_QUERIES } from "../../index-templates/queries.ts";
import { findAll } from "../../store/store.ts";
import { logsOf, parseLines, ROOT, run, RUNS, sparktail } from "../support/cli.mjs";
import { driverStart, pythonFailure } from "../support/logs.ts";
import { ingest, writeTree } from "../support/pipeline.ts";
import { elasticStore } from "../support/stores.ts";

const url = inject("searchUrl");
const objectsFor = (target) => parseLines(savedObjects(target));
const OBJECTS = objectsFor({ prefix: "sparktail" });
const toQuery = (kql) => (kql ? kuery.toElasticsearchQuery(kuery.fromKueryExpression(kql)) : { match_all: {} });
const panelsOf = (objects) => JSON.parse(objects.at(-1).attributes.panelsJSON);

test("index-templates/kibana.ndjson has the objects that setup installs", async () => {
  await expect(savedObjects({ prefix: "sparktail" })).toMatchFileSnapshot(join(ROOT, "index-templates/kibana.ndjson"));
});

test("each object has the stamp and only the attributes that Kibana 8.12 takes, and its references resolve", () => {
  const SHAPES = {
    "index-pattern": ["8.0.0", "title name timeFieldName allowNoIndex fieldFormatMap"],
    search: ["8.0.0", "title description columns sort kibanaSavedObjectMeta"],
    query: ["8.0.0", "title description query filters"],
    dashboard: ["8.9.0", "title description panelsJSON optionsJSON timeRestore timeFrom timeTo kibanaSavedObjectMeta"],
  };
  const keys = OBJECTS.map(({ type, id }) => `${type} ${id}`);
  expect(new Set(keys).size).toBe(keys.length);
  for (const { type, attributes, references, typeMigrationVersion, coreMigrationVersion } of OBJECTS) {
    expect([typeMigrationVersion, Object.keys(attributes).join(" "), coreMigrationVersion]).toEqual([
      ...SHAPES[type],
      "8.8.0",
    ]);
    for (const reference of references) expect(keys).toContain(`${reference.type} ${reference.id}`);
    if (type === "search")
      expect(JSON.parse(attributes.kibanaSavedObjectMeta.searchSourceJSON).indexRefName).toBe(references[0].name);
  }
  const names = panelsOf(OBJECTS).map(
    ({ panelIndex, panelRefName, embeddableConfig }) =>
      `${panelIndex}:${panelRefName ?? embeddableConfig.attributes.references[0].name}`,
  );
  expect(OBJECTS.at(-1).references.map(({ name }) => name)).toEqual(names);
});

test("a second space shares no ID with the first", () => {
  const ids = new Set(OBJECTS.map(({ id }) => id));
  expect(objectsFor({ prefix: "sparktail", space: "ops" }).filter(({ id }) => ids.has(id))).toEqual([]);
  expect(repeatedStackRule({ prefix: "sparktail" }).id).toMatch(/^[\da-f]{8}-[\da-f]{4}-5/);
});

test("quotes in a value stay inside its KQL string", () => {
  expect(toQuery(toKql({ field: "a", is: ['x" or b: * or "\\'] }))).toMatchObject({
    bool: { should: [{ match_phrase: { a: 'x" or b: * or "\\' } }] },
  });
});

describe.skipIf(!url)("on the real search server", () => {
  let store, prefix, objects;
  const call = async (path, body) =>
    (
      await fetch(`${url}/${path}`, {
        method: "POST",
        headers: { "content-type": "application/json" },
        body: JSON.stringify(body),
      })
    ).json();
  const indexOf = (reference) =>
    objects.find(({ type, id }) => type === "index-pattern" && id === reference.id).attributes.title;
  const count = async (index, kql) => (await call(`${index}/_count`, { query: toQuery(kql) })).count;

  beforeAll(async () => {
    ({ store, prefix } = await elasticStore(url));
    await ingest(store, RUNS.map(logsOf));
    objects = objectsFor({ prefix });
  });

  test("every field that an object names is mapped, and those it groups by can be aggregated", async () => {
    const fieldsIn = (kql) => [...kql.matchAll(/([\w.@]+):/g)].map(([, field]) => field);
    const check = async (reference, shown, grouped = []) => {
      const { fields } = await call(`${indexOf(reference)}/_field_caps?fields=*`, {});
      expect(shown.filter((field) => !fields[field])).toEqual([]);
      expect(grouped.filter((field) => !Object.values(fields[field] ?? {})[0]?.aggregatable)).toEqual([]);
    };
    for (const { type, id, attributes, references } of objects) {
      if (type === "index-pattern")
        await check({ id }, Object.keys(JSON.parse(attributes.fieldFormatMap)), [attributes.timeFieldName]);
      if (type === "search")
        await check(references[0], [
          ...attributes.columns,
          ...fieldsIn(JSON.parse(attributes.kibanaSavedObjectMeta.searchSourceJSON).query.query),
        ]);
    }
    for (const { references, state } of panelsOf(objects).flatMap((panel) => panel.embeddableConfig.attributes ?? [])) {
      const { columns } = state.datasourceStates.formBased.layers.layer;
      await check(
        references[0],
        fieldsIn(state.query.query),
        Object.values(columns)
          .map(({ sourceField }) => sourceField)
          .filter((field) => field !== "___records___"),
      );
      expect(await count(indexOf(references[0]), state.query.query)).toBeGreaterThan(0);
    }
  });

  test.each(Object.keys(SAVED_QUERIES))("the KQL of %s finds what `search --saved` does", async (name) => {
    const { query } = objects.find(({ type, id }) => type === "query" && id === `${prefix}-${name}`).attributes.query;
    expect(await count(`${prefix}-events-*`, query)).toBe(
      (await findAll(store, "events", { where: SAVED_QUERIES[name].where })).length,
    );
  });

  test("each incident's link finds its dumps", async () => {
    const incidents = await findAll(store, "incidents", {});
    expect(incidents).toHaveLength(8);
    for (const incident of incidents)
      expect(
        await count(
          `${prefix}-events-*`,
          `${incident["evidence.query"]} and event.id: "${incident["evidence.event"]}"`,
        ),
      ).toBe(1);
  });

  test("the rule's aggregation finds five fresh failures, each counted once, and no backfill", async () => {
    const { store, prefix } = await elasticStore(url);
    const failures = (site, count, start?) =>
      Array.from({ length: count }, (_, tid) => pythonFailure(tid, tid, { site, start })).join("");
    const start = Date.now() - 3_600_000;
    await ingest(
      store,
      writeTree({
        "a.log": failures("late", 5, start) + failures("rare", 4, start),
        "driver.log": driverStart() + failures("rare", 4, start),
        "b.log": failures("backfilled", 9),
      }),
    );
    const { index, esQuery, timeField, termField, termSize, threshold, timeWindowSize, timeWindowUnit } =
      repeatedStackRule({ prefix }).create.params;
    const { aggregations } = await call(`${index}/_search`, {
      size: 0,
      query: {
        bool: {
          filter: [
            JSON.parse(esQuery).query,
            { range: { [timeField]: { gte: `now-${timeWindowSize}${timeWindowUnit}` } } },
          ],
        },
      },
      aggs: {
        groups: {
          terms: { field: termField, size: termSize },
          aggs: {
            enough: {
              bucket_selector: { buckets_path: { count: "_count" }, script: `params.count >= ${threshold[0]}` },
            },
            top: { top_hits: { size: 1 } },
          },
        },
      },
    });
    expect(aggregations.groups.buckets.map(({ top }) => top.hits.hits[0]._source["stack.site.function"])).toEqual([
      "late",
    ]);
  });
});

// Kibana itself can't be had here, so this checks only what is sent, and what is made of its faults.
describe("setup --kibana", () => {
  async function answering(answer) {
    const requests = [];
    const server = createServer(async (request, response) => {
      requests.push({ line: `${request.method} ${request.url}`, headers: request.headers, body: await text(request) });
      const [status, body] = answer(request.method, request.url);
      response.writeHead(status).end(JSON.stringify(body));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close());
    return { requests, address: `http://127.0.0.1:${server.address().port}` };
  }

  test("creates the rule once, and then updates it and keeps its connectors", async () => {
    let rule = null;
    const { requests, address } = await answering((method) =>
      method === "GET" ? [rule ? 200 : 404, rule ?? {}] : [200, { success: true }],
    );
    const setup = () => run(["setup", "--kibana", `${address}/s/ops`], { env: { SPARKTAIL_API_KEY: "a2V5" } });
    expect((await setup()).code).toBe(0);
    rule = { actions: [{ id: "pager", connector_type_id: ".slack", params: {} }] };
    await setup();
    const path = `/s/ops/api/alerting/rule/${repeatedStackRule({ prefix: "sparktail", space: "ops" }).id}`;
    const imported = "POST /s/ops/api/saved_objects/_import?overwrite=true";
    expect(requests.map(({ line }) => line)).toEqual([
      imported,
      `GET ${path}`,
      `POST ${path}`,
      imported,
      `GET ${path}`,
      `PUT ${path}`,
    ]);
    expect(requests[0]).toMatchObject({
      headers: { "kbn-xsrf": "true", authorization: "ApiKey a2V5" },
      body: expect.stringContaining('name="file"; filename="sparktail.ndjson"'),
    });
    const update = JSON.parse(requests[5].body);
    expect([Object.keys(update).sort(), update.actions]).toEqual([
      ["actions", "name", "params", "schedule", "tags"],
      [{ id: "pager", params: {} }],
    ]);
  });

  test("a 200 that reports a failure is one", async () => {
    const { address } = await answering(() => [
      200,
      { success: false, errors: [{ type: "search", id: "x", error: { type: "missing_references" } }] },
    ]);
    expect(await run(["setup", "--kibana", address])).toMatchObject({
      code: 1,
      stderr: expect.stringContaining("search x (missing_references)"),
    });
  });

  test.runIf(process.env.KIBANA_URL)("imports into the Kibana at KIBANA_URL, twice", async () => {
    for (let time = 0; time < 2; time++)
      expect((await sparktail("setup", "--kibana", process.env.KIBANA_URL)).stderr).toContain(
        `Installed ${OBJECTS.length} saved objects`,
      );
  });
});
