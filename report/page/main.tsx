import { render } from "preact";
import type { Overview } from "../html/model.ts";
import { App } from "./app.tsx";
import { unpack } from "./data.ts";

const root = document.getElementById("app")!;
unpack<Overview>("overview").then(
  (overview) => render(<App overview={overview} />, root),
  (error: unknown) => (root.textContent = `This report cannot be read: ${String(error)}`),
);
