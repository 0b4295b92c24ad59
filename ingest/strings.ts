/** A copy in the narrowest form. A slice keeps the whole read that it came from in memory, and is as wide as that is. */
export const detached = (text: string): string => JSON.parse(JSON.stringify(text)) as string;

/** For an object that outlives the read which its strings were cut from. */
export function detachFields<T extends object>(fields: T): T {
  for (const key in fields) if (typeof fields[key] === "string") (fields[key] as string) = detached(fields[key]);
  return fields;
}

export const escapeRegExp = (text: string): string => text.replaceAll(/[.*+?^${}()|[\]\\]/g, "\\$&");

/** For digits alone. `Number` would first hash the string, to see whether it is an array index. */
export function toInteger(digits: string): number {
  let value = 0;
  for (let at = 0; at < digits.length; at++) value = value * 10 + digits.charCodeAt(at) - 48;
  return value;
}
