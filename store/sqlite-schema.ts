import { COLLECTIONS, type Collection, type FieldType, fieldsOf } from "../index-templates/fields.ts";

/** Kept in `user_version`. A change of the schema raises it and brings a migration. */
export const SQLITE_FORMAT = 1;
/** "spkt", which tells our files from other databases. */
export const APPLICATION_ID = 0x73706b74;

export const quote = (name: string): string => `"${name}"`;
export const isList = (type: FieldType): boolean => type.endsWith("s");

const sqlType = (type: FieldType): string => (type === "long" || type === "boolean" ? "INTEGER" : "TEXT");

const INDEXES: [Collection, columns: string[], where?: string][] = [
  ["events", ["@timestamp"]],
  ["events", ["spark.run.id", "@timestamp"]],
  // Covers the counts of stacks, so that they never read a message.
  [
    "events",
    [
      "stack.fingerprint",
      "spark.run.id",
      "stack.kind",
      "stack.wait",
      "log.level",
      "spark.role",
      "spark.task.id",
      "@timestamp",
    ],
    '"stack.fingerprint" IS NOT NULL',
  ],
  ["events", ["event.ingested"], '"stack.fingerprint" IS NOT NULL'],
  ["events", ["spark.condition", "@timestamp"], '"spark.condition" IS NOT NULL'],
  ["tasks", ["spark.run.id", "state", "spark.stage.id"]],
  ["incidents", ["spark.run.id"]],
  ["runs", ["@timestamp"]],
  ["facts", ["spark.run.id"]],
];

function table(collection: Collection): string {
  // A filter on a column that follows long text would have to read past that text.
  const isLong = ([name]: [string, unknown]): number => Number(name === "message" || name === "body");
  const columns = fieldsOf(collection)
    .sort((a, b) => isLong(a) - isLong(b))
    .map(([name, { type }]) => `${quote(name)} ${sqlType(type)}${name === "event.id" ? " NOT NULL UNIQUE" : ""}`);
  return `CREATE TABLE ${collection} (row INTEGER PRIMARY KEY, version INTEGER NOT NULL, day TEXT, ${columns.join(", ")});`;
}

export const SCHEMA = [
  ...COLLECTIONS.map(table),
  ...INDEXES.map(
    ([collection, columns, where], number) =>
      `CREATE INDEX by_${number} ON ${collection} (${columns.map(quote).join(", ")})${where ? ` WHERE ${where}` : ""};`,
  ),
  // The same words as Elasticsearch's analyzer finds. New rows are added in bulk at commit, which is several times
  // faster than a trigger; `worded` says how far that has got.
  `CREATE VIRTUAL TABLE words USING fts5(message, content=events, content_rowid=row, columnsize=0, tokenize="unicode61 remove_diacritics 0 categories 'L* N* M* Co'");
   CREATE TABLE worded (row INTEGER NOT NULL);
   INSERT INTO worded VALUES (0);
   CREATE TRIGGER reword AFTER UPDATE OF message ON events WHEN old.message != new.message AND old.row <= (SELECT row FROM worded) BEGIN
     INSERT INTO words (words, rowid, message) VALUES ('delete', old.row, old.message);
     INSERT INTO words (rowid, message) VALUES (new.row, new.message);
   END;
   CREATE TRIGGER unword AFTER DELETE ON events WHEN old.row <= (SELECT row FROM worded) BEGIN
     INSERT INTO words (words, rowid, message) VALUES ('delete', old.row, old.message);
     UPDATE worded SET row = min(row, (SELECT coalesce(max(row), 0) FROM events));
   END;`,
  `PRAGMA application_id = ${APPLICATION_ID}; PRAGMA user_version = ${SQLITE_FORMAT};`,
].join("\n");

export const INDEX_WORDS = `
  INSERT INTO words (rowid, message) SELECT row, message FROM events WHERE row > (SELECT row FROM worded);
  UPDATE worded SET row = max(row, (SELECT coalesce(max(row), 0) FROM events));`;
