const keyOf = (trigram: string): number =>
  [...trigram].reduce((key, char) => (key << 5) | (char.charCodeAt(0) & 31), 0);

/**
 * Finds where any of many three-letter sequences may be, four characters at a step. A regular expression with as many
 * alternatives takes ten times as long. It keeps five bits of each character, so case doesn't count and some finds
 * are accidents.
 */
export class Sieve {
  private readonly table = new Uint8Array(1 << 15);
  private bytes = Buffer.alloc(0);

  constructor(trigrams: readonly string[]) {
    for (const trigram of trigrams) this.table[keyOf(trigram)] = 1;
  }

  /** For each, a place at most three characters before its last one. */
  find(text: string): number[] {
    if (this.bytes.length < text.length + 4) this.bytes = Buffer.allocUnsafeSlow(text.length + 4);
    const { bytes, table } = this;
    // One byte for each character, so places agree.
    const length = bytes.write(text, "latin1");
    const view = new DataView(bytes.buffer);
    const found: number[] = [];
    for (let at = 0, keys = 0; at < length; at += 4) {
      const four = view.getInt32(at, true);
      keys =
        (keys << 20) |
        ((four & 31) << 15) |
        (((four >> 8) & 31) << 10) |
        (((four >> 16) & 31) << 5) |
        ((four >> 24) & 31);
      if (
        table[keys & 32767]! |
        table[(keys >> 5) & 32767]! |
        table[(keys >> 10) & 32767]! |
        table[(keys >> 15) & 32767]!
      )
        found.push(at);
    }
    return found;
  }
}
