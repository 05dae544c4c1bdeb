// For the scenarios with a controller pod in each zone, before backends of limited capacity.
import { PEER_SETTLING } from "../../../sidecar/peers.js";
import { eventually, isReady, sleep, type NodeName } from "../../cluster/harness/index.js";
import { backendsOn, pathAt, ROUTE_PER_SECOND } from "../../cluster/harness/load-cap.js";
import { NAMESPACE } from "./backends.js";
import { Rig } from "./rig.js";

export class Zonal {
  private version = 0;

  constructor(
    private readonly rig: Rig,
    private readonly app: string,
  ) {}

  peersSettled(): Promise<void> {
    return sleep(PEER_SETTLING.quietMs + 2000);
  }

  /** Through the controller's Service, with a connection for each request, so that every pod gets its part. */
  async loadAt(utilisation: number) {
    return {
      // With a TLS handshake for each, the load generator falls behind its rate.
      url: (await this.rig.controller.entry()).http,
      path: pathAt(utilisation),
      perSecond: ROUTE_PER_SECOND,
      keepAlive: false,
      timeoutMs: 10_000,
    };
  }

  /** Returns once only these backends are left, all ready. */
  async deploy(counts: Partial<Record<NodeName, number>>): Promise<void> {
    const { api } = this.rig.cluster;
    await api.applyAll(backendsOn(`${NAMESPACE}/${this.app}`, counts, this.version));
    const total = Object.values(counts).reduce((sum, count) => sum + count, 0);
    const isCurrent = async () => {
      const pods = await api.list("Pod", NAMESPACE, `app=${this.app}`);
      expect(
        pods.map((pod) => isReady(pod) && pod.metadata?.annotations?.version === String(this.version)),
      ).toEqual(Array(total).fill(true));
    };
    await eventually(isCurrent, { timeoutMs: 90_000, intervalMs: 250 });
  }

  roll(counts: Partial<Record<NodeName, number>>): Promise<void> {
    this.version++;
    return this.deploy(counts);
  }
}
