// When a Service's requests fail or hang more than they usually do. Pure: it is told the time.

/** What became of one Service's requests since the last reading. */
export interface Outcomes {
  /** Requests that ended, in any way. */
  ended: number;
  /** Those of them that were answered with a 5xx, other than a timeout. */
  failed: number;
  /** Those that timed out, or whose client left. They may have been sent long before. */
  late: number;
  /** Requests under way now, or else open connections. */
  open: number;
}

// Six failures in a row reach it. Errors at the usual rate almost never do.
const ALARM_SCORE = 12;
const MEMORY_MS = 120_000;
// Where nearly all requests fail, no pod can stand out.
const HOPELESS_SHARE = 0.9;

interface Tally {
  ended: number;
  bad: number;
}

/** Adds up the evidence that the share of bad requests has risen by a fifth of the way to all (a CUSUM test). */
export class ErrorAlarm {
  private usual: Tally & { at: number } = { ended: 0, bad: 0, at: 0 };
  /** Since the score was last zero. It counts as usual only once it has come to nothing. */
  private doubtful: Tally = { ended: 0, bad: 0 };
  private score = 0;

  /** `excused` of the bad ones are no evidence. */
  note({ ended, bad, excused }: Tally & { excused: number }, tolerance: number, now: number): boolean {
    const share = this.usual.bad / (this.usual.ended || 1);
    const well = 0.02 + share * (1.25 - share / 4);
    const ill = well + (1 - well) / 5;
    const counted = bad - excused;
    const evidence = counted * Math.log(ill / well) + (ended - counted) * Math.log((1 - ill) / (1 - well));
    this.score = well < HOPELESS_SHARE ? Math.max(0, this.score + evidence) : 0;
    this.doubtful = { ended: this.doubtful.ended + ended, bad: this.doubtful.bad + bad };
    if (this.score === 0) this.learn(Math.exp((this.usual.at - now) / MEMORY_MS), now);
    return this.score >= ALARM_SCORE * tolerance;
  }

  /** What raised the alarm is usual from now on. */
  accept(now: number): void {
    this.learn(0, now);
  }

  reset(): void {
    this.doubtful = { ended: 0, bad: 0 };
    this.score = 0;
  }

  private learn(kept: number, now: number): void {
    const { usual, doubtful } = this;
    if (doubtful.ended > 0)
      this.usual = {
        ended: usual.ended * kept + doubtful.ended,
        bad: usual.bad * kept + doubtful.bad,
        at: now,
      };
    this.reset();
  }
}

// A burst of requests opens its connections within two readings.
const RISES = 3;
const SMALLEST_RISE = { count: 2, share: 0.1 };

/** A request that hangs is counted only when it ends, which may take a minute. Meanwhile the open ones pile up. */
export class BacklogAlarm {
  private open?: number;
  private rises: { rise: number; ended: number }[] = [];

  note({ open, ended }: Outcomes, tolerance: number): boolean {
    const before = this.open ?? open;
    const rise = open - before;
    const isRising = rise >= Math.max(SMALLEST_RISE.count * tolerance, SMALLEST_RISE.share * before);
    this.open = open;
    this.rises = isRising ? [...this.rises.slice(1 - RISES), { rise, ended }] : [];
    // More than a third of the requests have not come back.
    return (
      this.rises.length === RISES && this.rises.reduce((sum, each) => sum + 2 * each.rise - each.ended, 0) > 0
    );
  }

  reset(): void {
    this.open = undefined;
    this.rises = [];
  }
}
