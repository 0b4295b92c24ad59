import { describe, expect, test } from "vitest";
import { findings, readTree, treeOf } from "./support/pipeline.ts";
import { CUSTOM_PATTERN, inCustomPattern, LAYOUTS, PLACES, WRAPPERS } from "./support/rewrites.ts";

const mapTexts = (tree, rewrite) =>
  Object.fromEntries(Object.entries(tree).map(([path, text]) => [path, rewrite(text)]));

describe.each(["hang-http-3.5", "hang-builtin-4.1", "hang-json-4.0", "failures-3.5"])(
  "%s gives the same findings",
  async (run) => {
    const tree = treeOf(run);
    const clean = findings(await readTree(tree));

    test.each(Object.keys(WRAPPERS))("in %s", async (name) => {
      expect(findings(await readTree(mapTexts(tree, WRAPPERS[name])))).toEqual(clean);
    });

    test.each(Object.keys(LAYOUTS))("in the layout %s", async (name) => {
      const result = await readTree(mapTexts(tree, LAYOUTS[name]));
      expect(findings(result)).toEqual(clean);
      expect(result.stored.unknownLines.size).toBe(0);
    });

    test("with --pattern", async () => {
      expect(findings(await readTree(mapTexts(tree, inCustomPattern), { pattern: CUSTOM_PATTERN }))).toEqual(clean);
    });

    test.each(Object.keys(PLACES))("from %s, in one run", async (name) => {
      const { app, tree: placed } = PLACES[name](tree);
      const result = await readTree(placed);
      expect(findings(result)).toEqual(clean);
      expect(result.failures).toEqual([]);
      expect(result.runs.map((each) => each["spark.app.id"])).toEqual([app]);
      expect(
        result.events.filter(
          (event) => event["spark.app.id"] !== app || /hunter2|LogType|LogLength/.test(event.message),
        ),
      ).toEqual([]);
    });
  },
);

test("an unknown layout still has its stacks reassembled, and is reported", async () => {
  const tree = treeOf("failures-3.5");
  const result = await readTree(mapTexts(tree, inCustomPattern));
  expect(Object.keys(findings(result).fingerprints).sort()).toEqual(
    Object.keys(findings(await readTree(tree)).fingerprints).sort(),
  );
  expect(result.stored.unknownLines.size).toBe(3);
});

test("a lone executor log with no IDs gives its verdict, and --app and --executor name it", async () => {
  const text = treeOf("hang-http-3.5")["work/app-20270102144607-0000/1/stderr"].replace(
    /^[^]*?Starting executor ID.*\n/,
    "",
  );
  const verdict = { verdict: "stuck", "spark.task.id": 13, "stack.site.function": "call_llm" };
  const lone = await readTree({ "copy.txt": text });
  expect(lone.incidents).toMatchObject([verdict]);
  expect(lone.incidents[0]["spark.app.id"]).toBeUndefined();
  expect((await readTree({ "copy.txt": text }, { app: "mine", executor: "7" })).incidents).toMatchObject([
    { ...verdict, "spark.app.id": "mine", "spark.executor.id": "7" },
  ]);
});

test("--app does not override an ID that the logs have", async () => {
  expect((await readTree(treeOf("hang-http-3.5"), { app: "mine" })).runs).toMatchObject([
    { "spark.app.id": "app-20270102144607-0000" },
  ]);
});

test("a driver that logs in another zone than its executors changes no verdict", async () => {
  const tree = treeOf("hang-http-3.5");
  const { incidents } = await readTree({
    ...tree,
    "driver.log": tree["driver.log"].replaceAll(/^(\S+) 14:/gm, "$1 09:"),
  });
  expect(incidents).toMatchObject([{ verdict: "stuck", "spark.task.id": 13, duration_ms: 76_000 }]);
});

test("local dump headers between UTC JSON records are read in the zone that fits", async () => {
  const tree = treeOf("hang-json-4.0");
  const path = "work/app-20270102145126-0000/0/stderr";
  const { incidents } = await readTree({ [path]: tree[path].replaceAll("_14", "_16").replaceAll("02 14:", "02 16:") });
  expect(incidents).toEqual(
    (await readTree({ [path]: tree[path] })).incidents.map(({ duration_ms }) =>
      expect.objectContaining({ duration_ms }),
    ),
  );
});
