/** A copy in the narrowest form. A slice keeps the whole read that it came from in memory, and is as wide as that is. */
export const detached = (text: string): string => Buffer.from(text).toString();

export const escapeRegExp = (text: string): string => text.replaceAll(/[.*+?^${}()|[\]\\]/g, "\\$&");

/** For digits alone. `Number` would first hash the string, to see whether it is an array index. */
export function toInteger(digits: string): number {
  let value = 0;
  for (let at = 0; at < digits.length; at++) value = value * 10 + digits.charCodeAt(at) - 48;
  return value;
}
