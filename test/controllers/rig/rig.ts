// Everything that a scenario works with: a cluster, nearhop from its chart, one controller, and the backends.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { load as parseYaml } from "js-yaml";
import { installChart } from "../../cluster/harness/helm.js";
import {
  eventually,
  keyedService,
  load,
  startCluster,
  type Cluster,
  type LoadOptions,
} from "../../cluster/harness/index.js";
import { output } from "../../cluster/harness/process.js";
import type { Sample } from "../../cluster/programs/load.js";
import type { ControllerData } from "../data/controller.js";
import { Audit } from "./audit.js";
import { Backends, NAMESPACE } from "./backends.js";
import { Installation, type Setup } from "./installation.js";
import { Results } from "./results.js";
import { hostOf, Routes } from "./routes.js";
import type { Selected } from "./selection.js";

export class Rig {
  readonly data: ControllerData;
  // Scenarios are declared before the cluster starts, so these are set by `start`.
  cluster!: Cluster;
  controller!: Installation;
  backends!: Backends;
  routes!: Routes;
  results!: Results;

  constructor(private readonly selected: Selected) {
    this.data = selected.data;
  }

  async start(): Promise<void> {
    const { data, folder } = this.selected;
    this.results = new Results(data.id, await releaseIn(folder));
    this.cluster = await startCluster({
      exportedImages: folder && join(folder, "images"),
      hasDns: Boolean(data.dataPlane),
    });
    this.controller = new Installation(this.cluster, this.selected);
    this.backends = new Backends(this.cluster);
    this.routes = new Routes(this.cluster, data, async () => [
      await this.url(),
      ...(await this.controller.entries()).map(({ url }) => url),
    ]);
    await Promise.all([this.backends.start(), installChart(this.cluster)]);
    await eventually(async () => {
      const { spec } = await this.cluster.api.create(keyedService(`${NAMESPACE}/dry`), { dryRun: true });
      expect(spec?.trafficDistribution).toBeDefined();
    });
  }

  async stop(): Promise<void> {
    await this.cluster?.stop();
  }

  /** Begins a scenario: no routes, four healthy backends, and the controller as `setup` has it. */
  async reset(setup: Setup = {}): Promise<void> {
    await this.routes.clear();
    await this.controller.configure(setup);
    await this.backends.settled();
  }

  async url(): Promise<string> {
    return (await this.controller.entry()).usual;
  }

  audit(): Promise<Audit> {
    return Audit.run(this.cluster);
  }

  /** 200 requests to a route, in one second unless `options` say otherwise. */
  async send(name: string, options: Partial<LoadOptions> = {}): Promise<Sample[]> {
    return load({ url: await this.url(), host: hostOf(name), perSecond: 200, resends: true, ...options });
  }

  /** Sends requests to each route, and expects none to fail, and audit to give this verdict and forecast them. */
  async expectAudited(verdicts: Record<string, string>): Promise<Record<string, Sample[]>> {
    const audit = await this.audit();
    const sent: Record<string, Sample[]> = {};
    for (const [name, verdict] of Object.entries(verdicts)) {
      // Envoy gives one cookie to all the requests of a connection that come without any.
      const samples = (sent[name] = await this.send(name, { keepAlive: name !== "sticky" }));
      expect({ name, failure: samples.find(({ status }) => status !== 200) }).toEqual({ name });
      audit.expectAgreement(this.cluster, name, verdict, { n1: samples });
    }
    return sent;
  }
}

async function releaseIn(folder: string | undefined): Promise<string> {
  if (!folder) return /Version:\s+(\S+)/.exec(await output(["traefik", "version"]))?.[1] ?? "unknown";
  const { appVersion } = parseYaml(readFileSync(join(folder, "chart/Chart.yaml"), "utf8")) as {
    appVersion: string;
  };
  return appVersion.replace(/^v/, "");
}
