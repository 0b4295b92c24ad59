import type { VNode } from "preact";
import { useLayoutEffect } from "preact/hooks";
import type { Overview } from "../html/model.ts";
import { dateTime } from "./format.ts";
import { useRoute } from "./route.ts";
import { RunView } from "./run/run-view.tsx";
import { RunsView } from "./runs/runs-view.tsx";
import { ThemeContext, useTheme } from "./theme.ts";

const Logo = (): VNode => (
  <svg class="logo" viewBox="0 0 20 20" aria-hidden="true">
    <rect x="1" y="3" width="8" height="3.5" rx="1" />
    <rect x="1" y="8.25" width="18" height="3.5" rx="1" class="tail" />
    <rect x="1" y="13.5" width="6" height="3.5" rx="1" />
  </svg>
);

export function App({ overview }: { overview: Overview }): VNode {
  const route = useRoute();
  const [theme, setTheme] = useTheme();
  const other = theme === "dark" ? "light" : "dark";
  const { runs, version, written } = overview;
  const open = runs.length === 1 ? runs[0] : runs.find(({ run }) => run["event.id"] === route.run);
  useLayoutEffect(() => void scrollTo(0, 0), [open]);
  return (
    <ThemeContext.Provider value={theme}>
      <header class="bar">
        <Logo />
        <strong>sparktail</strong>
        <nav>{open && runs.length > 1 ? <a href="#">← All runs</a> : "Post-mortem"}</nav>
        <span class="muted">Times are UTC</span>
        <button onClick={() => setTheme(other)}>{other === "dark" ? "Dark" : "Light"} theme</button>
      </header>
      <main>
        {open ? <RunView key={open.run["event.id"]} summary={open} route={route} /> : <RunsView overview={overview} />}
        <footer class="muted">
          Written by sparktail {version} at {dateTime(written)}.
        </footer>
      </main>
    </ThemeContext.Provider>
  );
}
