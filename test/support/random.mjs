/** Gives whole numbers from 0 up to, but not including, its argument. */
export function seeded(seed) {
  let state = seed;
  return (below) => Math.floor(((state = (Math.imul(state, 1103515245) + 12345) >>> 0) / 2 ** 32) * below);
}
