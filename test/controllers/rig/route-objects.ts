// A route as each kind of object writes it.
import { ingress, manifest, type Manifest } from "../../cluster/harness/index.js";
import { parseKey } from "../../cluster/harness/kinds.js";
import { GATEWAY_KEY, type Extras } from "../data/controller.js";

interface Written extends Extras {
  host: string;
  service: string;
  sibling?: string;
  weights?: Record<string, number>;
}

function backendsOf({ service, weights = { [service]: 1 }, port = 80 }: Written) {
  return Object.entries(weights).map(([name, weight]) => ({ name, port, weight }));
}

function asIngress(key: string, options: Written, ingressClassName: string): Manifest[] {
  const { host, service, port, onIngress: annotations, hasTls, sibling } = options;
  const tls = hasTls ? [{ hosts: [host], secretName: parseKey(key).name }] : undefined;
  const route = ingress(key, { ingressClassName, host, service, port, annotations, tls });
  if (sibling) {
    const backend = { service: { name: sibling, port: { number: 80 } } };
    route.spec?.rules?.[0]?.http?.paths.push({ path: "/sibling", pathType: "Prefix", backend });
  }
  return [route];
}

function asHttpProxy(key: string, options: Written): Manifest[] {
  const tls = options.hasTls ? { secretName: parseKey(key).name } : undefined;
  const routes = [{ services: backendsOf(options), ...options.rule }];
  return [manifest("HTTPProxy", key, { spec: { virtualhost: { fqdn: options.host, tls }, routes } })];
}

/** Its TLS is the Gateway's affair. */
function asHttpRoute(key: string, options: Written): Manifest[] {
  const { host, rule, policy } = options;
  const rules = [{ backendRefs: backendsOf(options), ...rule }];
  const targetRefs = [{ group: "gateway.networking.k8s.io", kind: "HTTPRoute", name: parseKey(key).name }];
  return [
    ...(policy ? [manifest("BackendTrafficPolicy", key, { spec: { targetRefs, ...policy } })] : []),
    manifest("HTTPRoute", key, { spec: { parentRefs: [parseKey(GATEWAY_KEY)], hostnames: [host], rules } }),
  ];
}

export const ROUTE_OBJECTS = { Ingress: asIngress, HTTPProxy: asHttpProxy, HTTPRoute: asHttpRoute };
