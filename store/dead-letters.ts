import { appendFileSync, createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import split2 from "split2";
import { UserError } from "../ingest/errors.ts";
import { parseObject } from "../ingest/json-record.ts";

const FORMAT = 1;

export type DeadLetter = { reason: string } & (
  | { /** A bulk action and its document. */ action: string; document?: string }
  | {
      /** Where the Kafka message is, and its redacted text. */ topic: string;
      partition: number;
      offset: string;
      text: string;
    }
);

/** Keeps what can never be stored as it is, one JSON object to a line. */
export class DeadLetters {
  count = 0;

  constructor(readonly path: string) {}

  /** Returns once it is on the disk, as a checkpoint may then move past it. */
  add(letter: DeadLetter): void {
    appendFileSync(this.path, `${JSON.stringify({ format: FORMAT, at: new Date().toISOString(), ...letter })}\n`, {
      flush: true,
      mode: 0o600,
    });
    this.count++;
  }
}

export async function* readDeadLetters(path: string): AsyncGenerator<DeadLetter> {
  let number = 0;
  for await (const line of pipeline(createReadStream(path), split2(), () => {})) {
    const letter = parseObject(line as string);
    number++;
    if (letter?.format !== FORMAT)
      throw new UserError(`${path}:${number}: this is not a dead letter that this version can read`);
    yield letter as unknown as DeadLetter;
  }
}
