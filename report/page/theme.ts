import { createContext } from "preact";
import { useEffect, useState } from "preact/hooks";

export type Theme = "light" | "dark";

/** For the canvas, which has to be painted again when the colours change. */
export const ThemeContext = createContext<Theme>("light");

const system = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = (): Theme => (system.matches ? "dark" : "light");

export function useTheme(): [Theme, (theme: Theme) => void] {
  const [theme, setTheme] = useState(systemTheme);
  useEffect(() => {
    system.onchange = () => setTheme(systemTheme());
  }, []);
  document.documentElement.dataset.theme = theme;
  return [theme, setTheme];
}
