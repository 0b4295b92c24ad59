/** Paints the part of the timeline that is in view. A canvas copes with more tasks than elements would. */
import type { ScaleTime } from "d3-scale";
import { formatDuration } from "../../../enrich/wording.ts";
import {
  type Bar,
  LANE_PADDING,
  type Layout,
  type Look,
  lookOf,
  LOOKS,
  MIN_INCIDENT_HEIGHT,
  type Row,
} from "./layout.ts";

/** Room for the lanes' names. */
export const GUTTER = 92;

export interface View {
  x: ScaleTime<number, number>;
  ticks: Date[];
  width: number;
  height: number;
  scrollTop: number;
  outlined: Bar[];
}

const MIN_WIDTH = { finished: 2, notable: 4 };
const MIN_LABEL_HEIGHT = 14;
const ROOMY_DUMP_SPACING = 24;

class Painter {
  private readonly style: CSSStyleDeclaration;
  private readonly colors: Record<Look, string>;
  /** Time to pixels, inlined: the scale's own call is the main cost with 100,000 tasks. */
  private readonly toX: (time: number) => number;

  constructor(
    private readonly pen: CanvasRenderingContext2D,
    private readonly layout: Layout,
    private readonly view: View,
  ) {
    this.style = getComputedStyle(pen.canvas);
    this.colors = Object.fromEntries(LOOKS.map((look) => [look, this.color(`task-${look}`)])) as Record<Look, string>;
    const [origin, perMs] = [
      view.x(layout.start),
      (view.x(layout.end) - view.x(layout.start)) / (layout.end - layout.start),
    ];
    this.toX = (time) => origin + (time - layout.start) * perMs;
    pen.font = `500 11px ${this.style.fontFamily}`;
    pen.textBaseline = "middle";
  }

  lanes(): void {
    const { pen, view, layout } = this;
    pen.fillStyle = this.color("line-soft");
    for (const tick of view.ticks) pen.fillRect(Math.round(view.x(tick)), view.scrollTop, 1, view.height);
    for (const { name, top, height, dumps } of layout.lanes.filter((lane) => this.shows(lane))) {
      pen.fillStyle = this.color("line");
      pen.fillRect(0, top, view.width, 1);
      pen.fillStyle = this.color("muted");
      pen.fillText(name, 0, top + Math.min(height / 2, 16), GUTTER - 8);
      this.dumps(dumps, top + height - LANE_PADDING);
    }
  }

  /** Where there are many, full-size marks would drown the tasks. */
  private dumps(times: readonly number[], base: number): void {
    const { pen, view } = this;
    const places = times.map(this.toX).filter((x) => x >= GUTTER - 1 && x <= view.width);
    const half = places.length > view.width / ROOMY_DUMP_SPACING ? 1.5 : 3.5;
    pen.fillStyle = this.color("dump");
    pen.beginPath();
    for (const x of new Set(places.map(Math.round))) {
      pen.moveTo(x, base - 1.7 * half);
      pen.lineTo(x + half, base);
      pen.lineTo(x - half, base);
    }
    pen.fill();
  }

  tasks(): void {
    const { pen, layout, view } = this;
    for (const row of layout.rows.filter((each) => this.shows(each))) {
      let painted = -Infinity;
      for (const bar of row.bars) {
        if (this.toX(bar.end) < painted || lookOf(bar.task) !== "finished") continue;
        painted = this.bar(bar, "finished");
      }
    }
    for (const bar of layout.notable) if (this.shows(layout.rows[bar.row]!)) this.bar(bar, lookOf(bar.task));
    pen.strokeStyle = this.color("text");
    pen.lineWidth = 2;
    for (const bar of view.outlined) {
      const box = this.boxOf(bar, MIN_WIDTH.notable);
      if (box) pen.strokeRect(...box);
    }
  }

  /** Gives the pixel where it ends. */
  private bar(bar: Bar, look: Look): number {
    const { pen } = this;
    const box = this.boxOf(bar, look === "finished" ? MIN_WIDTH.finished : MIN_WIDTH.notable);
    if (!box) return -Infinity;
    const [left, top, width, height] = box;
    pen.fillStyle = this.colors[look];
    if (width < 8 || height < 6) {
      pen.fillRect(left, top, width, height);
      return left + width;
    }
    pen.beginPath();
    pen.roundRect(left, top, width, height, 3);
    pen.fill();
    if (height >= MIN_LABEL_HEIGHT) {
      const name = `TID ${bar.task.tid}`;
      const labels = [
        `${name} · ${look === "finished" ? "" : `${look} · `}${formatDuration(bar.end - bar.start)}`,
        name,
      ];
      const label = labels.find((text) => pen.measureText(text).width <= width - 10);
      pen.fillStyle = this.color(look === "stuck" ? "on-strong" : "on-task");
      if (label) pen.fillText(label, left + 6, top + height / 2 + 0.5);
    }
    return left + width;
  }

  private boxOf({ start, end, row, task }: Bar, minWidth: number): [number, number, number, number] | undefined {
    const { top, height } = this.layout.rows[row]!;
    const [from, to] = [this.toX(start), this.toX(end)];
    if (to < GUTTER - 1 || from > this.view.width) return undefined;
    const left = Math.max(GUTTER, Math.round(from));
    const span = Math.min(this.view.width, Math.round(to)) - left;
    // A gap after each of many narrow bars would read as noise.
    const width = Math.max(minWidth, span > 5 ? span - 1 : span);
    const thickness = Math.max(task.verdict ? MIN_INCIDENT_HEIGHT : 0, height - (height > 8 ? 2 : 1));
    return [left, top + Math.floor((height - thickness) / 2), width, thickness];
  }

  private shows({ top, height }: Pick<Row, "top" | "height">): boolean {
    return top + height >= this.view.scrollTop && top <= this.view.scrollTop + this.view.height;
  }

  private color(name: string): string {
    return this.style.getPropertyValue(`--${name}`);
  }
}

export function paint(canvas: HTMLCanvasElement, layout: Layout, view: View): void {
  canvas.width = view.width * devicePixelRatio;
  canvas.height = view.height * devicePixelRatio;
  const pen = canvas.getContext("2d")!;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.translate(0, -view.scrollTop);
  const painter = new Painter(pen, layout, view);
  painter.lanes();
  painter.tasks();
}
