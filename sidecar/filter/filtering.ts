// The filtering process: the cache, the probes and the answers. The listener outlives it.
import { once } from "node:events";
import { chmodSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { trim, type Trimmer } from "../../kube/trim.js";
import { SidecarState, type SidecarOptions } from "../state.js";
import { Answers } from "./answers.js";
import { Cacher } from "./cacher.js";
import { Ledger } from "./ledger.js";
import { NOT_ANSWERED, REPORT_MS, SERVICES_PATH, socketIn, type FilteringReport } from "./link.js";
import { WholeSlices } from "./whole-slices.js";

/** The controller reads slices from this cache, and some select Endpoints by the Service's labels. */
const trimForFilter: Trimmer = (object) => {
  if (object.kind === "EndpointSlice") {
    return {
      ...object,
      metadata: { ...object.metadata, managedFields: undefined, resourceVersion: undefined },
    };
  }
  const trimmed = trim(object);
  if (trimmed?.kind === "Service") trimmed.metadata.labels = object.metadata.labels;
  return trimmed;
};

/** Runs until the process ends. An error that escapes ends it, and the listener starts another. */
export async function startFiltering(
  options: SidecarOptions,
  state: string,
  send: (report: FilteringReport) => void,
): Promise<void> {
  const { log } = options;
  const sidecar = new SidecarState({ ...options, trim: trimForFilter });
  const ledger = new Ledger(state, log);
  const cacher = new Cacher(sidecar, { ledger, wholeSlices: new WholeSlices(state), log });
  const answers = new Answers(cacher, ledger);
  const server = createServer((request, response) => {
    if (request.url?.startsWith(SERVICES_PATH)) response.end(JSON.stringify(cacher.keeper.report));
    else
      void answers.answer(request, response).then((isAnswered) => {
        if (!isAnswered) response.writeHead(NOT_ANSWERED).end();
      });
  });
  rmSync(socketIn(state), { force: true });
  await once(server.listen(socketIn(state)), "listening");
  chmodSync(socketIn(state), 0o600);

  let last: FilteringReport | undefined;
  const report = (): void => {
    const { probed, down } = cacher.keeper.prober.counts;
    const gauges = {
      narrowed_services: cacher.view.narrowed.size,
      watches: answers.watches.count,
      probed_endpoints: probed,
      down_endpoints: down,
    };
    send(
      (last = {
        state: cacher.state,
        isServing: cacher.isServing,
        hasCounters: cacher.signals.hasCounters,
        gauges,
      }),
    );
  };
  cacher.onPublish(() => {
    if (cacher.state !== last?.state || cacher.isServing !== last.isServing) report();
  });
  setInterval(report, REPORT_MS);
  cacher.start();
  sidecar.start();
}
