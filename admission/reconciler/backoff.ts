import { identityOf, type KnownObject } from "../../routing/index.js";

const FIRST_DELAY_MS = 1_000;
const MAX_DELAY_MS = 300_000;

/** Requeues an object after a delay that doubles with each of its failures. */
export class ObjectBackoff {
  private readonly failures = new Map<string, { delayMs: number; timer?: NodeJS.Timeout }>();

  constructor(private readonly requeue: (object: KnownObject) => void) {}

  isWaiting(object: KnownObject): boolean {
    return this.failures.get(identityOf(object))?.timer !== undefined;
  }

  retryLater(object: KnownObject): void {
    const identity = identityOf(object);
    const last = this.failures.get(identity);
    if (last?.timer) return;
    const delayMs = last ? Math.min(last.delayMs * 2, MAX_DELAY_MS) : FIRST_DELAY_MS;
    const timer = setTimeout(() => {
      this.failures.set(identity, { delayMs });
      this.requeue(object);
    }, delayMs);
    this.failures.set(identity, { delayMs, timer });
  }

  forget(object: KnownObject): void {
    clearTimeout(this.failures.get(identityOf(object))?.timer);
    this.failures.delete(identityOf(object));
  }

  stop(): void {
    for (const { timer } of this.failures.values()) clearTimeout(timer);
  }
}
