// Routes to the backends. Each has an Ingress or its like and a Service of one name, and the host `NAME.test`.
import {
  eventually,
  type Kind,
  service,
  sleep,
  tlsSecret,
  waitForRoute,
  type Cluster,
  type Manifest,
} from "../../cluster/harness/index.js";
import type { ControllerData, Extras } from "../data/controller.js";
import { NAMESPACE } from "./backends.js";
import { ROUTE_OBJECTS } from "./route-objects.js";

export interface RouteOptions extends Extras {
  /** The host of another route, in place of its own. */
  host?: string;
  /** The Service of another route, in place of its own. */
  service?: string;
  /** A second Service, for the path /sibling of the same Ingress. */
  sibling?: string;
  /** The Services of other routes, with their weights. Not for an Ingress. */
  weights?: Record<string, number>;
}

export const SAME_NODE = { spec: { trafficDistribution: "PreferSameNode" } } satisfies Extras;
/** The controller runs in a zone with half of the backends, which then take two even shares each. */
export const SAME_ZONE = {
  spec: { trafficDistribution: "PreferSameZone" },
  onService: { "nearhop.dev/accept": "overload" },
} satisfies Extras;

// ingress-nginx's workers and kube-proxy each look for changes once a second.
const POLL_MS = 1200;

export const hostOf = (name: string): string => `${name}.test`;

export function merged(...all: (RouteOptions | undefined)[]): RouteOptions {
  return all.reduce<RouteOptions>(
    (sum, each) => ({
      ...sum,
      ...each,
      onIngress: { ...sum.onIngress, ...each?.onIngress },
      onService: { ...sum.onService, ...each?.onService },
      spec: { ...sum.spec, ...each?.spec },
    }),
    {},
  );
}

export class Routes {
  /** The kinds of the objects that each route has. */
  private readonly written = new Map<string, Set<Kind>>();
  private markers = 0;

  constructor(
    private readonly cluster: Cluster,
    private readonly data: ControllerData,
    private readonly urls: () => Promise<string[]>,
  ) {}

  /** Creates or changes them, and returns once the controller has taken them in. */
  async put(routes: Record<string, RouteOptions>): Promise<void> {
    await this.write(routes);
    await this.loaded();
  }

  async write(routes: Record<string, RouteOptions>): Promise<void> {
    for (const [name, options] of Object.entries(routes)) {
      const objects = await this.objectsOf(name, merged(this.data.everyRoute, options));
      this.written.set(
        name,
        new Set([...objects.map(({ kind }) => kind).reverse(), ...(this.written.get(name) ?? [])]),
      );
      for (const object of objects)
        // A controller's own webhook may refuse writes for a moment after its pod is replaced.
        await eventually(() => this.cluster.api.apply(object, { force: true }), {
          timeoutMs: 10_000,
          intervalMs: 500,
        });
    }
  }

  /** Waits until each controller pod serves a route written after all the others. Throws if one takes in no more changes. */
  async loaded(timeoutMs = 30_000): Promise<void> {
    const name = `marker${++this.markers}`;
    await this.write({ [name]: {} });
    try {
      for (const url of await this.urls()) await waitForRoute({ url, host: hostOf(name) }, { timeoutMs });
    } catch (error) {
      await this.remove(name);
      throw error;
    }
    await sleep(POLL_MS);
  }

  async remove(...names: string[]): Promise<void> {
    for (const name of names) {
      for (const kind of this.written.get(name) ?? [])
        await this.cluster.api.delete(kind, `${NAMESPACE}/${name}`);
      this.written.delete(name);
    }
  }

  clear(): Promise<void> {
    return this.remove(...this.written.keys());
  }

  /** Whether the route carries the controller's switch. */
  async isSwitched(name: string): Promise<boolean> {
    if (!this.data.switch) return false;
    const { metadata } = await this.cluster.api.get(this.data.switch.on, `${NAMESPACE}/${name}`);
    return metadata?.annotations?.[this.data.switch.key] === "true";
  }

  private async objectsOf(name: string, options: RouteOptions): Promise<Manifest[]> {
    const [key, host] = [`${NAMESPACE}/${name}`, hostOf(name)];
    const filled = (annotations: Record<string, string> = {}) =>
      Object.fromEntries(
        Object.entries(annotations).map(([each, value]) => [each, value.replaceAll("$SERVICE", name)]),
      );
    const own = { host, service: name, ...options, onIngress: filled(options.onIngress) };
    return [
      ...(options.hasTls ? [tlsSecret(key, await this.cluster.issueCertificate([host]))] : []),
      ...(options.service || options.weights
        ? []
        : [service(key, { app: "web", annotations: filled(options.onService), ...options.spec })]),
      ...ROUTE_OBJECTS[options.kind ?? "Ingress"](key, own, this.data.className),
    ];
  }
}
