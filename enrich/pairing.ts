/**
 * Pairs `=== Thread dump` headers with dumps. They travel through different pipes, so only a header and a dump with
 * no other near them surely belong together. A burst is the headers and dumps of about one second.
 */
import type { LogEvent } from "./event.ts";
import type { Series } from "./series.ts";

interface Burst {
  time: number;
  headers: number;
  dumps: number;
  /** So far each header was followed by one whole dump. */
  orderly: boolean;
  pid: number;
  headerId: string;
  /** The one dump's events, while it may still be paired. */
  held: LogEvent[];
  votes: [key: string, pid: number][];
}

export interface PairingState {
  burst?: Burst;
  /** Dumps whose headers are still to come. */
  surplus: number;
}

const BURST_MS = 1000;
const MAX_HEADERS = 256;

export class Pairing {
  constructor(
    private readonly state: PairingState,
    private readonly series: Series[],
    private readonly emit: (event: LogEvent) => void,
  ) {}

  header(id: string, pid: number, time: number): void {
    if ((this.state.burst?.headers ?? 0) >= MAX_HEADERS) this.close();
    const burst = (this.state.burst ??= {
      time,
      headers: 0,
      dumps: 0,
      orderly: true,
      pid,
      headerId: id,
      held: [],
      votes: [],
    });
    burst.orderly &&= burst.headers === burst.dumps;
    burst.headers++;
    burst.time = time;
    burst.pid = pid;
    if (burst.headers > 1) this.release(burst);
  }

  /** `key` is the series that the dump counted for. */
  dump(events: LogEvent[], key: string | undefined): void {
    const { state } = this;
    const { burst } = state;
    if (!burst) {
      state.surplus = 1;
      return events.forEach(this.emit);
    }
    burst.dumps++;
    burst.orderly &&= burst.dumps === burst.headers;
    if (key && burst.orderly) burst.votes.push([key, burst.pid]);
    burst.held.push(...events);
    if (burst.headers > 1 || !burst.orderly) this.release(burst);
  }

  torn(): void {
    if (this.state.burst) this.state.burst.orderly = false;
  }

  tick(time: number): void {
    if (this.state.burst && Math.abs(time - this.state.burst.time) > BURST_MS) this.close();
  }

  close(): void {
    const { state } = this;
    const { burst } = state;
    if (!burst) return;
    state.burst = undefined;
    if (burst.orderly && burst.headers === burst.dumps && state.surplus === 0) {
      for (const event of burst.held) {
        event.dumpId = burst.headerId;
        (event.details ??= {})["process.pid"] = burst.pid;
      }
      for (const [key, pid] of burst.votes) {
        const series = this.series.findLast((each) => each.key === key);
        if (series) series.votes = { ...series.votes, [pid]: (series.votes?.[pid] ?? 0) + 1 };
      }
    }
    state.surplus = Math.max(0, Math.min(4, state.surplus + burst.dumps - burst.headers));
    this.release(burst);
  }

  private release(burst: Burst): void {
    burst.held.splice(0).forEach(this.emit);
  }
}
