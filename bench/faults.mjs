// usage: npm run test:faults [-- SEED [KILLS]]
import { isDeepStrictEqual } from "node:util";
import { RUNS } from "../test/support/cli.mjs";
import { faultRun } from "../test/support/fault-run.mjs";

const [seed = 1, kills = 80] = process.argv.slice(2).map(Number);
const { same, expected, found, injected, errors } = await faultRun({ seed, kills, runs: RUNS });
console.log(`Seed ${seed}, with one restart of the broker and one of the search server:`, injected);
if (errors.length > 0) console.log("Exits while a server was down:", errors);
for (const [path, stored] of Object.entries(found)) {
  for (const [collection, docs] of Object.entries(stored)) {
    const wrong = Object.keys({ ...expected[collection], ...docs }).filter(
      (id) => !isDeepStrictEqual(docs[id], expected[collection][id]),
    );
    console.log(`${path}: ${Object.keys(docs).length} ${collection}, ${wrong.length} unlike a clean read's`);
    for (const id of wrong.slice(0, 2)) console.log({ clean: expected[collection][id], stored: docs[id] });
  }
}
process.exitCode = same ? 0 : 1;
