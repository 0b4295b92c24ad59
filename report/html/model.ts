/** What the file carries to the page. Times are milliseconds since the epoch, unless they come in a stored document. */
import type { TaskState } from "../../enrich/tasks.ts";
import type { Owner } from "../../enrich/user-code.ts";
import type { Doc } from "../../index-templates/fields.ts";
import type { StackRow } from "../../store/post-mortem.ts";

export type Health = "stuck" | "failed" | "suspect" | "errors" | "unknown" | "running" | "healthy";

export interface RunSummary {
  run: Doc<"runs">;
  health: Health;
  headline: string;
  /** The wait and the line of its worst incident. */
  where?: string;
  /** What evidence is missing. */
  doubts: string[];
  /** The ID of the element that holds its `RunDetail`, if there was room for one. */
  detail?: string;
}

export interface GridRow extends StackRow {
  /** One for each of the overview's runs. */
  counts: number[];
  /** The index of the first run that had it; -1 if that is older than the runs shown. */
  began: number;
}

export interface Overview {
  version: string;
  written: number;
  /** Oldest first. */
  runs: RunSummary[];
  grid: GridRow[];
  /** Where it summarises. */
  notes: string[];
}

export interface Frame {
  function: string;
  file: string;
  line?: number;
  owner: Owner;
  package: string;
}

/** An event, cut down to what the page shows. */
export interface Excerpt {
  id: string;
  time: number;
  process: string;
  text: string;
  /** Characters left off the end of the text. */
  cut?: number;
  level?: string;
  thread?: string;
  /** For a stack: its fault in words, its error's message, and its index in `RunDetail.stacks`. */
  fault?: string;
  error?: string;
  stack?: number;
}

/** Incidents with the same verdict on the same line. Threads are indices in `RunDetail.excerpts`. */
export interface Finding {
  incident: Doc<"incidents">;
  /** How many incidents there are beside that one. */
  alike: number;
  alikeTids: number[];
  jvm: number[];
  python: number[];
}

export interface Failure {
  /** Absent for tasks that failed with no stack, which are grouped by their reason. */
  fingerprint?: string;
  title: string;
  message?: string;
  rootCause?: string;
  inUserCode: boolean;
  count: number;
  first: number;
  last: number;
  /** The first few. */
  tids: number[];
  /** An index in `RunDetail.excerpts`. */
  example?: number;
}

export interface Task {
  tid: number;
  state: TaskState;
  executor?: string;
  /** An index in `RunDetail.stages`. */
  stage?: number;
  index?: number;
  attempt?: number;
  start?: number;
  /** For a running task, so far. */
  duration?: number;
  reason?: string;
  verdict?: string;
}

export type Columns<Row> = { [Name in keyof Row]-?: (Row[Name] | null)[] };

export interface Stage {
  id: number;
  attempt?: number;
  job?: number;
  start?: number;
  end?: number;
  tasks: number;
  failed: number;
}

export interface LogEntry {
  excerpt: number;
  /** The same stack in several dumps is one entry. */
  repeats: number;
  last: number;
  /** It may belong to another task. */
  unsure?: true;
}

export interface TaskLog {
  entries: LogEntry[];
  /** Events left out of the middle. */
  skipped: number;
}

export interface Sample {
  threads: "Python workers" | "Executor JVMs" | "Driver";
  stack: number;
  wait: string;
  count: number;
}

export interface RunDetail {
  findings: Finding[];
  /** The most frequent first. */
  failures: Failure[];
  /** Counts of events, by `spark.condition`. */
  conditions: Record<string, number>;
  tasks: Columns<Task>;
  stages: Stage[];
  /** By TID. A task that is absent had no room. */
  logs: Record<number, TaskLog>;
  samples: Sample[];
  /** When a busy thread was dumped, by executor ID or `driver`. */
  dumpTimes: [process: string, times: number[]][];
  excerpts: Excerpt[];
  /** Indices in `frames`, innermost first. */
  stacks: number[][];
  frames: Frame[];
  /** Where each part of the page summarises. */
  notes: Record<"findings" | "timeline" | "flame" | "failures", string[]>;
}
