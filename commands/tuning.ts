// V8 settings for the processes that run until they are stopped.
import { executionAsyncResource } from "node:async_hooks";
import { setFlagsFromString } from "node:v8";

const keptTicks: object[] = [];

/**
 * A full collection that finds no tick queued frees the ticks' hidden class, and V8 then leaves `process.nextTick`
 * on its slow path for good. That costs a proxied request a tenth of its time. One tick kept alive prevents it.
 */
export function keepTicksFast(): void {
  process.nextTick(() => keptTicks.push(executionAsyncResource()));
}

/**
 * For a process that mostly holds a cache. Reading a large cluster would grow V8's young generation, on Node 24 by
 * over 100 MB, and let the old one reach four times its live size before it is collected.
 */
export function keepHeapSmall(): void {
  setFlagsFromString("--semi-space-growth-factor=1");
  setFlagsFromString("--heap-growing-percent=50");
}
