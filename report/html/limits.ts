/** What keeps the file small enough to attach. The page says so wherever one of these applies. */

export interface RunLimits {
  /** On the timeline. */
  tasks: number;
  /** Tasks whose events are included. */
  taskLogs: number;
  /** Of events before compression, after which no more tasks get theirs. */
  eventBytes: number;
  findings: number;
  failures: number;
  /** Dumped threads read for the flame graph, and the distinct stacks that it keeps. */
  dumps: number;
  stacks: number;
}

export const ONLY_RUN: RunLimits = {
  tasks: 200_000,
  taskLogs: 10_000,
  eventBytes: 7_000_000,
  findings: 20,
  failures: 200,
  dumps: 200_000,
  stacks: 2000,
};

export const ONE_OF_MANY: RunLimits = {
  tasks: 20_000,
  taskLogs: 2000,
  eventBytes: 1_500_000,
  findings: 10,
  failures: 50,
  dumps: 20_000,
  stacks: 500,
};

export const MAX_RUNS = 100;
export const MAX_GRID_ROWS = 100;
/** Runs get their detail until there are this many, or they take this much of the file. */
export const MAX_DETAILED_RUNS = 30;
export const MAX_DETAIL_BYTES = 7_000_000;

export const MAX_EVENT_CHARS = 20_000;
/** Of a task's events, this many from the start and as many from the end. */
export const EVENTS_AT_EACH_END = 20;
/** How many tasks a finding or a failure links to. */
export const MAX_LINKED_TASKS = 20;
/** Of one runtime, beside a finding. */
export const MAX_THREADS = 8;
