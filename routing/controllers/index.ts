// docs/support.md says which controllers were run, and at which release the others were read. These were read at a commit:
// NGINX Gateway Fabric e55bfe339, GKE acbcf5d, OpenShift's router 4b401a8, Caddy 0e3de1e, HAProxy Unified Gateway 0e45de5
// and Tailscale 0327cfd. Of Cilium and kgateway, only a few files of mixed releases were read.
import { getOrAdd } from "../../util/collections.js";
import { contour } from "./contour.js";
import type { Controller } from "./controller.js";
import { envoyGateway } from "./envoy-gateway.js";
import { f5Nginx } from "./f5-nginx.js";
import { haproxyIngress } from "./haproxy-ingress.js";
import { haproxytech } from "./haproxytech.js";
import { ingressNginx } from "./ingress-nginx.js";
import { istio } from "./istio.js";
import { kong } from "./kong.js";
import { nginxGatewayFabric } from "./nginx-gateway-fabric.js";
import {
  apisix,
  awsAlb,
  azureAgic,
  caddy,
  cilium,
  emissary,
  gke,
  haproxyUnifiedGateway,
  higress,
  kgateway,
  openshiftRouter,
  pomerium,
  tailscale,
} from "./others.js";
import { skipper } from "./skipper.js";
import { traefikNginx } from "./traefik-nginx.js";
import { traefik } from "./traefik.js";

/** Where two share a class name or a controller name and nothing else tells them apart, the earlier one wins. */
export const CONTROLLERS: readonly Controller[] = [
  ingressNginx,
  f5Nginx,
  haproxyIngress,
  traefik,
  traefikNginx,
  kong,
  haproxytech,
  contour,
  envoyGateway,
  nginxGatewayFabric,
  apisix,
  istio,
  cilium,
  awsAlb,
  gke,
  azureAgic,
  skipper,
  openshiftRouter,
  emissary,
  higress,
  pomerium,
  caddy,
  kgateway,
  haproxyUnifiedGateway,
  tailscale,
];

const keyPatterns = CONTROLLERS.flatMap((base) => [base, ...Object.values(base.variants ?? {})]).flatMap(
  (controller) => controller.switch?.keyPattern ?? [],
);

/** The switches that nearhop writes. Stored marks name them, and the chart's admission policy repeats this pattern. */
export const SWITCH_KEY_PATTERN = `^(${[...new Set(keyPatterns)].join("|")})$`;
const SWITCH_KEY = new RegExp(SWITCH_KEY_PATTERN);

export function isSwitchKey(key: string): boolean {
  return SWITCH_KEY.test(key);
}

export function controllerById(id: string | undefined): Controller | undefined {
  return CONTROLLERS.find((controller) => controller.id === id);
}

const variants = new Map<Partial<Controller>, Controller>();

/** The controller as it behaves for another kind of route. Each call gives the same object. */
export function variantOf(base: Controller, kind: string): Controller {
  const differences = base.variants?.[kind];
  return differences ? getOrAdd(variants, differences, () => ({ ...base, ...differences })) : base;
}

// Controllers that a platform installs, so that their workloads are in nobody's manifests.

/** By an IngressClass's spec.controller, or what that starts with if it ends in a slash. */
const MANAGED_CONTROLLERS = Object.entries({
  // Azure/aks-app-routing-operator, ToNginxIngressConfig: the default NginxIngressController, and any other.
  "webapprouting.kubernetes.azure.com/": ingressNginx,
  "approuting.kubernetes.azure.com/": ingressNginx,
  // EKS Auto Mode.
  "eks.amazonaws.com/alb": awsAlb,
  // RKE2's Traefik, while it runs beside ingress-nginx.
  "rke2.cattle.io/ingress-nginx-migration": traefikNginx,
});

/** The IngressClasses that those platforms make, where the name says whose it is. */
export const MANAGED_CLASSES: ReadonlyMap<string, Controller> = new Map([
  ["webapprouting.kubernetes.azure.com", ingressNginx],
  ["rke2-ingress-nginx-migration", traefikNginx],
]);

export function managedByController(name: string | undefined): Controller | undefined {
  return MANAGED_CONTROLLERS.find(([own]) => (own.endsWith("/") ? name?.startsWith(own) : name === own))?.[1];
}

/** The controller behind a class's spec.controller. Several append "/something" to their name. */
export function controllerByName(name: string | undefined): Controller | undefined {
  const isNamed = ({ classSelector: { controllerName: own } }: Controller): boolean =>
    own !== undefined && `${name ?? ""}/`.startsWith(`${own}/`);
  return managedByController(name) ?? CONTROLLERS.find(isNamed);
}

/** GKE takes an Ingress without a class, and has neither a pod nor an IngressClass: only its annotations show it. */
export function managedByPrefixes(prefixes: readonly string[]): Controller | undefined {
  return prefixes.includes("networking.gke.io/") ? gke : undefined;
}
