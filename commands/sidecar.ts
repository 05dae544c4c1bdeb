// The controller waits for its sidecar to listen, so each mode loads only its own code.
import { hash } from "node:crypto";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import type { Logger } from "pino";
import type { Registry } from "prom-client";
import { locatePod } from "../kube/client/credentials.js";
import { REDIRECTED_BOOTSTRAP, SIDECAR_VARIABLES } from "../routing/objects/sidecar.js";
import type { ProxyOptions } from "../sidecar/proxy/index.js";
import { runSidecar, type RunningSidecar } from "../sidecar/run.js";
import type { FilteringSettings } from "../sidecar/worker/link.js";
import { Supervisor } from "../sidecar/worker/supervisor.js";
import type { XdsOptions } from "../sidecar/xds/index.js";
import { UserError } from "../util/errors.js";
import type { CommandResult, Io } from "./io.js";
import { createLog } from "./log.js";

interface SidecarFlags {
  node: string;
  port: number;
  from: string;
  metricsPort?: number;
}

export async function proxy(flags: SidecarFlags & ProxyOptions, io: Io): Promise<CommandResult> {
  const { startProxy } = await import("../sidecar/proxy/index.js");
  const { sidecarOptionsFor, SidecarState } = await import("../sidecar/state.js");
  const options = { ...flags, ...(await sidecarOptionsFor(flags, io.env, createLog(io))) };
  const sidecar = new SidecarState(options);
  const start = (registry: Registry): Promise<RunningSidecar> => startProxy(sidecar, options, registry);
  await runSidecar(sidecar, options, start, io.nextSignal()).finally(() => options.client.close());
  return "ok";
}

interface FilterFlags extends SidecarFlags {
  to: string;
  state?: string;
}

export async function filter(flags: FilterFlags, io: Io): Promise<CommandResult> {
  const { node, from, to } = flags;
  if (resolve(from) === resolve(to)) throw new UserError("--from and --to must be different folders.");
  const { startFilter } = await import("../sidecar/filter/listener/index.js");
  const { sidecarOptionsFor } = await import("../sidecar/state.js");
  const state = flags.state ?? join(tmpdir(), `nearhop-${hash("sha256", resolve(to)).slice(0, 16)}`);
  const options = { ...flags, state, ...(await sidecarOptionsFor(flags, io.env, createLog(io))) };
  const filtering = supervisorOf({ mode: "filter", node, from, state }, io, options.log);
  const start = (registry: Registry): Promise<RunningSidecar> => startFilter(filtering, options, registry);
  await runSidecar(filtering, options, start, io.nextSignal()).finally(() => options.client.close());
  return "ok";
}

export async function xds(flags: SidecarFlags & XdsOptions, io: Io): Promise<CommandResult> {
  const { node, from } = flags;
  if (flags.port === 0) throw new UserError("--port cannot be 0, since Envoy's bootstrap must name it.");
  if (resolve(flags.to, REDIRECTED_BOOTSTRAP) === resolve(flags.bootstrap))
    throw new UserError("--to must be another folder than that of --bootstrap.");
  // Only the filtering process speaks to the API, but it cannot fail the command.
  await locatePod(from, io.env);
  const { XdsSidecar } = await import("../sidecar/xds/index.js");
  const options = { ...flags, log: createLog(io) };
  const sidecar = new XdsSidecar(supervisorOf({ mode: "xds", node, from }, io, options.log), options);
  await runSidecar(sidecar, options, (registry) => sidecar.listen(registry), io.nextSignal());
  return "ok";
}

function supervisorOf(settings: FilteringSettings, { env, stderr }: Io, log: Logger): Supervisor {
  const writeLog = (line: string): unknown => stderr.write(line);
  return new Supervisor({ settings, env, memoryLimit: memoryLimitIn(env), log, writeLog });
}

function memoryLimitIn({ [SIDECAR_VARIABLES.memoryLimit]: text }: NodeJS.ProcessEnv): number | undefined {
  if (!text) return undefined;
  if (/^\d+$/.test(text)) return Number(text);
  throw new UserError(
    `${SIDECAR_VARIABLES.memoryLimit} must be a number of bytes, not ${JSON.stringify(text)}.`,
  );
}
