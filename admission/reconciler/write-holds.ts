import { hasStatus } from "../../kube/client/errors.js";
import type { EventText } from "../../kube/events.js";
import { isRefusal } from "../../kube/writes.js";
import {
  describeEdit,
  identityOf,
  type Edit,
  type IngressOrService,
  type KnownObject,
} from "../../routing/index.js";
import { detailOf } from "../../util/errors.js";
import { purposeOf } from "../edit-purpose.js";
import { ObjectBackoff } from "./backoff.js";

const MAX_DELAY_MS = 1_800_000;
// Making one edit this often is a fight. It is over once the edit has stood for a while.
const FIGHT_WRITES = 3;
const CALM_MS = 600_000;
// How validation, etcd and etcd's client say that an object is too large. The last two come with the status 500.
const SIZE_ERROR = /annotations: Too long|request is too large|message larger than max/;

/** What has come of one edit to one object. */
interface History {
  /** The whole edit, since two that change only the mark read alike. */
  key: string;
  edit: string;
  writes: number;
  /** When the edit was last made, or held back after being undone. */
  contestedAt: number;
  wasRefused?: boolean;
  /** The resourceVersion that had no room for it. */
  tooLargeAt?: string;
}

/** When an edit may be tried again. Another edit to the same object, such as its withdrawal, does not wait. */
export class WriteHolds {
  private readonly histories = new Map<string, History>();
  private readonly failures: ObjectBackoff;
  private readonly refusals: ObjectBackoff;
  private readonly fights: ObjectBackoff;

  constructor(requeue: (object: KnownObject) => void) {
    this.failures = new ObjectBackoff(requeue);
    this.refusals = new ObjectBackoff(requeue, { firstMs: 60_000, maxMs: MAX_DELAY_MS });
    this.fights = new ObjectBackoff(
      (object) => {
        const history = this.histories.get(identityOf(object));
        if (history) history.contestedAt = performance.now();
        requeue(object);
      },
      { firstMs: 10_000, maxMs: MAX_DELAY_MS },
    );
  }

  isHeld(object: IngressOrService, edit: Edit): boolean {
    const history = this.histories.get(identityOf(object));
    if (history?.key !== JSON.stringify(edit)) return false;
    const isTooLarge = "tooLargeAt" in history && history.tooLargeAt === object.metadata.resourceVersion;
    return isTooLarge || this.backoffs.some((backoff) => backoff.isWaiting(object));
  }

  /** Returns what to tell the object's owner, the first time that the API says no. */
  noteFailure(object: IngressOrService, edit: Edit, error: unknown): EventText | undefined {
    const history = this.historyOf(object, edit);
    const isTooLarge = hasStatus(error, 413) || SIZE_ERROR.test(detailOf(error));
    if (isTooLarge) history.tooLargeAt = object.metadata.resourceVersion;
    // An edit that is to be withdrawn may be doing harm.
    const isSlow = isTooLarge || (isRefusal(error) && purposeOf(edit) !== "withdraw");
    (isSlow ? this.refusals : this.failures).retryLater(object);
    if (history.wasRefused || !(isTooLarge || isRefusal(error))) return undefined;
    history.wasRefused = true;
    const next = isTooLarge ? "when the object changes" : "from time to time";
    const message = `nearhop could not ${history.edit}, and will try again ${next}. ${detailOf(error)}`;
    return { type: "Warning", reason: "EditRefused", message };
  }

  /** Returns what to tell the object's owner: `usual`, a warning as a fight begins, and nothing while it lasts. */
  noteWrite(object: IngressOrService, edit: Edit, usual: EventText): EventText | undefined {
    const history = this.historyOf(object, edit);
    this.failures.forget(object);
    this.refusals.forget(object);
    history.wasRefused = false;
    if (performance.now() - history.contestedAt > CALM_MS) {
      history.writes = 0;
      this.fights.forget(object);
    }
    history.contestedAt = performance.now();
    if (++history.writes < FIGHT_WRITES) return usual;
    this.fights.retryLater(object);
    if (history.writes > FIGHT_WRITES) return undefined;
    const message = `Another writer keeps undoing nearhop's edit (${history.edit}), so nearhop makes it less and less often. Have that writer ignore the edit, or set nearhop.dev/policy: never.`;
    return { type: "Warning", reason: "EditUndone", message };
  }

  /** For when a policy has changed. */
  endRefusals(): void {
    this.refusals.hasten();
  }

  forget(object: KnownObject): void {
    this.histories.delete(identityOf(object));
    for (const backoff of this.backoffs) backoff.forget(object);
  }

  stop(): void {
    for (const backoff of this.backoffs) backoff.stop();
  }

  private get backoffs(): ObjectBackoff[] {
    return [this.failures, this.refusals, this.fights];
  }

  private historyOf(object: IngressOrService, edit: Edit): History {
    const last = this.histories.get(identityOf(object));
    if (last?.key === JSON.stringify(edit)) return last;
    this.forget(object);
    const history = {
      key: JSON.stringify(edit),
      edit: describeEdit(edit),
      writes: 0,
      contestedAt: performance.now(),
    };
    this.histories.set(identityOf(object), history);
    return history;
  }
}
