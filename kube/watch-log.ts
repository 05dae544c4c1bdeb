import type { Logger } from "pino";
import type { InformerCache } from "./informer-cache.js";

/** Logs each watch's failure once, and its recovery, however often it is retried. */
export function logWatchProblems(informers: InformerCache, log: Logger): void {
  const problems = new Map<string, string>();
  informers.onStateChange(() => {
    for (const { name, error, fresh } of informers.watches) {
      if (error && error.message !== problems.get(name)) {
        problems.set(name, error.message);
        log.warn({ watch: name, cause: error.message }, "watch failed");
      } else if (fresh && problems.delete(name)) {
        log.info({ watch: name }, "watch recovered");
      }
    }
  });
}
