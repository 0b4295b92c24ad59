import type { VNode } from "preact";
import { useContext, useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { formatDuration } from "../../../enrich/wording.ts";
import type { Run } from "../data.ts";
import { capitalised, describeTask } from "../format.ts";
import { openTask } from "../route.ts";
import { ThemeContext } from "../theme.ts";
import { type Bar, barAt, type Layout, lookOf, LOOKS, MAX_VIEW_HEIGHT, neighbour } from "./layout.ts";
import { GUTTER, paint } from "./paint.ts";
import { Ruler, ticksOf } from "./ruler.tsx";
import { useWidth, useZoom } from "./zoom.ts";

const CLICK_SLACK_PX = 4;
const HELP = "Click a task, or use the arrow keys and Enter. Ctrl + wheel zooms; drag pans.";

function describe({ task, start, end }: Bar, run: Run): string {
  const state = [task.verdict, task.state, task.reason].filter(Boolean).join(", ");
  return `${capitalised(describeTask(task, run.stages))}: ${formatDuration(end - start)}, ${state}`;
}

function Legend({ layout: { notable, lanes } }: { layout: Layout }): VNode {
  const looks = new Set(["finished", ...notable.map(({ task }) => lookOf(task))]);
  const hasDumps = lanes.some(({ dumps }) => dumps.length > 0);
  return (
    <ul class="legend" aria-label="Legend">
      {[...LOOKS.filter((look) => looks.has(look)), ...(hasDumps ? ["dump"] : [])].map((look) => (
        <li class={look}>{capitalised(look)}</li>
      ))}
    </ul>
  );
}

export function Chart({ run, layout, selected }: { run: Run; layout: Layout; selected: Bar | undefined }): VNode {
  const scroller = useRef<HTMLDivElement>(null);
  const canvas = useRef<HTMLCanvasElement>(null);
  const width = useWidth(scroller);
  const zoom = useZoom(canvas, layout, width);
  const theme = useContext(ThemeContext);
  const [scrollTop, setScrollTop] = useState(0);
  const [cursor, setCursor] = useState<Bar>();
  const [fontsLoaded, setFontsLoaded] = useState(false);
  const { x } = zoom;
  const height = Math.min(layout.height, MAX_VIEW_HEIGHT);
  const ticks = ticksOf(x, width);
  const worst = layout.notable.at(-1);

  function scrollTo(bar: Bar): void {
    const { top, height: rowHeight } = layout.rows[bar.row]!;
    const from = scroller.current!.scrollTop;
    if (top < from || top + rowHeight > from + height) scroller.current!.scrollTop = top - height / 2;
    zoom.reveal(bar);
  }

  function barUnder({ offsetX, offsetY }: MouseEvent): Bar | undefined {
    const time = +x.invert(offsetX);
    const slack = +x.invert(offsetX + CLICK_SLACK_PX) - time;
    return offsetX < GUTTER ? undefined : barAt(layout, offsetY + scrollTop, time, slack);
  }

  function onKeyDown(event: KeyboardEvent): void {
    const from = cursor ?? selected ?? worst ?? layout.rows[0]?.bars[0];
    if (event.ctrlKey || event.metaKey || event.altKey) return;
    const next = from && neighbour(layout, from, event.key);
    if (next) {
      setCursor(next);
      scrollTo(next);
    } else if (from && (event.key === "Enter" || event.key === " ")) openTask(from.task.tid);
    else if (event.key === "+" || event.key === "=") zoom.by(2);
    else if (event.key === "-") zoom.by(0.5);
    else if (event.key === "0") zoom.to(layout);
    else return;
    event.preventDefault();
  }

  useEffect(() => void document.fonts.ready.then(() => setFontsLoaded(true)), []);
  useEffect(() => {
    const bar = selected ?? (cursor ? undefined : worst);
    if (bar) scrollTo(bar);
  }, [selected]);
  useLayoutEffect(() => {
    const outlined = [selected, cursor].filter((bar) => bar !== undefined);
    if (width > 0) paint(canvas.current!, layout, { x, ticks, width, height, scrollTop, outlined });
  }, [x, width, scrollTop, selected, cursor, theme, fontsLoaded]);

  return (
    <div class="timeline">
      <Ruler stages={run.stages} zoom={zoom} ticks={ticks} width={width} />
      <div
        class="lanes"
        ref={scroller}
        style={{ height: `${height}px` }}
        onScroll={(event) => setScrollTop(event.currentTarget.scrollTop)}
      >
        <div style={{ height: `${layout.height}px` }}>
          <canvas
            ref={canvas}
            role="application"
            aria-label="Tasks by executor"
            tabIndex={0}
            style={{ height: `${height}px`, cursor: cursor ? "pointer" : "default" }}
            onKeyDown={onKeyDown}
            onFocus={() => setCursor((now) => now ?? selected ?? worst ?? layout.rows[0]?.bars[0])}
            onBlur={() => setCursor(undefined)}
            onPointerMove={(event) => setCursor(barUnder(event))}
            onPointerLeave={() => setCursor(undefined)}
            onClick={(event) => {
              const bar = barUnder(event);
              if (bar) openTask(bar.task.tid);
            }}
          />
        </div>
      </div>
      <div class="caption">
        <p role="status" class={cursor ? "" : "muted"}>
          {cursor ? describe(cursor, run) : `${layout.height > height ? "Scroll for more executors. " : ""}${HELP}`}
        </p>
        <Legend layout={layout} />
        <div class="choice" role="group" aria-label="Zoom">
          <button aria-label="Zoom out" onClick={() => zoom.by(0.5)}>
            −
          </button>
          <button aria-label="Zoom in" onClick={() => zoom.by(2)}>
            +
          </button>
          <button onClick={() => zoom.to(layout)}>Fit</button>
        </div>
      </div>
    </div>
  );
}
