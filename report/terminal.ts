/** Writing to a terminal or a pipe. */
import { once } from "node:events";
import picocolors from "picocolors";

const { FORCE_COLOR, NO_COLOR, TERM } = process.env;
const forced = FORCE_COLOR !== undefined && FORCE_COLOR !== "0";

// picocolors' own guess turns colour on in any CI job, even into a file.
export const colors = picocolors.createColors(
  !NO_COLOR && (forced || (process.stdout.isTTY === true && TERM !== "dumb")),
);

/** Shows control characters and direction overrides as escapes, so that log text can't drive the terminal. */
export const safe = (text: unknown): string =>
  String(text ?? "").replaceAll(
    /[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g,
    (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );

export const oneLine = (text: unknown): string => safe(text).replaceAll(/\s*\n\s*/g, " ");

export async function print(lines: readonly string[]): Promise<void> {
  if (lines.length > 0 && !process.stdout.write(`${lines.join("\n")}\n`)) await once(process.stdout, "drain");
}

export const printJson = (rows: readonly object[]): Promise<void> => print(rows.map((row) => JSON.stringify(row)));

/** For what is not a result. */
export const note = (text: string): void => void process.stderr.write(`${safe(text)}\n`);

export const formatTime = (iso: string | undefined): string => (iso ? iso.slice(0, 19).replace("T", " ") : "");

export interface Column<Row> {
  title: string;
  value(row: Row): unknown;
  right?: boolean;
  color?(row: Row): ((text: string) => string) | undefined;
}

export function table<Row>(rows: readonly Row[], columns: readonly Column<Row>[]): string[] {
  const cells = rows.map((row) => columns.map(({ value }) => oneLine(value(row))));
  const widths = columns.map(({ title }, index) =>
    cells.reduce((width, row) => Math.max(width, row[index]!.length), title.length),
  );
  const pad = (text: string, index: number): string =>
    columns[index]!.right
      ? text.padStart(widths[index]!)
      : index === columns.length - 1
        ? text
        : text.padEnd(widths[index]!);
  return [
    colors.dim(columns.map(({ title }, index) => pad(title, index)).join("  ")),
    ...rows.map((row, at) =>
      cells[at]!.map((cell, index) => (columns[index]!.color?.(row) ?? String)(pad(cell, index)))
        .join("  ")
        .trimEnd(),
    ),
  ];
}
