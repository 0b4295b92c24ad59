import { hash } from "node:crypto";

/** 72 bits, which is enough for identity and short enough to repeat on every event. */
export const shortHash = (data: string | Uint8Array): string => hash("sha1", data, "base64url").slice(0, 12);

export const hexHash = (text: string, length: number): string => hash("sha1", text, "hex").slice(0, length);
