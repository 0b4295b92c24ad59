/** The dashboard, with its Lens panels by value. */
import type { Collection, FieldName } from "./fields.ts";
import { all, type Filter, is } from "./filter.ts";
import { toKql } from "./kql.ts";
import { BUSY_THREADS, FAILURES } from "./queries.ts";

export interface Reference {
  type: string;
  id: string;
  name: string;
}

type Columns = Record<string, object>;

const LAYER = "layer";
const LAYER_REFERENCE = `indexpattern-datasource-layer-${LAYER}`;

const count = (label: string): object => ({
  label,
  customLabel: true,
  operationType: "count",
  sourceField: "___records___",
  dataType: "number",
  isBucketed: false,
  scale: "ratio",
});
const metric = (label: string, operationType: string, sourceField: string, dataType: string): object => ({
  label,
  customLabel: true,
  operationType,
  sourceField,
  dataType,
  isBucketed: false,
  scale: "ratio",
});
const terms = (label: string, sourceField: FieldName<"events">, size: number, dataType = "string"): object => ({
  label,
  customLabel: true,
  operationType: "terms",
  sourceField,
  dataType,
  isBucketed: true,
  scale: "ordinal",
  params: {
    size,
    orderBy: { type: "column", columnId: "count" },
    orderDirection: "desc",
    otherBucket: false,
    missingBucket: dataType === "string",
  },
});
const overTime = {
  label: "Time",
  operationType: "date_histogram",
  sourceField: "@timestamp",
  dataType: "date",
  isBucketed: true,
  scale: "interval",
  params: { interval: "auto" },
};

const datatable = (columns: Columns): object => ({
  layerId: LAYER,
  layerType: "data",
  columns: Object.keys(columns).map((columnId) => ({ columnId })),
});
const stackedBars = (): object => ({
  preferredSeriesType: "bar_stacked",
  legend: { isVisible: true, position: "right" },
  valueLabels: "hide",
  layers: [
    {
      layerId: LAYER,
      layerType: "data",
      seriesType: "bar_stacked",
      xAccessor: "x",
      splitAccessor: "split",
      accessors: ["count"],
    },
  ],
});

interface Chart {
  title: string;
  of: Collection;
  where: Filter<"events"> | Filter<"tasks">;
  type: "lnsDatatable" | "lnsXY";
  columns: Columns;
  grid: [x: number, y: number, w: number, h: number];
}

const CHARTS: Chart[] = [
  {
    title: "Top stacks across runs",
    of: "events",
    where: { any: [FAILURES, BUSY_THREADS] },
    type: "lnsDatatable",
    columns: {
      print: terms("Fingerprint", "stack.fingerprint", 25),
      error: terms("Error", "error.type", 1),
      wait: terms("Wait", "stack.wait", 1),
      site: terms("Your function", "stack.site.function", 1),
      count: count("Events"),
      runs: metric("Runs", "unique_count", "spark.run.id", "number"),
      last: metric("Last seen", "max", "@timestamp", "date"),
    },
    grid: [0, 14, 48, 14],
  },
  {
    title: "Waits over time",
    of: "events",
    where: all(BUSY_THREADS, { not: is("stack.wait", "none") }),
    type: "lnsXY",
    columns: { split: terms("Wait", "stack.wait", 6), x: overTime, count: count("Threads") },
    grid: [0, 28, 24, 14],
  },
  {
    title: "Failures by stage and executor",
    of: "tasks",
    where: is<"tasks">("state", "failed"),
    type: "lnsXY",
    columns: {
      x: terms("Stage", "spark.stage.id", 20, "number"),
      split: terms("Executor", "spark.executor.id", 10),
      count: count("Failed tasks"),
    },
    grid: [24, 28, 24, 14],
  },
];

function lensPanel(
  { title, of, where, type, columns, grid: [x, y, w, h] }: Chart,
  panelIndex: string,
  idOf: (name: string) => string,
): object {
  const state = {
    query: { language: "kuery", query: toKql(where as Filter<"events">) },
    filters: [],
    visualization: type === "lnsXY" ? stackedBars() : datatable(columns),
    datasourceStates: {
      formBased: { layers: { [LAYER]: { columnOrder: Object.keys(columns), columns, incompleteColumns: {} } } },
    },
  };
  const references = [{ type: "index-pattern", id: idOf(of), name: LAYER_REFERENCE }];
  return {
    type: "lens",
    panelIndex,
    title,
    gridData: { x, y, w, h, i: panelIndex },
    embeddableConfig: {
      enhancements: {},
      attributes: { title: "", type: "lens", visualizationType: type, references, state },
    },
  };
}

export function dashboard(idOf: (name: string) => string): { attributes: object; references: Reference[] } {
  const stuck = {
    type: "search",
    panelIndex: "stuck",
    panelRefName: "panel_stuck",
    gridData: { x: 0, y: 0, w: 48, h: 14, i: "stuck" },
    embeddableConfig: { enhancements: {} },
  };
  return {
    attributes: {
      title: "sparktail: hangs and failures",
      description: "Stuck tasks, top stacks across runs, waits over time, and failures by stage and executor",
      panelsJSON: JSON.stringify([stuck, ...CHARTS.map((chart, index) => lensPanel(chart, `chart${index}`, idOf))]),
      optionsJSON: JSON.stringify({ useMargins: true, hidePanelTitles: false }),
      timeRestore: true,
      timeFrom: "now-7d",
      timeTo: "now",
      kibanaSavedObjectMeta: {
        searchSourceJSON: JSON.stringify({ query: { language: "kuery", query: "" }, filter: [] }),
      },
    },
    references: [
      { type: "search", id: idOf("stuck-tasks"), name: "stuck:panel_stuck" },
      ...CHARTS.map(({ of }, index) => ({
        type: "index-pattern",
        id: idOf(of),
        name: `chart${index}:${LAYER_REFERENCE}`,
      })),
    ],
  };
}
