import type { VNode } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";
import { formatCount } from "../../../enrich/wording.ts";
import { MAX_LINKED_TASKS } from "../../html/limits.ts";
import type { Failure } from "../../html/model.ts";
import type { Run } from "../data.ts";
import { clock, dateTime } from "../format.ts";
import { Facts, FilterBox, matches, Section, TaskLinks } from "../parts.tsx";
import { Fold, Stack } from "./stack.tsx";

export const ErrorText = ({ failure: { message, rootCause } }: { failure: Failure }): VNode => (
  <>
    {message && <p class="error-text">{message}</p>}
    {rootCause && <p class="error-text muted">Root cause: {rootCause}</p>}
  </>
);

function FailureRow({ run, failure, isWanted }: { run: Run; failure: Failure; isWanted: boolean }): VNode {
  const { title, message, count, first, last, tids, example, fingerprint } = failure;
  const row = useRef<HTMLLIElement>(null);
  useEffect(() => {
    if (isWanted) row.current!.scrollIntoView({ block: "center" });
  }, [isWanted]);
  const summary = (
    <>
      <span class="count">{formatCount(count)}×</span>
      <strong>{title}</strong>
      <span class="muted message">{message}</span>
      <span class="muted">{clock(last)}</span>
    </>
  );
  return (
    <li ref={row}>
      <Fold class="failure" summary={summary} startsOpen={isWanted}>
        <div class="sides">
          <div>
            <ErrorText failure={failure} />
            <Facts facts={{ First: dateTime(first), Last: dateTime(last), Fingerprint: fingerprint }} />
            <TaskLinks tids={tids} of={tids.length === MAX_LINKED_TASKS ? count : undefined} />
          </div>
          {example === undefined ? (
            <p class="empty">No stack was logged for these tasks.</p>
          ) : (
            <Stack run={run} excerpt={run.excerpts[example]!} />
          )}
        </div>
      </Fold>
    </li>
  );
}

/** `wanted` is the fingerprint that the reader came for. */
export function Failures({ run, wanted }: { run: Run; wanted: string | undefined }): VNode {
  const [filter, setFilter] = useState("");
  const shown = run.failures.filter(({ title, message, rootCause, fingerprint }) =>
    matches(filter, [title, message, rootCause, fingerprint]),
  );
  return (
    <Section
      title="Failures"
      about="Grouped by fingerprint. The driver's and the executor's copy count once."
      controls={<FilterBox label="Filter failures" onInput={setFilter} />}
      notes={run.notes.failures}
    >
      <ul class="failures">
        {shown.map((failure) => (
          <FailureRow
            key={failure.fingerprint ?? failure.title}
            run={run}
            failure={failure}
            isWanted={wanted !== undefined && failure.fingerprint === wanted}
          />
        ))}
      </ul>
      {shown.length === 0 && <p class="empty">No failure matches.</p>}
    </Section>
  );
}
