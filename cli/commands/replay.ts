import { resolve } from "node:path";
import type { Command } from "commander";
import { plural } from "../../enrich/wording.ts";
import { UserError } from "../../ingest/errors.ts";
import { note } from "../../report/terminal.ts";
import { DeadLetters, readDeadLetters } from "../../store/dead-letters.ts";
import { addStoreOptions, DEAD_LETTERS, elasticAddress, openElastic, type StoreOptions } from "../stores.ts";

export function define(command: Command): void {
  addStoreOptions(command)
    .description("sends the documents in a dead-letter file to Elasticsearch again")
    .argument("[file]", "the dead-letter file", DEAD_LETTERS)
    .action(async (file: string, options: StoreOptions) => {
      if (!elasticAddress(options)) throw new UserError("replay needs the Elasticsearch URL in --store");
      const refused = new DeadLetters(`${resolve(file)}.again`);
      const store = await openElastic(options, { deadLetters: refused });
      let sent = 0;
      let unreadable = 0;
      for await (const letter of readDeadLetters(file)) {
        if ("action" in letter) {
          store.resend(letter.action, letter.document);
          sent++;
          await store.ready();
        } else {
          unreadable++;
        }
      }
      await store.flush();
      await store.refresh("events", "tasks");
      await store.close();
      note(`Stored ${plural(sent - refused.count, "document")}.`);
      if (unreadable > 0)
        note(
          `Left ${plural(unreadable, "unreadable Kafka message")}; \`jq -r .text\` prints them for \`sparktail ingest -\`.`,
        );
      if (refused.count > 0)
        throw new UserError(`${plural(refused.count, "document")} refused again: see ${refused.path}`);
    });
}
