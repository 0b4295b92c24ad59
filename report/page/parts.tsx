/** Small pieces that several views use. */
import type { ComponentChildren, VNode } from "preact";
import { formatCount } from "../../enrich/wording.ts";
import type { Health } from "../html/model.ts";
import { taskHref } from "./route.ts";

const HEALTH_NAMES: Record<Health, string> = {
  stuck: "Stuck",
  failed: "Failed",
  suspect: "Suspect",
  errors: "Errors",
  unknown: "Unknown",
  running: "Running",
  healthy: "Healthy",
};

export const Badge = ({ health }: { health: Health }): VNode => (
  <span class={`badge tone-${health}`}>{HEALTH_NAMES[health]}</span>
);

// `sparktail probe`      requests.get(..., timeout=(5, 60))      spark.python.worker.killOnIdleTimeout=true
const CODE = /(`[^`]+`|\b[\w.]+\((?:[^()]|\([^()]*\))*\)|\bspark\.[\w.]+=\w+)/;

/** Advice is plain text, written for the terminal. This sets its commands, calls and settings as code. */
export const Prose = ({ text }: { text: string }): VNode => (
  <>{text.split(CODE).map((part, at) => (at % 2 ? <code>{part.replaceAll("`", "")}</code> : part))}</>
);

export const Notes = ({ notes }: { notes: readonly string[] }): VNode | null =>
  notes.length === 0 ? null : (
    <p class="notes" role="note">
      <strong>Summarised.</strong> <Prose text={notes.join(" ")} />
    </p>
  );

interface SectionProps {
  title: string;
  about?: string;
  controls?: ComponentChildren;
  notes?: readonly string[];
  children: ComponentChildren;
}

export const Section = ({ title, about, controls, notes = [], children }: SectionProps): VNode => (
  <section class="card" aria-label={title}>
    <header>
      <h2>{title}</h2>
      <p class="muted">{about}</p>
      <div class="controls">{controls}</div>
    </header>
    {children}
    <Notes notes={notes} />
  </section>
);

interface ChoiceProps<T> {
  label: string;
  options: readonly (readonly [value: T, name: string])[];
  value: T;
  onChange(value: T): void;
}

export const Choice = <T,>({ label, options, value, onChange }: ChoiceProps<T>): VNode => (
  <div class="choice" role="group" aria-label={label}>
    {options.map(([each, name]) => (
      <button aria-pressed={each === value} onClick={() => onChange(each)}>
        {name}
      </button>
    ))}
  </div>
);

export const FilterBox = ({ label, onInput }: { label: string; onInput(text: string): void }): VNode => (
  <input type="search" aria-label={label} placeholder={label} onInput={(event) => onInput(event.currentTarget.value)} />
);

/** Each word of the filter is somewhere in the texts. */
export function matches(filter: string, texts: readonly (string | undefined)[]): boolean {
  const text = texts.join(" ").toLowerCase();
  return filter
    .toLowerCase()
    .split(/\s+/)
    .every((word) => text.includes(word));
}

export const TaskLinks = ({ tids, of = tids.length }: { tids: readonly number[]; of?: number }): VNode => (
  <span class="chips">
    {tids.map((tid) => (
      <a class="chip" href={taskHref(tid)}>
        TID {tid}
      </a>
    ))}
    {of > tids.length && <span class="muted">and {formatCount(of - tids.length)} more</span>}
  </span>
);

export const Facts = ({ facts }: { facts: Record<string, string | number | undefined> }): VNode => (
  <dl class="facts">
    {Object.entries(facts)
      .filter(([, value]) => value !== undefined)
      .map(([name, value]) => (
        <div>
          <dt>{name}</dt>
          <dd>{value}</dd>
        </div>
      ))}
  </dl>
);
