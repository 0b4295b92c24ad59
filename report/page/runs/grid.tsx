/** Fingerprints by run. */
import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { faultName, formatCount, plural } from "../../../enrich/wording.ts";
import type { GridRow, Overview, RunSummary } from "../../html/model.ts";
import { dateTime, dayAndMinute } from "../format.ts";
import { Choice, FilterBox, matches, Section } from "../parts.tsx";
import { hrefOf } from "../route.ts";

type Column = RunSummary & { at: number };

const KINDS = [
  ["", "All"],
  ["exception", "Failures"],
  ["dump", "Threads"],
] as const;
const SHADES = 3;
/** With more, cells narrow and lose their numbers, so that all runs stay in view. */
const ROOMY_COLUMNS = 14;

const shortCount = (count: number): string => (count < 1000 ? String(count) : `${Math.round(count / 1000)}k`);

function Cell({ row, column: { run, at } }: { row: GridRow; column: Column }): VNode {
  const count = row.counts[at]!;
  if (count === 0) return <td class="cell" />;
  const isFailure = row["stack.kind"] === "exception";
  const shade = Math.min(SHADES, 1 + Math.floor(Math.log10(count)));
  const began = at === row.began;
  const label = `${plural(count, isFailure ? "failure" : "dump")} in ${run["event.id"]}${began ? ", where it began" : ""}`;
  return (
    <td class="cell">
      <a
        class={`${row["stack.kind"]} shade-${shade}${began ? " began" : ""}`}
        href={hrefOf({ run: run["event.id"], failure: isFailure ? row["stack.fingerprint"] : undefined })}
        title={label}
        aria-label={label}
      >
        {shortCount(count)}
      </a>
    </td>
  );
}

function ColumnHead({ column: { run, health }, labelled }: { column: Column; labelled: boolean }): VNode {
  const label = `${run["spark.app.name"] ?? "Unnamed run"}, ${run["event.id"]}: ${health}`;
  const [day, minute] = dayAndMinute(run["event.start"]).split(" ");
  return (
    <th scope="col" class="cell">
      <a class={`tone-${health}`} href={hrefOf({ run: run["event.id"] })} title={label} aria-label={label}>
        {labelled && (
          <>
            <span>{minute ? day : "?"}</span>
            <span>{minute}</span>
          </>
        )}
      </a>
    </th>
  );
}

/** `runs` are those of the overview's that get a column. */
export function Grid({ overview, runs }: { overview: Overview; runs: readonly RunSummary[] }): VNode {
  const [filter, setFilter] = useState("");
  const [kind, setKind] = useState<(typeof KINDS)[number][0]>("");
  const labelEvery = Math.ceil(runs.length / ROOMY_COLUMNS);
  const columns = runs.map((summary) => ({ ...summary, at: overview.runs.indexOf(summary) }));
  const rows = overview.grid.filter(
    (row) =>
      (kind === "" || row["stack.kind"] === kind) &&
      columns.some(({ at }) => row.counts[at]! > 0) &&
      matches(filter, [faultName(row), row["error.message"], row["stack.fingerprint"]]),
  );
  return (
    <Section
      title="Fingerprints by run"
      about="The oldest run is on the left. A ring marks where each began."
      controls={
        <>
          <Choice label="Kind" options={KINDS} value={kind} onChange={setKind} />
          <FilterBox label="Filter fingerprints" onInput={setFilter} />
        </>
      }
    >
      {rows.length === 0 ? (
        <p class="empty">
          {overview.grid.length === 0 ? "No run has a failure or a busy thread." : "Nothing matches."}
        </p>
      ) : (
        <div class="scrolls tall">
          <table class={labelEvery > 1 ? "grid dense" : "grid"} style={{ "--columns": String(runs.length) }}>
            <thead>
              <tr>
                <th class="name">Failure or thread</th>
                <th>First seen</th>
                <th>Trend</th>
                <th class="number">Total</th>
                {columns.map((column, at) => (
                  <ColumnHead column={column} labelled={at % labelEvery === 0 && at + labelEvery <= columns.length} />
                ))}
              </tr>
            </thead>
            <tbody>
              {rows.map((row) => (
                <tr key={row["stack.fingerprint"]}>
                  <th
                    scope="row"
                    class="name"
                    title={[faultName(row), row["error.message"], row["stack.fingerprint"]].filter(Boolean).join("\n")}
                  >
                    {faultName(row).replace(/^a /, "")}
                  </th>
                  <td class="muted" title={dateTime(row.first_seen)}>
                    {dayAndMinute(row.first_seen)}
                  </td>
                  <td class={`trend ${row.trend}`}>{row.trend}</td>
                  <td class="number muted">{formatCount(row.count)}</td>
                  {columns.map((column) => (
                    <Cell row={row} column={column} />
                  ))}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      )}
    </Section>
  );
}
