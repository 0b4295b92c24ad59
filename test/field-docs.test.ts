import { expect, test } from "vitest";
import { fieldsOf } from "../index-templates/fields.ts";

const SEARCHED = {
  events: "One for each log record, exception, dump header and dumped thread.",
  tasks: "One for each task attempt, as each of the driver and the executor logged it.",
  incidents: "One for each stuck or suspect task. It holds the verdict that `sparktail stuck` prints.",
  runs: "One for each application.",
};

const section = ([collection, about]) =>
  [
    `## ${collection}\n\n${about}\n`,
    "| Field | Type | Meaning |\n| --- | --- | --- |",
    ...fieldsOf(collection).map(([name, field]) => `| \`${name}\` | ${field.type} | ${field.about} |`),
  ].join("\n");

const INTRODUCTION = `# Fields

Both stores and \`--store -\` use these names. A field that is unknown is absent. A plural type is a list, and a note is
text that is kept but cannot be searched. \`npx vitest run test/field-docs -u\` writes this page from
\`index-templates/fields.ts\`.`;

test("docs/fields.md follows the declarations", async () => {
  const page = [INTRODUCTION, ...Object.entries(SEARCHED).map(section)].join("\n\n");
  await expect(`${page}\n`).toMatchFileSnapshot("../docs/fields.md");
});
