import type { ComponentChildren, VNode } from "preact";
import { useState } from "preact/hooks";
import { plural } from "../../../enrich/wording.ts";
import type { Excerpt, Frame } from "../../html/model.ts";
import { framesOf, type Run, stretchesOf } from "../data.ts";
import { functionOf, packagesOf, placeOf } from "../format.ts";

interface FoldProps {
  summary: ComponentChildren;
  class: string;
  startsOpen?: boolean;
  children: ComponentChildren;
}

/** Its content is made only when it is open, as there may be thousands of frames behind the folds. */
export function Fold({ summary, class: name, startsOpen = false, children }: FoldProps): VNode {
  const [open, setOpen] = useState(startsOpen);
  return (
    <details class={`fold ${name}`} open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>{summary}</summary>
      {open && children}
    </details>
  );
}

const FrameRow = ({ frame, isSite = false }: { frame: Frame; isSite?: boolean }): VNode => (
  <div class={`frame ${frame.owner}${isSite ? " site" : ""}`} title={`${frame.function}\n${frame.file}`}>
    <span>{functionOf(frame)}</span>
    <span class="place">{placeOf(frame)}</span>
  </div>
);

const Folded = ({ frames }: { frames: Frame[] }): VNode => (
  <Fold class="folded" summary={`${plural(frames.length, "frame")} in ${packagesOf(frames.toReversed(), 4)}`}>
    {frames.map((frame) => (
      <FrameRow frame={frame} />
    ))}
  </Fold>
);

/** With none of the user's frames to show, it shows where it stopped and Spark's last frame before that. */
function LibraryFrames({ frames }: { frames: Frame[] }): VNode {
  const caller = Math.max(
    0,
    frames.findIndex(({ owner }) => owner !== "runtime"),
  );
  const [between, outer] = [frames.slice(1, caller), frames.slice(caller + 1)];
  return (
    <>
      <FrameRow frame={frames[0]!} />
      {between.length > 0 && <Folded frames={between} />}
      {caller > 0 && <FrameRow frame={frames[caller]!} />}
      {outer.length > 0 && <Folded frames={outer} />}
    </>
  );
}

export const LogText = ({ excerpt: { text, cut, id } }: { excerpt: Excerpt }): VNode => (
  <>
    <pre>{text}</pre>
    {cut && (
      <p class="muted">
        {plural(cut, "more character")}: <code>sparktail show {id}</code>
      </p>
    )}
  </>
);

/** The user's frames in front, innermost first, and the log's own text behind a fold. */
export function Stack({ run, excerpt }: { run: Run; excerpt: Excerpt }): VNode {
  if (excerpt.stack === undefined) return <LogText excerpt={excerpt} />;
  const frames = framesOf(run, excerpt.stack);
  const site = frames.find(({ owner }) => owner === "user");
  return (
    <div class="stack">
      <div class="frames">
        {site ? (
          stretchesOf(frames).map((stretch) =>
            stretch[0]!.owner === "user" ? (
              <FrameRow frame={stretch[0]!} isSite={stretch[0] === site} />
            ) : (
              <Folded frames={stretch} />
            ),
          )
        ) : (
          <LibraryFrames frames={frames} />
        )}
      </div>
      <Fold class="raw" summary="Log text">
        <LogText excerpt={excerpt} />
      </Fold>
    </div>
  );
}
