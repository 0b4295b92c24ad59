import { type Collection, type Field, FIELDS } from "../index-templates/fields.ts";
import type { Filter, Value } from "../index-templates/filter.ts";
import { isList, quote } from "./sqlite-schema.ts";

export type Parameter = string | number | null;

const bindable = (value: Value): Parameter => (typeof value === "boolean" ? Number(value) : value);

/** Adds the values to `parameters`. A field that a document lacks makes a condition false, never null. */
export function toSql<C extends Collection>(
  collection: C,
  filter: Filter<C> | undefined,
  parameters: Parameter[],
): string {
  const join = (filters: Filter<C>[], operator: string, empty: string): string =>
    filters.length === 0 ? empty : `(${filters.map((each) => toSql(collection, each, parameters)).join(operator)})`;
  if (!filter) return "1";
  if ("all" in filter) return join(filter.all, " AND ", "1");
  if ("any" in filter) return join(filter.any, " OR ", "0");
  if ("not" in filter) return `NOT coalesce(${toSql(collection, filter.not, parameters)}, 0)`;
  if ("phrase" in filter) {
    parameters.push(`"${filter.phrase.replaceAll(/["\0]/g, " ")}"`);
    return "row IN (SELECT rowid FROM words WHERE words MATCH ?)";
  }

  const column = quote(filter.field);
  if ("exists" in filter) return `${column} IS NOT NULL`;
  if ("is" in filter) {
    const values = filter.is.map(bindable);
    parameters.push(values.length === 1 ? values[0]! : JSON.stringify(values));
    const test = values.length === 1 ? "= ?" : "IN (SELECT value FROM json_each(?))";
    const { type } = (FIELDS[collection] as Record<string, Field>)[filter.field]!;
    return isList(type)
      ? `EXISTS (SELECT 1 FROM json_each(${column}) AS item WHERE item.value ${test})`
      : `${column} ${test}`;
  }
  const bounds = (
    [
      [">=", filter.from],
      ["<", filter.before],
    ] as const
  ).filter(([, value]) => value !== undefined);
  parameters.push(...bounds.map(([, value]) => bindable(value!)));
  return bounds.length === 0 ? "1" : `(${bounds.map(([operator]) => `${column} ${operator} ?`).join(" AND ")})`;
}
