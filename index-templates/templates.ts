import { type Collection, type FieldType, fieldsOf } from "./fields.ts";

/** The version of the indices' format. A change of mappings raises it. */
export const INDEX_FORMAT = 1;

const MAPPINGS: Record<FieldType, object> = {
  // A longer keyword can pass Lucene's limit of 32,766 bytes, which rejects the whole document.
  keyword: { type: "keyword", ignore_above: 8191 },
  keywords: { type: "keyword", ignore_above: 8191 },
  text: { type: "text", analyzer: "spark_words", norms: false },
  long: { type: "long" },
  longs: { type: "long" },
  date: { type: "date" },
  boolean: { type: "boolean" },
  note: { type: "text", index: false },
  notes: { type: "text", index: false },
};

// The standard analyzer keeps java.lang.OutOfMemoryError as one word.
const ANALYSIS = {
  tokenizer: { spark_words: { type: "char_group", tokenize_on_chars: ["whitespace", "punctuation", "symbol"] } },
  analyzer: { spark_words: { tokenizer: "spark_words", filter: ["lowercase"] } },
};

/** Events go to one index a day. The others are rewritten under their IDs, so each has one index. */
export const indexName = (prefix: string, collection: Collection, day?: string): string =>
  day ? `${prefix}-${collection}-${day}` : `${prefix}-${collection}`;

export const indexPattern = (prefix: string, collection: Collection): string =>
  indexName(prefix, collection, collection === "events" ? "*" : undefined);

export function indexTemplate(prefix: string, collection: Collection): object {
  const fields = fieldsOf(collection);
  return {
    index_patterns: [indexPattern(prefix, collection)],
    priority: 600,
    version: INDEX_FORMAT,
    _meta: { managed_by: "sparktail" },
    template: {
      settings: {
        analysis: ANALYSIS,
        "index.query.default_field": fields
          .filter(([, { type }]) => /^(text|keyword)/.test(type))
          .map(([name]) => name),
      },
      mappings: {
        dynamic: false,
        _meta: { format: INDEX_FORMAT },
        properties: Object.fromEntries(fields.map(([name, { type }]) => [name, MAPPINGS[type]])),
      },
    },
  };
}
