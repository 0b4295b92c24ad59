import { type ScaleTime, scaleUtc } from "d3-scale";
import { select } from "d3-selection";
import { type D3ZoomEvent, zoom, zoomIdentity } from "d3-zoom";
import type { RefObject } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Interval } from "./layout.ts";
import { GUTTER } from "./paint.ts";

export interface Zoom {
  x: ScaleTime<number, number>;
  by(factor: number): void;
  to(interval: Interval): void;
  /** Pans, if none of it is in view. */
  reveal(interval: Interval): void;
}

const RIGHT_MARGIN = 8;
const SHORTEST_VIEW_MS = 100;

export function useWidth(element: RefObject<HTMLElement>): number {
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const measure = (): void => setWidth(element.current?.clientWidth ?? 0);
    const observer = new ResizeObserver(measure);
    observer.observe(element.current!);
    measure();
    return () => observer.disconnect();
  }, []);
  return width;
}

export function useZoom(canvas: RefObject<HTMLCanvasElement>, whole: Interval, width: number): Zoom {
  const [transform, setTransform] = useState(zoomIdentity);
  const right = Math.max(GUTTER + 1, width - RIGHT_MARGIN);
  const base = useMemo(() => scaleUtc([whole.start, whole.end], [GUTTER, right]), [whole, right]);
  const behaviour = useMemo(() => {
    const extent: [[number, number], [number, number]] = [
      [GUTTER, 0],
      [right, 0],
    ];
    return (
      zoom<HTMLCanvasElement, unknown>()
        .extent(extent)
        .translateExtent(extent)
        .scaleExtent([1, (whole.end - whole.start) / SHORTEST_VIEW_MS])
        // A plain wheel scrolls the page. A pinch comes as a wheel with Ctrl.
        .filter((event: MouseEvent) => (event.type === "wheel" ? event.ctrlKey || event.metaKey : !event.button))
        .wheelDelta(({ deltaY }: WheelEvent) => -Math.max(-0.5, Math.min(0.5, deltaY * 0.02)))
        .clickDistance(4)
        .on("zoom", (event: D3ZoomEvent<HTMLCanvasElement, unknown>) => setTransform(event.transform))
    );
  }, [base]);
  const target = (): ReturnType<typeof select<HTMLCanvasElement, unknown>> => select(canvas.current!);
  const x = useMemo(() => transform.rescaleX(base), [transform, base]);
  const centre = ({ start, end }: Interval): void => behaviour.translateTo(target(), base((start + end) / 2), 0);

  // A transform is in pixels, so after a change of width it has to be moved to show the same times.
  const inView = useRef(whole);
  useLayoutEffect(() => {
    target().call(behaviour).on("dblclick.zoom", null);
    centre(inView.current);
  }, [behaviour]);
  useLayoutEffect(() => {
    inView.current = { start: +x.invert(GUTTER), end: +x.invert(right) };
  }, [transform]);

  return {
    x,
    by: (factor) => behaviour.scaleBy(target(), factor),
    to(interval) {
      const length = Math.max(1000, 1.05 * (interval.end - interval.start));
      behaviour.scaleTo(target(), (whole.end - whole.start) / length);
      centre(interval);
    },
    reveal: (interval) => void ((x(interval.end) < GUTTER || x(interval.start) > right) && centre(interval)),
  };
}
