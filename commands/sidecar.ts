import { createHash } from "node:crypto";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { UserError } from "../util/user-error.js";
import { SIDECAR_VARIABLES } from "../routing/index.js";
import { runSidecar } from "../sidecar/run.js";
import { SidecarState } from "../sidecar/state.js";
import { type CommandResult, type Io } from "./io.js";
import { createLog } from "./log.js";
import { sidecarOptionsFor } from "./sidecar-options.js";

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
  const options = await sidecarOptionsFor(flags, io.env, createLog(io));
  const run = { sidecar: new SidecarState(options), log: options.log, metricsPort: flags.metricsPort };
  await runSidecar(run, (parts) => startProxy(parts, flags), io.nextSignal()).finally(() =>
    options.client.close(),
  );
  return "ok";
}

interface FilterFlags extends SidecarFlags {
  to: string;
  state?: string;
}

export async function filter(flags: FilterFlags, io: Io): Promise<CommandResult> {
  if (resolve(flags.from) === resolve(flags.to))
    throw new UserError("--from and --to must be different folders.");
  const { startFilter, Supervisor } = await import("../sidecar/filter/index.js");
  const { node, from, metricsPort } = flags;
  const { client, log, input } = await sidecarOptionsFor(flags, io.env, createLog(io));
  const state =
    flags.state ??
    join(tmpdir(), `nearhop-${createHash("sha256").update(resolve(flags.to)).digest("hex").slice(0, 16)}`);
  const sidecar = new Supervisor({
    settings: { node, from, state },
    env: io.env,
    memoryLimit: memoryLimitIn(io.env),
    log,
    writeLog: (line) => io.stderr.write(line),
  });
  await runSidecar(
    { sidecar, log, metricsPort },
    (parts) => startFilter(parts, { ...flags, state, client, pod: input.pod }),
    io.nextSignal(),
  ).finally(() => client.close());
  return "ok";
}

function memoryLimitIn({ [SIDECAR_VARIABLES.memoryLimit]: text }: NodeJS.ProcessEnv): number | undefined {
  if (!text) return undefined;
  if (/^\d+$/.test(text)) return Number(text);
  throw new UserError(
    `${SIDECAR_VARIABLES.memoryLimit} must be a number of bytes, not ${JSON.stringify(text)}.`,
  );
}
