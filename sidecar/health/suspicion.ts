// Whether the near pods are to blame for a Service's failing requests. Pure: it is told the time.
//
//   trusted --alarm--> left --wait--> returning --wait--> trusted
//      |               | ^ ^--alarm-------'
//      '--> shared ----|-'
//                      '--alarm--> doubted --alarm or wait--> trusted
//
// Only while they are `left` are the suspects hidden. In the other stages but `trusted`, every pod is shown.
import { BacklogAlarm, ErrorAlarm, type Outcomes } from "./alarms.js";

const LEAVE_MS = 30_000;
const MAX_LEAVE_MS = 600_000;
const RETURN_MS = 10_000;
/** An alarm so soon after a return shows that the pods are still unwell. */
const RELAPSE_MS = 60_000;
/** The slowest controller has applied a change by then, and counted what came before. */
const APPLY_MS = 5_000;
const MAX_TOLERANCE = 8;

export interface Accused {
  /** The pods that get the requests, or none if there are no others. */
  near: readonly string[];
  /** Their errors may come of too much load, which hiding them would only move to the others. */
  mayBeOverloaded: boolean;
}

export class Suspicion {
  stage: "trusted" | "shared" | "left" | "doubted" | "returning" = "trusted";
  /** When the stage ends by itself. */
  until = Infinity;
  /** A clause, in every stage but `trusted`. */
  cause?: string;
  suspects: readonly string[] = [];
  private readonly errors = new ErrorAlarm();
  private readonly backlog = new BacklogAlarm();
  private notedAt = -Infinity;
  private movedAt = -Infinity;
  private alarmedAt = -Infinity;
  private returnedAt = -Infinity;
  private relapses = 0;
  /** Grows with alarms that come to nothing, as from a client that now and then asks for a failing path. */
  private tolerance = 1;

  /** Returns whether the stage has changed. */
  note(outcomes: Outcomes, accused: Accused, now: number): boolean {
    const { stage, errors } = this;
    const isSettled = this.notedAt >= this.movedAt + APPLY_MS;
    this.notedAt = now;
    const { ended, failed, late } = outcomes;
    if (!isSettled && stage !== "trusted" && stage !== "returning") {
      // An overloaded pod would still answer some.
      if (stage === "shared" && failed > 1 && failed === ended) this.enter("left", now);
      return this.stage !== stage;
    }
    if (now - this.alarmedAt > MAX_LEAVE_MS) this.tolerance = 1;
    // A timeout may be the doing of a pod that is no longer shown.
    const excused = stage === "left" || !isSettled ? late : 0;
    const fails = errors.note({ ended, bad: failed + late, excused }, this.tolerance, now);
    const hangs = this.backlog.note(outcomes, this.tolerance);
    if (!fails && !hangs) return false;
    this.onAlarm(fails ? "fail" : "hang", accused, now);
    errors.reset();
    this.backlog.reset();
    return this.stage !== stage;
  }

  /** Requests no longer go to some pod that had them. */
  noteMove(now: number): void {
    this.movedAt = now;
    this.backlog.reset();
  }

  /** `isListed` tells whether a pod is still among the Service's endpoints. */
  advance(isListed: (pod: string) => boolean, now: number): void {
    if (this.stage === "trusted") return;
    if (!this.suspects.some(isListed)) this.trust(-Infinity);
    else if (now < this.until) return;
    else if (this.stage !== "left") this.trust(now);
    else {
      this.stage = "returning";
      this.until = now + RETURN_MS;
    }
    this.errors.reset();
    this.backlog.reset();
  }

  private onAlarm(how: "fail" | "hang", { near, mayBeOverloaded }: Accused, now: number): void {
    const { stage } = this;
    // The other pods may only be too few for the load, so all get a chance before the near ones are cleared.
    if (stage === "left") this.enter("doubted", now);
    else if (stage === "shared") this.enter("left", now);
    else if (stage === "returning") this.accuse("left", now);
    else if (stage === "trusted" && near.length > 0) {
      this.tolerance = Math.min(this.tolerance * 2, MAX_TOLERANCE);
      this.cause = `requests to the near pods ${how}`;
      this.suspects = near;
      this.accuse(mayBeOverloaded && how === "fail" ? "shared" : "left", now);
    } else {
      this.errors.accept(now);
      this.trust(-Infinity);
    }
  }

  private accuse(stage: "shared" | "left", now: number): void {
    const isRelapse = this.stage === "returning" || now - this.returnedAt < RELAPSE_MS;
    this.relapses = isRelapse ? this.relapses + 1 : 0;
    this.until = now + Math.min(LEAVE_MS * 2 ** this.relapses, MAX_LEAVE_MS);
    this.alarmedAt = now;
    this.enter(stage, now);
  }

  private enter(stage: Suspicion["stage"], now: number): void {
    this.stage = stage;
    this.movedAt = now;
  }

  private trust(returnedAt: number): void {
    Object.assign(this, { stage: "trusted", cause: undefined, suspects: [], until: Infinity, returnedAt });
  }
}
