/** Rows as one array for each field, which is several times smaller as JSON. */
import type { Columns } from "./model.ts";

export function toColumns<Row extends object>(rows: readonly Row[]): Columns<Row> {
  const names = new Set<keyof Row>();
  for (const row of rows) for (const name in row) names.add(name);
  return Object.fromEntries([...names].map((name) => [name, rows.map((row) => row[name] ?? null)])) as Columns<Row>;
}

export function toRows<Row extends object>(columns: Columns<Row>): Row[] {
  const rows: Record<string, unknown>[] = [];
  for (const [name, values] of Object.entries<unknown[]>(columns)) {
    values.forEach((value, index) => ((rows[index] ??= {})[name] = value ?? undefined));
  }
  return rows as Row[];
}
