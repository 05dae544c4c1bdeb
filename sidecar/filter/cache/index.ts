// The filtering process: it reads the cluster, follows the pods' health, and answers the reads that the listener sends
// it. A change passes through view.ts (what to show), changes.ts (which events, in which order), watch-cache.ts (their
// versions) and answers.ts (the wire). publisher.ts drives those steps.
import { once } from "node:events";
import { chmodSync, rmSync } from "node:fs";
import { createServer } from "node:http";
import { trim, type Trimmer } from "../../../kube/cache/trim.js";
import { SidecarState, type SidecarOptions } from "../../state.js";
import type { ListenerLink } from "../../worker/steering.js";
import { NOT_ANSWERED, socketIn } from "../link.js";
import { ShownNames, WholeSlices } from "../state-files.js";
import { Answers } from "./answers.js";
import { Publisher } from "./publisher.js";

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

// A deleted object's name stays among the shown names for one to two of these.
const SWEEP_MS = 600_000;

/** `state` is the sidecar's private folder. */
export async function startFiltering(
  options: SidecarOptions,
  state: string,
  link: ListenerLink,
): Promise<void> {
  const { log } = options;
  const sidecar = new SidecarState({ ...options, trim: trimForFilter });
  const shownNames = new ShownNames(state, log);
  const publisher = new Publisher(sidecar, { shownNames, wholeSlices: new WholeSlices(state), log });
  const answers = new Answers(publisher, shownNames);
  const server = createServer((request, response) => {
    void answers.answer(request, response).then((isAnswered) => {
      if (!isAnswered) response.writeHead(NOT_ANSWERED).end();
    });
  });
  rmSync(socketIn(state), { force: true });
  await once(server.listen(socketIn(state)), "listening");
  chmodSync(socketIn(state), 0o600);
  setInterval(() => publisher.sweep(), SWEEP_MS);
  publisher.run(link, () => answers.watchCount);
}
