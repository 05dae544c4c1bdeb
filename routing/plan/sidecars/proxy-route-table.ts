// Which requests the `proxy` sidecar sends past the controller.
import { getOrAdd } from "../../../util/collections.js";
import { identityOf, namespaceOf, type Service, type ServicePort } from "../../objects/objects.js";
import { loadCapOf } from "../../topology/load-cap/max-load.js";
import { withNamespaceKeys } from "../namespace-keys.js";
import { pauses } from "../pause.js";
import { policyIn } from "../policy.js";
import { traitsOf } from "../reasons.js";
import { backendOf, type Ingress, type IngressBackend } from "../../routes/ingress.js";
import { hostsOf, type Backend, type RouteObject } from "../../routes/index.js";
import { findPort, isExternalName } from "../../objects/services.js";
import { localityIn, switchedOff, unacceptedHazards, type SidecarContext } from "./context.js";
import { canonicalHostOf, canonicalPathOf, PathTable } from "./paths.js";
import { dialsClusterIp } from "./proxy-dialling.js";
import { controllerAnnotationsOn, globalRuleIn, whyNotPlain } from "./proxy-eligibility.js";

/** Where a fronted request goes. */
export interface ProxyBackend {
  /** With the keys that it takes from its Namespace. */
  service: Service;
  port: ServicePort;
  /** "endpoints" where the ClusterIP would not do as asked, would pick unready pods, or does not exist. */
  via: "cluster-ip" | "endpoints";
  /** The policy is `always`, so the ClusterIP is dialled even while the Service is unwell. */
  needsClusterIp: boolean;
}

interface ProxyRule {
  ingress: Ingress;
  backend: IngressBackend;
  /** Worked out on first use. A sentence says why the controller keeps it. */
  target?: ProxyBackend | string;
}

/** The rules written for one host, one wildcard, or no host. */
interface HostRules {
  paths: PathTable<ProxyRule>;
  obstacle?: string;
}

/** Remembers what it works out, so it is made anew when anything but an EndpointSlice changes. */
export class ProxyRouteTable {
  private readonly hosts = new Map<string, HostRules>();
  private readonly globalRule?: string;

  constructor(
    private readonly context: SidecarContext,
    private readonly front: readonly string[],
  ) {
    this.globalRule = globalRuleIn(context);
  }

  /** Undefined for a request that the controller is to get. */
  match(hostHeader: string | undefined, requestTarget: string): ProxyBackend | undefined {
    const host = canonicalHostOf(hostHeader);
    const path = canonicalPathOf(requestTarget);
    if (host === undefined || path === undefined || this.obstacleOn(host) !== undefined) return undefined;
    const rules = this.rulesOf(host) ?? this.rulesOf(host.replace(/^[^.]+\./, "*.")) ?? this.rulesOf("");
    return this.agreedTarget(rules?.paths.match(path) ?? []);
  }

  /** Why some request for this route still goes to the controller; undefined if none does. */
  whyNotFronted(ingress: RouteObject, backend: Backend): string | undefined {
    if (ingress.kind !== "Ingress") return "it serves only Ingresses";
    if (backend.isDefault) return "a default backend is left to the controller";
    for (const host of hostsOf(ingress)) {
      const obstacle = this.obstacleOn(host);
      if (obstacle !== undefined) return obstacle;
    }
    const target = this.targetOf(ingress, backend);
    return typeof target === "string" ? target : this.contestedPathOf(ingress, target);
  }

  /** Which of two equal paths wins is the controller's business. */
  private agreedTarget(rules: readonly ProxyRule[]): ProxyBackend | undefined {
    const [first, ...others] = rules.map((rule) => this.targetOfRule(rule));
    if (typeof first !== "object") return undefined;
    return others.every((other) => typeof other === "object" && other.port === first.port)
      ? first
      : undefined;
  }

  private contestedPathOf(ingress: Ingress, { port }: ProxyBackend): string | undefined {
    for (const { host = "", http } of ingress.spec?.rules ?? []) {
      for (const { path = "/", pathType, backend } of http?.paths ?? []) {
        const rules = this.rulesOf(host)?.paths.writtenAs(path, pathType === "Exact") ?? [];
        if (rules.length < 2 || this.agreedTarget(rules)) continue;
        const own = this.targetOfRule({ ingress, backend });
        if (typeof own === "object" && own.port === port) return `another rule also has the path ${path}`;
      }
    }
    return undefined;
  }

