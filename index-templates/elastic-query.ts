import type { Collection } from "./fields.ts";
import type { Filter } from "./filter.ts";

export function toElastic<C extends Collection>(filter: Filter<C> | undefined): object {
  if (!filter) return { match_all: {} };
  if ("all" in filter) return { bool: { filter: filter.all.map(toElastic) } };
  if ("any" in filter)
    return filter.any.length > 0
      ? { bool: { should: filter.any.map(toElastic), minimum_should_match: 1 } }
      : { match_none: {} };
  if ("not" in filter) return { bool: { must_not: toElastic(filter.not) } };
  if ("phrase" in filter) return { match_phrase: { message: filter.phrase } };
  if ("exists" in filter) return { exists: { field: filter.field } };
  if ("is" in filter) return { terms: { [filter.field]: filter.is } };
  return { range: { [filter.field]: { gte: filter.from, lt: filter.before } } };
}
