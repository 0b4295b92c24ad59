/** Every stored field, declared once. The mappings, the SQLite schema and docs/fields.md follow from this. */

interface ValueOf {
  keyword: string;
  keywords: string[];
  text: string;
  long: number;
  longs: number[];
  /** ISO 8601 in UTC, with milliseconds. */
  date: string;
  boolean: boolean;
  /** Text that is kept but not searchable. */
  note: string;
  notes: string[];
}

export type FieldType = keyof ValueOf;
export type Field = { type: FieldType; about: string };

const field = <T extends FieldType>(type: T, about: string): { type: T; about: string } => ({ type, about });

const identity = {
  "event.id": field("keyword", "The document's ID"),
  "@timestamp": field("date", "When it happened or began"),
};

const application = {
  "spark.run.id": field("keyword", "The application ID, with `_attemptN` for a YARN retry; `unknown-…` without one"),
  "spark.app.id": field("keyword", "Spark's application ID, where known"),
};

const process = {
  "spark.role": field("keyword", "`driver` or `executor`"),
  "spark.executor.id": field("keyword", "Executor ID"),
  "spark.session": field("keyword", "The stream, and the Spark session within it, that this came from"),
};

const task = {
  "spark.job.id": field("long", "Job ID"),
  "spark.stage.id": field("long", "Stage ID"),
  "spark.stage.attempt": field("long", "Stage attempt"),
  "spark.task.id": field("long", "The TID"),
  "spark.task.index": field("long", "Index in the task set, which is not always the partition"),
  "spark.task.attempt": field("long", "Task attempt"),
  "spark.task.partition": field("long", "Partition"),
};

const attempt = {
  "spark.app.name": field("keyword", "The application's name"),
  state: field("keyword", "`running`, `finished`, `failed` or `killed`"),
  reason: field("keyword", "Why it failed or was killed"),
  "event.start": field("date", "When it started"),
  "event.end": field("date", "When it ended"),
  duration_ms: field("long", "How long it ran, or has run so far"),
};

const stack = {
  "process.pid": field("long", "The Python worker's PID, where the evidence leaves one"),
  "stack.runtime": field("keyword", "`jvm` or `python`"),
  "stack.site.function": field("keyword", "The innermost frame of the user's code: its function"),
  "stack.site.file": field("keyword", "Its file"),
  "stack.site.line": field("long", "Its line"),
  "stack.through": field("keyword", "The library call that the site makes, such as `requests.get`"),
  "stack.wait": field("keyword", "`socket`, `lock`, `subprocess`, `sleep`, `python-worker`, `idle` or `none`"),
  "stack.fingerprint": field("keyword", "The same for the same fault in any run"),
};

/** State that sparktail keeps for itself, as JSON. */
const internal = { ...identity, body: field("note", "JSON") };

export const FIELDS = {
  events: {
    ...identity,
    "event.ingested": field("date", "When it was stored"),
    "event.sequence": field("long", "Orders the events of one stream"),
    message: field("text", "The text after the layout's prefix, with all its lines"),
    "log.level": field("keyword", "`TRACE`, `DEBUG`, `INFO`, `WARN`, `ERROR` or `FATAL`"),
    "log.logger": field("keyword", "Logger name"),
    "log.file.path": field("keyword", "The stream's file; rolled files carry the name of the active one"),
    "log.flags": field("keywords", "`estimated-time` if the record has no time; `split` for part of an oversized one"),
    "log.context": field("note", "As JSON, the context values of a JSON record that its message lacks"),
    "process.thread.name": field("keyword", "Thread name"),
    ...application,
    ...process,
    ...task,
    "spark.task.basis": field("keyword", "`stated` or `inferred`"),
    "spark.task.candidates": field("longs", "The TIDs that a stack may belong to, the known one included"),
    "spark.condition": field(
      "keyword",
      "`worker-crash`, `idle-timeout`, `lost-executor`, `out-of-memory`, `arrow-fallback` or `deadlock`",
    ),
    "error.type": field("keyword", "The error that the user's code raised, not the wrapper around it"),
    "error.message": field("text", "Its message, up to 1,000 characters"),
    "error.chain": field("keywords", "The types in the chain, from the outermost to the root cause"),
    "error.root.type": field("keyword", "The root cause's type"),
    "error.root.message": field("note", "The root cause's message"),
    "stack.kind": field("keyword", "`exception`, `dump` or `dump-header`"),
    "stack.dump.id": field("keyword", "Joins the threads of one dump, and its header where that is sure"),
    "stack.torn": field("boolean", "The text is cut or mixed with another writer's"),
    ...stack,
  },
  tasks: {
    ...identity,
    ...application,
    ...process,
    ...task,
    ...attempt,
    "spark.stage.tasks": field("long", "How many tasks the stage attempt has"),
  },
  incidents: {
    ...identity,
    ...application,
    ...process,
    ...task,
    ...attempt,
    ...stack,
    verdict: field("keyword", "`stuck` or `suspect`"),
    summary: field("text", "The finding in one sentence"),
    advice: field("notes", "What to do about it"),
    "evidence.dumps": field("long", "Dumps that show the stack"),
    "evidence.event": field("keyword", "The ID of the latest such dump"),
    "evidence.query": field("keyword", "KQL that finds its dumps among the events; Kibana shows it as a link"),
    "evidence.sites": field("keywords", "The possible sites, where hung tasks cannot be told apart"),
    "evidence.siblings": field("long", "Other tasks in the stage attempt"),
    "evidence.siblings_finished": field("long", "Those that finished"),
    "evidence.sibling_median_ms": field("long", "Their median duration"),
  },
  runs: {
    ...identity,
    ...application,
    "spark.app.name": attempt["spark.app.name"],
    "spark.version": field("keyword", "Spark version"),
    "event.start": field("date", "Its first record"),
    "event.end": field("date", "How far its logs are known to be complete"),
    duration_ms: field("long", "The time between those"),
    outcome: field("keyword", "`succeeded`, `failed`, `running` (being followed) or `unknown`"),
    followed_at: field("date", "When a follower or shipper had last read its logs to their ends"),
    "tasks.started": field("long", "Task attempts started"),
    "tasks.failed": field("long", "Task attempts that failed"),
    "tasks.running": field("long", "Task attempts that have not ended"),
    "incidents.stuck": field("long", "Incidents with the verdict `stuck`"),
    "incidents.suspect": field("long", "Incidents with the verdict `suspect`"),
    stuck_after_ms: field("long", "The threshold that its incidents were judged under"),
    gaps: field("notes", "What the logs lack for a verdict; absent if nothing"),
  },
  facts: {
    ...internal,
    "spark.run.id": application["spark.run.id"],
    links: field("keywords", "Names under which other streams of the same run know this one"),
  },
  checkpoints: internal,
  /** Settings such as the retention, and what has been alerted. */
  state: { ...internal, kind: field("keyword", "What the body is") },
} as const satisfies Record<string, Record<string, Field>>;

export type Collection = keyof typeof FIELDS;
export const COLLECTIONS = Object.keys(FIELDS) as Collection[];

export type FieldName<C extends Collection> = keyof (typeof FIELDS)[C] & string;

type Value<F> = F extends Field ? ValueOf[F["type"]] : never;
/** Some fields of a document, flat, under their dotted names. */
export type Fields<C extends Collection> = { -readonly [N in keyof (typeof FIELDS)[C]]?: Value<(typeof FIELDS)[C][N]> };
export type Doc<C extends Collection = Collection> = Fields<C> & { "event.id": string; "@timestamp": string };

export const fieldsOf = (collection: Collection): [string, Field][] => Object.entries<Field>(FIELDS[collection]);
