/** Puts the page's code and the data into one HTML file. */
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { safe } from "../terminal.ts";
import type { Gathered } from "./gather.ts";
import { pack } from "./pack.ts";

/** The build puts these beside the command. */
const built = (name: string): string => readFileSync(new URL(name, import.meta.url), "utf8");

const escape = (text: string): string => safe(text).replaceAll(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);
const hashOf = (text: string): string => `'sha256-${createHash("sha256").update(text).digest("base64")}'`;
const dataBlock = ([id, packed]: [string, string]): string => `<script type="text/plain" id="${id}">${packed}</script>`;

export function htmlOf({ overview, details }: Gathered): string {
  const [script, style] = [built("page.js"), built("page.css")];
  const policy = [
    "default-src 'none'",
    `script-src ${hashOf(script)}`,
    `style-src ${hashOf(style)}`,
    "font-src data:",
    "img-src data:",
    "base-uri 'none'",
    "form-action 'none'",
    "require-trusted-types-for 'script'",
  ].join("; ");
  const { runs } = overview;
  const { run } = runs[0]!;
  const subject = runs.length > 1 ? `${runs.length} runs` : (run["spark.app.name"] ?? run["event.id"]);
  // A ticket system's preview runs no scripts.
  const verdicts = runs.map(
    ({ run, headline, where }) => `<p>${escape(`${run["event.id"]}: ${headline}${where ? `, ${where}` : ""}`)}</p>`,
  );
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>${escape(subject)} · sparktail</title>
<style>${style}</style>
</head>
<body>
<noscript>${verdicts.join("")}<p>The rest of this report needs JavaScript. Save the file and open it in a browser.</p></noscript>
<div id="app"></div>
${[["overview", pack(overview)] as [string, string], ...details].map(dataBlock).join("\n")}
<script>${script}</script>
</body>
</html>
`;
}
