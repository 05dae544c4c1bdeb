import { UserError } from "../util/user-error.js";
import { listChoices } from "../routing/topology/choices.js";
import { localityOf } from "../routing/topology/locality.js";
import { namespaceOf } from "../routing/objects/objects.js";
import { readInput, tellProblems } from "./input.js";
import { printJson, tell, type CommandResult, type Io } from "./io.js";
import type { InputFlags } from "./flags.js";
import { columns } from "./text.js";

interface EndpointsFlags extends InputFlags {
  output: "table" | "json";
}

export async function endpoints(flags: EndpointsFlags, io: Io, [only]: string[]): Promise<CommandResult> {
  const { cache, problems } = await readInput(flags, io, {
    required: ["Service", "EndpointSlice", "Node"],
    optional: [],
  });
  tellProblems(io, problems);
  const isWanted = (namespace: string, name: string): boolean =>
    (flags.namespace ?? namespace) === namespace &&
    (only === undefined || [name, `${namespace}/${name}`].includes(only));
  const services = [...cache.list("Service")].filter((service) =>
    isWanted(namespaceOf(service), service.metadata.name),
  );
  if (only !== undefined && services.length === 0) throw new UserError(`No Service is named ${only}.`);
  if ([...cache.list("Node")].length === 0)
    tell(io, "The input holds no Nodes, so there is nothing to choose for.");
  for (const { message } of services.flatMap((service) => localityOf(service, [], []).notes))
    tell(io, message);

  const choices = listChoices(cache, isWanted);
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
