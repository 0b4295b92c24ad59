import type { Database, Statement } from "better-sqlite3";
import { type Collection, FIELDS } from "../index-templates/fields.ts";
import type { Parameter } from "./sqlite-filter.ts";
import { quote } from "./sqlite-schema.ts";
import type { Stored } from "./store.ts";

/** How a row's version has to compare with the stored one's to replace it. */
export type Over = ">" | ">=";

/** A list of columns. Each has its own statements, as binding forty nulls costs more than the insert. */
class Shape {
  readonly statements: Partial<Record<Over | "new", Statement>> = {};
  private readonly longer = new Map<string, Shape>();

  constructor(readonly columns: readonly string[]) {}

  with(column: string): Shape {
    let shape = this.longer.get(column);
    if (!shape) this.longer.set(column, (shape = new Shape([...this.columns, column])));
    return shape;
  }
}

const toParameter = (value: unknown): Parameter =>
  typeof value === "object" ? JSON.stringify(value) : typeof value === "boolean" ? Number(value) : (value as Parameter);

/** Writes the documents of one collection as rows. */
export class RowWriter {
  private readonly bare = new Shape(["version", "day"]);
  private readonly fields: Set<string>;

  constructor(
    private readonly db: Database,
    private readonly collection: Collection,
  ) {
    this.fields = new Set(Object.keys(FIELDS[collection]));
  }

  /** False if the stored row stays. */
  write({ doc, version, day }: Stored<Collection>, over: Over): boolean {
    const parameters: Parameter[] = [version, day ?? null];
    let shape = this.bare;
    for (const name in doc) {
      const value: unknown = doc[name as keyof typeof doc];
      if (value === undefined || !this.fields.has(name)) continue;
      shape = shape.with(name);
      parameters.push(toParameter(value));
    }
    // Most rows are new, and a plain insert spares them the journal that an upsert with triggers needs.
    const { statements, columns } = shape;
    if ((statements.new ??= this.insert(columns)).run(...parameters).changes > 0) return true;
    return (statements[over] ??= this.upsert(columns, over)).run(...parameters).changes > 0;
  }

  private into(columns: readonly string[]): string {
    return `INTO ${this.collection} (${columns.map(quote).join()}) VALUES (${columns.map(() => "?").join()})`;
  }

  private insert(columns: readonly string[]): Statement {
    return this.db.prepare(`INSERT OR IGNORE ${this.into(columns)}`);
  }

  private upsert(columns: readonly string[], over: Over): Statement {
    const updates = [...this.bare.columns, ...this.fields].map(quote).map((name) => `${name} = excluded.${name}`);
    return this.db.prepare(
      `INSERT ${this.into(columns)} ON CONFLICT ("event.id") DO UPDATE SET ${updates.join()} WHERE excluded.version ${over} version`,
    );
  }
}
