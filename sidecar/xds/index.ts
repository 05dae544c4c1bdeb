// The `xds` sidecar, or relay, runs in Contour's Envoy pod. bootstrap.ts points Envoy at it, and relay.ts passes Envoy's
// streams on. On those of endpoints, endpoint-stream.ts applies the rankings that the filtering process (ranker.ts)
// sends. While that process is dead or stalled, they are passed on unchanged.
import { EventEmitter } from "node:events";
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Logger } from "pino";
import type { Registry } from "prom-client";
import { REDIRECTED_BOOTSTRAP } from "../../routing/objects/sidecar.js";
import { writeAtomically } from "../../util/atomic-write.js";
import { detailOf, UserError } from "../../util/errors.js";
import { listen } from "../../util/net.js";
import type { RunningSidecar, StateSource } from "../run.js";
import type { SidecarPhase } from "../state.js";
import type { Ranking } from "../worker/link.js";
import { metricsOf } from "../worker/metrics.js";
import type { Supervisor } from "../worker/supervisor.js";
import { caSecretFor, redirect, type Redirected } from "./bootstrap.js";
import { ControlPlane } from "./control-plane.js";
import { Relay } from "./relay.js";

export interface XdsOptions {
  port: number;
  bootstrap: string;
  to: string;
  tlsCa: string;
  tlsCert: string;
  tlsKey: string;
}

// Envoy checks four times a second.
const UNCHECKED_MS = 3_000;
// Envoy may run as another user.
const WORLD_READABLE = 0o644;

export class XdsSidecar extends EventEmitter<{ state: [] }> implements StateSource {
  state: SidecarPhase = "syncing";
  private readonly rankings = new Map<string, Ranking[]>();
  /** Runs while Envoy goes by the relay. */
  private checked?: NodeJS.Timeout;

  constructor(
    private readonly filtering: Supervisor,
    private readonly options: XdsOptions & { log: Logger },
  ) {
    super();
  }

  async listen(registry: Registry): Promise<RunningSidecar> {
    const { filtering, rankings, options } = this;
    const { log, tlsCa: ca, tlsCert: cert, tlsKey: key } = options;
    const address = writeBootstrap(options, log);
    const controlPlane = address && new ControlPlane(address, { ca, cert, key }, log);
    const relay = new Relay({
      connect: async () => controlPlane?.session(),
      files: { ca, cert, key },
      rankingOf: (service, port) =>
        filtering.isServing ? rankings.get(service)?.find(({ portName }) => portName === port) : undefined,
      onChecked: () => this.noteCheck(),
      log,
    });
    const port = await listen(relay.server, options.port, "127.0.0.1");
    // Envoy's first check must not wait for this.
    void controlPlane?.session();
    filtering.on("start", () => rankings.clear());
    filtering.on("rankings", (changed) => {
      for (const [service, own] of changed)
        if (own.length > 0) rankings.set(service, own);
        else rankings.delete(service);
      relay.rerank(new Set(changed.map(([service]) => service)));
    });
    filtering.on("state", () => {
      relay.rerank();
      this.update();
    });
    return {
      port,
      ...metricsOf(filtering, registry),
      stop() {
        relay.close();
        controlPlane?.close();
      },
    };
  }

  start(): void {
    this.filtering.start();
  }

  stop(): void {
    this.filtering.stop();
    clearTimeout(this.checked);
  }

  private noteCheck(): void {
    clearTimeout(this.checked);
    this.checked = setTimeout(() => {
      this.checked = undefined;
      this.update();
    }, UNCHECKED_MS);
    this.update();
  }

  private update(): void {
    const { state: own } = this.filtering;
    const state = own === "active" && !this.checked ? "bypassed" : own;
    if (state === this.state) return;
    this.state = state;
    this.emit("state");
  }
}

/** Returns the control plane's address. Envoy must start whatever happens, so at worst it gets Contour's own file. */
function writeBootstrap(options: XdsOptions, log: Logger): Redirected["controlPlane"] | undefined {
  const { bootstrap: original, to, port, tlsCa } = options;
  const [target, caSecret] = [join(to, REDIRECTED_BOOTSTRAP), resolve(to, "ca.json")];
  try {
    mkdirSync(to, { recursive: true });
    rmSync(target, { force: true });
    symlinkSync(resolve(original), target);
  } catch (error) {
    throw new UserError(`Cannot write ${target}: ${detailOf(error)}.`);
  }
  try {
    const { bootstrap, controlPlane } = redirect(readFileSync(original, "utf8"), port, caSecret);
    writeAtomically(caSecret, JSON.stringify(caSecretFor(resolve(tlsCa))), WORLD_READABLE);
    writeAtomically(target, JSON.stringify(bootstrap), WORLD_READABLE);
    return controlPlane;
  } catch (error) {
    log.error({ file: original, cause: detailOf(error) }, "Envoy's bootstrap is left as it is");
    return undefined;
  }
}
