import type { VNode } from "preact";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { plural } from "../../../enrich/wording.ts";
import type { Run } from "../data.ts";
import { Choice, Section } from "../parts.tsx";
import { type FlameNode, flameTree } from "./tree.ts";

const ROW_HEIGHT = 23;
/** Of the width. What is narrower shows once its caller is zoomed into. */
const NARROWEST = 0.003;
const HELP = "Click a call to zoom in, or use the arrow keys and Enter. Calls too narrow to draw appear as you zoom.";

const VIEWS = [
  [true, "Your code"],
  [false, "All frames"],
] as const;

function neighbour(from: FlameNode, key: string, shown: readonly FlameNode[]): FlameNode | undefined {
  const level = shown.filter(({ depth }) => depth === from.depth).sort((a, b) => a.x0 - b.x0);
  const moves: Record<string, FlameNode | null | undefined> = {
    ArrowUp: from.parent,
    ArrowDown: from.children?.find((child) => shown.includes(child)),
    ArrowLeft: level[level.indexOf(from) - 1],
    ArrowRight: level[level.indexOf(from) + 1],
  };
  return key in moves ? (moves[key] ?? from) : undefined;
}

function Icicle({ root }: { root: FlameNode }): VNode {
  const [top, setTop] = useState(root);
  const [cursor, setCursor] = useState(root);
  const [pointed, setPointed] = useState<FlameNode>();
  const graph = useRef<HTMLDivElement>(null);
  const span = top.x1 - top.x0;
  const shown = useMemo(
    () => [...top.ancestors().slice(1), ...top.descendants().filter(({ x0, x1 }) => x1 - x0 >= NARROWEST * span)],
    [top],
  );
  const depth = shown.reduce((most, node) => Math.max(most, node.depth), 0) + 1;
  const share = ({ value }: FlameNode): string => `${Number(((100 * value!) / root.value!).toPrecision(2))}%`;
  const describe = (node: FlameNode): string =>
    `${node.data.name}: ${plural(node.value!, "dumped thread")}, ${share(node)}`;

  useLayoutEffect(() => {
    if (graph.current!.contains(document.activeElement))
      graph.current!.querySelector<HTMLElement>('[tabindex="0"]')?.focus();
  }, [cursor, top]);

  function onKeyDown(event: KeyboardEvent): void {
    const next = neighbour(cursor, event.key, shown);
    if (!next) return;
    event.preventDefault();
    setCursor(next);
    setPointed(next);
  }

  return (
    <>
      <div class="flame" ref={graph} onKeyDown={onKeyDown} onPointerLeave={() => setPointed(undefined)}>
        <div style={{ height: `${depth * ROW_HEIGHT}px` }}>
          {shown.map((node) => {
            const width = Math.min(1, (node.x1 - node.x0) / span);
            const left = Math.max(0, (node.x0 - top.x0) / span);
            return (
              <button
                key={node}
                class={`${node.data.kind}${node.depth < top.depth ? " above" : ""}`}
                style={{ left: `${100 * left}%`, width: `${100 * width}%`, top: `${node.depth * ROW_HEIGHT}px` }}
                tabIndex={node === cursor ? 0 : -1}
                aria-label={describe(node)}
                onPointerEnter={() => setPointed(node)}
                onClick={() => (setTop(node), setCursor(node))}
              >
                {width > 0.035 && node.data.name}
                {width > 0.2 && <small>{share(node)}</small>}
              </button>
            );
          })}
        </div>
      </div>
      <div class="caption">
        <p role="status" class={pointed ? "" : "muted"}>
          {pointed ? describe(pointed) : HELP}
        </p>
        <ul class="legend" aria-label="Legend">
          <li class="user">Your code</li>
          <li class="library">Spark and libraries</li>
          <li class="wait">Wait</li>
        </ul>
      </div>
    </>
  );
}

export function FlameGraph({ run }: { run: Run }): VNode {
  const [folded, setFolded] = useState(true);
  const root = useMemo(() => flameTree(run, folded), [run, folded]);
  const hasDumps = run.samples.length > 0;
  return (
    <Section
      title="Where workers spend their time"
      about={hasDumps ? `${plural(root.value!, "dumped thread")}, without idle or torn ones.` : undefined}
      controls={hasDumps && <Choice label="Frames" options={VIEWS} value={folded} onChange={setFolded} />}
      notes={run.notes.flame}
    >
      {hasDumps ? (
        <Icicle key={folded} root={root} />
      ) : (
        <p class="empty">
          The logs have no dump of a busy thread. <code>sparktail probe</code> sets them up.
        </p>
      )}
    </Section>
  );
}