  /** Some controllers let a wildcard cover several labels, so every wildcard above the host could match it. */
  private obstacleOn(host: string): string | undefined {
    let obstacle = this.globalRule ?? this.rulesOf(host)?.obstacle ?? this.rulesOf("")?.obstacle;
    for (let dot = host.indexOf("."); obstacle === undefined && dot >= 0; dot = host.indexOf(".", dot + 1)) {
      obstacle = this.rulesOf(`*${host.slice(dot)}`)?.obstacle;
    }
    return obstacle;
  }

  // Hosts without rules are not remembered: clients choose them.
  private rulesOf(host: string): HostRules | undefined {
    const known = this.hosts.get(host);
    if (known) return known;
    const objects = [...this.context.view.routeObjectsOfHost(host)];
    return objects.length === 0 ? undefined : getOrAdd(this.hosts, host, () => this.compile(host, objects));
  }

  private compile(host: string, objects: RouteObject[]): HostRules {
    const paths = new PathTable<ProxyRule>();
    for (const ingress of objects.filter((object) => object.kind === "Ingress")) {
      const rules = (ingress.spec?.rules ?? []).filter((rule) => (rule.host ?? "") === host);
      for (const { path = "/", pathType, backend } of rules.flatMap(({ http }) => http?.paths ?? [])) {
        paths.add(path, pathType === "Exact", { ingress, backend });
      }
    }
    const [obstacle] = objects
      .flatMap((object) => whyNotPlain(this.context, this.front, object) ?? [])
      .sort();
    return { paths, obstacle };
  }

  private targetOfRule(rule: ProxyRule): ProxyBackend | string {
    if (rule.target) return rule.target;
    const backend = backendOf(namespaceOf(rule.ingress), rule.backend, false);
    return (rule.target = backend ? this.targetOf(rule.ingress, backend) : "its backend is no Service");
  }

  private targetOf(ingress: Ingress, backend: Backend): ProxyBackend | string {
    const service = this.context.view.get("Service", backend.namespace, backend.service);
    const port = service && !isExternalName(service) ? findPort(service, backend.port) : undefined;
    if (!service || !port) return `Service ${backend.service} has no port ${backend.port} to dial`;
    const objection = this.objectionTo(ingress, backend, service);
    if (objection !== undefined) return objection;
    if (port.appProtocol && !["http", "kubernetes.io/ws"].includes(port.appProtocol.toLowerCase())) {
      return `port ${port.port} of ${identityOf(service)} speaks ${port.appProtocol}`;
    }
    // Traefik, for one, speaks TLS to such a port unasked.
    if (port.port === 443 || port.name?.startsWith("https"))
      return `port ${port.port} of ${identityOf(service)} may want TLS`;
    const { context } = this;
    const { policy } = policyIn(context, service, ingress);
    const isLeftToService = dialsClusterIp(service, localityIn(context, service), policy, context.unmetAsks);
    const asking = withNamespaceKeys(service, context);
    const { cap } = loadCapOf(asking, context.view);
    const via = isLeftToService && !cap ? "cluster-ip" : "endpoints";
    return { service: asking, port, via, needsClusterIp: policy === "always" };
  }

  private objectionTo(object: Ingress, backend: Backend, service: Service): string | undefined {
    const { context } = this;
    if (pauses(context, namespaceOf(service))) return "nearhop is paused in its namespace";
    const { policy } = policyIn(context, service, object);
    if (policy === "never") return "the route is opted out";
    if (policy === "auto" && localityIn(context, service).request === undefined)
      return `${identityOf(service)} asks for no locality`;
    const { instance } = context.discovery.controllerFor(object);
    const [annotation] = controllerAnnotationsOn(service, instance);
    if (annotation !== undefined) return `${identityOf(service)} has the annotation ${annotation}`;
    const route = { object, backend, service, instance };
    if (switchedOff(context, route)) return "the route is opted out";
    const hazard = unacceptedHazards(context, route).find(({ code }) => !traitsOf(code).isHarmlessToProxy);
    return hazard && `the route has ${hazard.code}`;
  }
}
