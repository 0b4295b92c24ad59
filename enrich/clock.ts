import { tzOffset } from "@date-fns/tz/tzOffset";
import { type DateFormat, parseStamp } from "../ingest/dates.ts";

const MINUTE = 60_000;
const HALF_HOUR = 30 * MINUTE;
export const DAY = 86_400_000;

export interface ClockState {
  zone: string;
  /** The latest record's time, or an estimate past it; 0 until there is one. */
  now: number;
  /** Whether the last stamp had a zone. */
  zoned?: boolean;
  /** How far zoneless stamps are off, as shown by zoned ones right beside them. */
  shift?: number;
}

/** The whole half hours in a difference between two clocks that should agree; undefined if they don't. */
export function zoneDifference(difference: number): number | undefined {
  const whole = Math.round(difference / HALF_HOUR) * HALF_HOUR;
  return Math.abs(difference - whole) < 2 * MINUTE && Math.abs(whole) < DAY ? whole : undefined;
}

/** Turns one stream's stamps into instants. */
export class Clock {
  private lastStamp = "";
  private lastTime: number | undefined;
  private offsets = { minute: NaN, values: [0] };

  constructor(
    private readonly state: ClockState,
    private readonly formats: readonly DateFormat[],
  ) {}

  /** Moves the clock to the stamp's time, if it is one. */
  read(stamp: string): number | undefined {
    if (stamp !== this.lastStamp) {
      this.lastStamp = stamp;
      this.lastTime = this.convert(stamp);
    }
    if (this.lastTime !== undefined) this.state.now = this.lastTime;
    return this.lastTime;
  }

  /** The last stamp would keep the read that it was cut from. */
  forgetStamp(): void {
    this.lastStamp = "";
  }

  private convert(text: string): number | undefined {
    const { state } = this;
    const stamp = parseStamp(text, this.formats);
    if (!stamp) return undefined;
    const zoned = stamp.offsetMinutes !== undefined;
    const time = zoned ? stamp.wall - stamp.offsetMinutes! * MINUTE : this.inZone(stamp.wall);
    // JSON records are in UTC, while the workers' dump headers between them are in local time.
    if (state.zoned === !zoned) state.shift ??= zoneDifference(zoned ? state.now - time : time - state.now);
    state.zoned = zoned;
    return zoned ? time : time - (state.shift ?? 0);
  }

  private inZone(wall: number): number {
    const { zone, now } = this.state;
    if (zone === "UTC") return wall;
    const minute = Math.floor(wall / MINUTE);
    if (minute !== this.offsets.minute) {
      const offsetAt = (time: number): number => tzOffset(zone, new Date(time)) * MINUTE;
      const around = [offsetAt(wall - DAY), offsetAt(wall + DAY)];
      const valid = around.filter((offset) => offsetAt(wall - offset) === offset);
      this.offsets = { minute, values: valid.length > 0 ? valid : around };
    }
    // When clocks go back an hour comes twice, and logs go forwards.
    const { values } = this.offsets;
    return wall - (values.find((offset) => wall - offset > now - 5 * MINUTE) ?? values[0]!);
  }
}
