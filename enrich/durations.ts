import ms from "ms";

/** Milliseconds, for text such as `90s`. It needs a unit: `ms` alone would read a bare number as milliseconds. */
export function parseDuration(text: string): number | undefined {
  const value = /\d\s*[a-z]+$/i.test(text) ? ms(text as ms.StringValue) : undefined;
  return value && value > 0 ? value : undefined;
}
