import type { Collection } from "./fields.ts";
import type { Filter, Value } from "./filter.ts";

const literal = (value: Value): string =>
  typeof value === "string" ? `"${value.replaceAll(/["\\]/g, "\\$&")}"` : String(value);

/** The filter in Kibana's query language. */
export function toKql<C extends Collection>(filter: Filter<C>, nested = false): string {
  const join = (parts: string[], operator: string): string =>
    nested && parts.length > 1 ? `(${parts.join(operator)})` : parts.join(operator);
  if ("all" in filter)
    return join(
      filter.all.map((each) => toKql(each, true)),
      " and ",
    );
  if ("any" in filter)
    return join(
      filter.any.map((each) => toKql(each, true)),
      " or ",
    );
  if ("not" in filter) return `not ${toKql(filter.not, true)}`;
  if ("phrase" in filter) return `message: ${literal(filter.phrase)}`;
  const { field } = filter;
  if ("exists" in filter) return `${field}: *`;
  if ("is" in filter)
    return `${field}: ${filter.is.length === 1 ? literal(filter.is[0]!) : `(${filter.is.map(literal).join(" or ")})`}`;
  const { from, before } = filter;
  return join(
    [
      ...(from === undefined ? [] : [`${field} >= ${literal(from)}`]),
      ...(before === undefined ? [] : [`${field} < ${literal(before)}`]),
    ],
    " and ",
  );
}
