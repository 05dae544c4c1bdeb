// The process in which `nearhop sidecar filter` and `nearhop sidecar xds` keep their cache. An error that escapes ends
// it, and the listener starts another.
import { createLog } from "../commands/log.js";
import { sidecarOptionsFor } from "../sidecar/state.js";
import type { FilteringSettings } from "../sidecar/worker/link.js";
import type { ListenerLink } from "../sidecar/worker/steering.js";

// Standard error is left to V8, for the cause of an abort.
const log = createLog({ stderr: process.stdout });

process.once("disconnect", () => process.exit());
process.once("uncaughtException", (error) => {
  log.error({ err: error }, "filtering failed");
  process.exit(1);
});

const link: ListenerLink = {
  send: (message) => process.send?.(message),
  onQuestion: (answer) => process.on("message", answer),
};
const settings = JSON.parse(process.argv[2] ?? "") as FilteringSettings;
const options = await sidecarOptionsFor(settings, process.env, log);
if (settings.mode === "xds") (await import("../sidecar/xds/ranker.js")).startRanking(options, link);
else await (await import("../sidecar/filter/cache/index.js")).startFiltering(options, settings.state, link);
