import { createHash } from "node:crypto";
import { readFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { ApiClient } from "../kube/client/client.js";
import { fromTokenFolder, inClusterServer } from "../kube/client/credentials.js";
import { detailOf } from "../util/errors.js";
import { UserError } from "../util/user-error.js";
import { sidecarInputFrom } from "../routing/index.js";
import { runSidecar, type Listener, type RunOptions, type SidecarParts } from "../sidecar/run.js";
import { type CommandResult, type Io } from "./io.js";
import { createLog } from "./log.js";

interface SidecarFlags {
  node: string;
  port: number;
  from: string;
  metricsPort?: number;
}

interface ProxyFlags extends SidecarFlags {
  controllerPort: number;
  front: string[];
  host?: string;
}

export async function proxy(flags: ProxyFlags, io: Io): Promise<CommandResult> {
  const { startProxy } = await import("../sidecar/proxy/index.js");
  return untilSignal(await optionsFor(flags, io), io, (parts) => startProxy(parts, flags));
}

interface FilterFlags extends SidecarFlags {
  to: string;
  state?: string;
}

export async function filter(flags: FilterFlags, io: Io): Promise<CommandResult> {
  if (resolve(flags.from) === resolve(flags.to))
    throw new UserError("--from and --to must be different folders.");
  const { startFilter, trimForFilter } = await import("../sidecar/filter/index.js");
  const options = { ...(await optionsFor(flags, io)), trim: trimForFilter };
  const state =
    flags.state ??
    join(tmpdir(), `nearhop-${createHash("sha256").update(resolve(flags.to)).digest("hex").slice(0, 16)}`);
  return untilSignal(options, io, (parts) => startFilter(parts, { ...flags, state, client: options.client }));
}

async function optionsFor({ node, from, metricsPort }: SidecarFlags, io: Io): Promise<RunOptions> {
  const server = inClusterServer(io.env);
  if (!server)
    throw new UserError("KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT must name the API server.");
  const namespace = await readFile(join(from, "namespace"), "utf8").catch((error: unknown) => {
    throw new UserError(`--from must be a service account folder: ${detailOf(error)}.`);
  });
  const input = sidecarInputFrom(io.env, namespace.trim());
  return {
    node,
    metricsPort,
    input,
    client: new ApiClient(fromTokenFolder(from, server)),
    log: createLog(io),
  };
}

async function untilSignal(
  options: RunOptions,
  io: Io,
  start: (parts: SidecarParts) => Promise<Listener>,
): Promise<CommandResult> {
  try {
    await runSidecar(options, start, io.nextSignal());
    return "ok";
  } finally {
    options.client.close();
  }
}
