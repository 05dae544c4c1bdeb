import { toPlanOptions } from "../kube/install-settings.js";
import {
  listChoices,
  localityOf,
  objectKeyOf,
  plan,
  sidecarIn,
  withNamespaceKeys,
} from "../routing/index.js";
import { hasFiles, readLocal, warnOfProblems, type Input } from "./input.js";
import { printJson, warn, type CommandResult, type Io } from "./io.js";
import type { InputFlags } from "./flags.js";
import { findNamed, isInNamespace, parseName } from "./name.js";
import { warnOfUnusedCluster } from "./read-input.js";
import { columns } from "./text.js";

interface EndpointsFlags extends InputFlags {
  output: "table" | "json";
}

export async function endpoints(flags: EndpointsFlags, io: Io, [only]: string[]): Promise<CommandResult> {
  const named = only === undefined ? undefined : parseName(only, flags.namespace);
  if (hasFiles(flags)) warnOfUnusedCluster(flags, io);
  const { cache, problems, settings } = await (hasFiles(flags)
    ? readLocal(flags, io)
    : readCluster(flags, io));
  warnOfProblems(io, problems);
  const services = named
    ? findNamed(cache.list("Service"), named, "Service")
    : [...cache.list("Service")].filter((service) => isInNamespace(service, flags.namespace));
  const wanted = new Set(services.map(objectKeyOf));
  if ([...cache.list("Node")].length === 0)
    warn(io, "The input holds no Nodes, so there is nothing to choose for.");
  const { discovery } = cache;
  const notes = services.flatMap(
    (service) => localityOf(withNamespaceKeys(service, { view: cache, discovery }), [], []).notes,
  );
  for (const message of new Set(notes.map((note) => note.message))) warn(io, message);

  const hasSidecars = [...cache.list("Pod")].some((pod) => sidecarIn(pod));
  const routes = hasSidecars ? plan(cache, toPlanOptions(settings), undefined, discovery).routes : [];
  const choices = listChoices(
    cache,
    (namespace, name) => wanted.has(`${namespace}/${name}`),
    discovery,
    routes,
  );
  if (flags.output === "json") {
    printJson(io, { schemaVersion: 1, choices });
  } else if (choices.length > 0) {
    const rows = choices.map(({ namespace, service, port, node, addresses }) => [
      `${namespace}/${service}:${port}`,
      node,
      addresses.join(" ") || "(none)",
    ]);
    io.stdout.write(`${columns([["SERVICE", "NODE", "ENDPOINTS"], ...rows]).join("\n")}\n`);
  }
  return problems.length > 0 ? "failed" : "ok";
}

async function readCluster(flags: EndpointsFlags, io: Io): Promise<Input> {
  return (await import("./endpoints-input.js")).readEndpointsInput(flags, io);
}
