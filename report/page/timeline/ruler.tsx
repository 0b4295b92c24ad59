/** The times and the stages, above the lanes. */
import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import { formatDuration, plural } from "../../../enrich/wording.ts";
import type { Stage } from "../../html/model.ts";
import { clock, dayAndMinute, stageName } from "../format.ts";
import { type Interval, packRows } from "./layout.ts";
import { GUTTER } from "./paint.ts";
import type { Zoom } from "./zoom.ts";

const MAX_STAGE_ROWS = 4;
const MIN_STAGE_WIDTH = 3;
const MIN_TICK_SPACING = 76;
const CHAR_WIDTH = 6.5;
const HOUR_MS = 3_600_000;

/** The scale may give twice as many as it is asked for. */
export function ticksOf(x: Zoom["x"], width: number): Date[] {
  const ticks = x.ticks(Math.max(2, width / (2 * MIN_TICK_SPACING)));
  const step = ticks.length < 2 ? Infinity : +ticks[1]! - +ticks[0]!;
  const isCrowded = step < +x.invert(MIN_TICK_SPACING) - +x.invert(0);
  return isCrowded ? ticks.filter((tick) => Math.round(+tick / step) % 2 === 0) : ticks;
}

function tickLabel(tick: Date, step: number): string {
  if (step >= 3 * HOUR_MS) return dayAndMinute(+tick);
  return step < 1000 ? tick.toISOString().slice(11, 23) : clock(+tick);
}

function describe(stage: Stage & Interval): string {
  const { job, tasks, failed, start, end } = stage;
  const name = `${stageName(stage)}${job === undefined ? "" : ` of job ${job}`}`;
  return `${name}: ${plural(tasks, "task")}${failed ? `, ${failed} failed` : ""}, ${formatDuration(end - start)}`;
}

function labelOf(stage: Stage, width: number): string {
  const labels = [`${stageName(stage)} · ${plural(stage.tasks, "task")}`, stageName(stage), String(stage.id)];
  return labels.find(({ length }) => (length + 1) * CHAR_WIDTH <= width) ?? "";
}

interface RulerProps {
  stages: readonly Stage[];
  zoom: Zoom;
  ticks: Date[];
  width: number;
}

export function Ruler({ stages, zoom, ticks, width }: RulerProps): VNode {
  const rows = useMemo(
    () => packRows(stages.filter((stage): stage is Stage & Interval => stage.start !== undefined)),
    [stages],
  );
  const { x } = zoom;
  const step = +(ticks[1] ?? Infinity) - +(ticks[0] ?? 0);
  let unseen = 0;
  const boxes = rows.map((row, at) => {
    let taken = -Infinity;
    return row.flatMap((stage) => {
      if (x(stage.end) < GUTTER - 1 || x(stage.start) > width) return [];
      const left = Math.max(GUTTER, x(stage.start), taken);
      const right = Math.min(width, Math.max(x(stage.end), x(stage.start) + MIN_STAGE_WIDTH + 1));
      if (at >= MAX_STAGE_ROWS || right - left < MIN_STAGE_WIDTH) return (unseen++, []);
      taken = right;
      return { stage, left, width: right - left - 1 };
    });
  });
  return (
    <div class="ruler">
      <div class="ticks" aria-hidden="true">
        {ticks
          .filter((tick) => x(tick) < width - 36)
          .map((tick) => (
            <span style={{ left: `${x(tick)}px` }}>{tickLabel(tick, step)}</span>
          ))}
      </div>
      {boxes.slice(0, MAX_STAGE_ROWS).map((row, at) => (
        <div class="stages">
          {at === 0 && <span title="Zoom in to see more">Stages{unseen > 0 && ` (+${unseen})`}</span>}
          {row.map(({ stage, left, width }) => (
            <button
              key={stageName(stage)}
              class={stage.failed ? "has-failures" : ""}
              style={{ left: `${left}px`, width: `${width}px` }}
              title={describe(stage)}
              aria-label={`Zoom to ${describe(stage)}`}
              tabIndex={width > 48 ? 0 : -1}
              onClick={() => zoom.to(stage)}
            >
              {labelOf(stage, width)}
            </button>
          ))}
        </div>
      ))}
    </div>
  );
}
