/** Conditions on documents, as data. Each store, and Kibana, gets its own form from this. */
import type { Collection, FieldName } from "./fields.ts";

export type Value = string | number | boolean;

export type Filter<C extends Collection = Collection> =
  | { all: Filter<C>[] }
  | { any: Filter<C>[] }
  | { not: Filter<C> }
  | { field: FieldName<C>; is: readonly Value[] }
  | { field: FieldName<C>; exists: true }
  /** `from` is included and `before` is not. */
  | { field: FieldName<C>; from?: Value; before?: Value }
  /** An event's message has these words, in this order. Case and punctuation don't count. */
  | { phrase: string };

export const is = <C extends Collection>(field: FieldName<C>, ...values: Value[]): Filter<C> => ({ field, is: values });

export const all = <C extends Collection>(...filters: (Filter<C> | undefined | false)[]): Filter<C> => ({
  all: filters.filter((filter) => filter !== undefined && filter !== false),
});
