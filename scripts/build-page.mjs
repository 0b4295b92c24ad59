// Bundles the report's page into page.js and page.css, which `sparktail report` copies into each file that it writes.
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { build } from "esbuild";

/** The licence of each package that went into the bundle, as a comment. */
function licences(root, inputs) {
  const packages = new Set(inputs.flatMap((path) => /.*node_modules\/(?:@[^/]+\/)?[^/]+/.exec(path) ?? []));
  const notices = [...packages].sort().map((folder) => {
    const file = readdirSync(join(root, folder)).find((name) => /^licen[cs]e/i.test(name));
    if (!file) throw new Error(`${folder} has no licence file to bundle`);
    return `${folder.split("node_modules/").at(-1)}\n\n${readFileSync(join(root, folder, file), "utf8").trim()}`;
  });
  // A browser reads CRLF as LF, and the script would then not match its hash in the policy.
  return `/*! This page includes:\n\n${notices.join("\n\n---\n\n").replaceAll("\r", "").replaceAll("*/", "* /")}\n*/\n`;
}

export async function buildPage(root, outdir) {
  const { outputFiles, metafile } = await build({
    absWorkingDir: root,
    entryPoints: [
      { in: "report/page/main.tsx", out: "page" },
      { in: "report/page/styles/index.css", out: "page" },
    ],
    outdir,
    bundle: true,
    minify: true,
    format: "iife",
    target: ["chrome111", "firefox115", "safari16.4"],
    loader: { ".woff2": "dataurl" },
    metafile: true,
    write: false,
    logLevel: "warning",
  });
  const notice = licences(root, Object.keys(metafile.inputs));
  for (const { path, text } of outputFiles) writeFileSync(path, basename(path) === "page.js" ? notice + text : text);
}
