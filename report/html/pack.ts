import { gzipSync } from "node:zlib";
import { safe } from "../terminal.ts";

/** Gzipped JSON in base64, which no log text can break out of. Control characters and direction overrides are escaped. */
export const pack = (value: object): string =>
  gzipSync(JSON.stringify(value, (_, each: unknown) => (typeof each === "string" ? safe(each) : each))).toString(
    "base64",
  );
