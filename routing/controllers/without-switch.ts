// Controllers for which nearhop writes no switch.
import { annotationOf } from "../objects/objects.js";
import { findPort, targetOf } from "../objects/services.js";
import { isZoneDistribution } from "../topology/topology-keys.js";
import { findHazards, isNotZero, lookupIn, type HazardRule } from "./annotations.js";
import type { Controller, ControllerSettings } from "./controller.js";
import { isHashAlgorithm } from "./haproxy-ingress.js";
import { hasImage, isOlderThan } from "./images.js";
import { effectOfDnsName } from "./kong.js";

const HAPROXYTECH_NAME = "haproxy.org/ingress-controller";
const HAPROXYTECH_PREFIXES = ["haproxy.org/", "haproxy.com/", "ingress.kubernetes.io/"];
const HAPROXYTECH_HAZARDS: readonly HazardRule[] = [
  { code: "sticky-sessions", names: ["cookie-persistence", "cookie-persistence-no-dynamic"] },
  { code: "sticky-sessions", names: ["load-balance"], when: isHashAlgorithm },
  { code: "tuned-balancing", names: ["pod-maxconn"], when: isNotZero, isPerPodLimit: true },
];
const CONTOUR_IMAGE = /(^|\/)contour$/;
const POMERIUM_KEY = "ingress.pomerium.io/service_proxy_upstream";
const OUTSIDE = "Its load balancer runs outside the cluster and picks targets itself.";

const ISTIO_SINCE: Readonly<Record<string, string>> = {
  Local: "1.17",
  PreferClose: "1.25",
  PreferSameZone: "1.27",
  PreferSameNode: "1.27",
};

const skipperForcesService = ({ flags, version }: ControllerSettings): boolean =>
  flags.isOn("kubernetes-force-service") && !isOlderThan(version, "0.13.260");

export const WITHOUT_SWITCH: readonly Controller[] = [
  {
    id: "haproxytech",
    classSelector: {
      controllerName: HAPROXYTECH_NAME,
      names: ["haproxy"],
      precedence: "field",
      classlessAsDefault: true,
    },
    classSelectorFor(flags, version) {
      const name = flags.text("ingress.class");
      return {
        controllerName: name ? `${HAPROXYTECH_NAME}/${name}` : HAPROXYTECH_NAME,
        names: name ? [name] : [],
        precedence: isOlderThan(version, "3.2.0") ? "field" : "field-only",
        classless: !name || flags.isOn("empty-ingress-class"),
        yieldsToDefault: !name,
      };
    },
    image: /(^|\/)haproxytech\/kubernetes-ingress$/,
    prefixes: HAPROXYTECH_PREFIXES,
    configMapFlag: "configmap",
    filter: { apiFlags: ["kubeconfig"] },
    hazards: ({ service, object, settings }) =>
      findHazards(HAPROXYTECH_HAZARDS, lookupIn([service, object], HAPROXYTECH_PREFIXES, settings.config)),
  },
  {
    id: "contour",
    gateway: { controllerName: "projectcontour.io/", usualClass: "contour" },
    variants: { HTTPProxy: {} },
    // Contour never reads spec.controller, but its charts write this one.
    classSelector: {
      controllerName: "projectcontour.io/ingress-controller",
      names: ["contour"],
      precedence: "annotation",
      classless: true,
    },
    classSelectorFor(flags) {
      const names = flags.text("ingress-class-name")?.split(",");
      return { field: "name", ...(names && { names, classless: false }) };
    },
    classAnnotation: "projectcontour.io/ingress.class",
    image: CONTOUR_IMAGE,
    subcommand: "serve",
    isDataPlane: ({ name }, siblings) => name === "envoy" && siblings.some(hasImage(CONTOUR_IMAGE)),
    prefixes: ["projectcontour.io/"],
  },
  {
    id: "envoy-gateway",
    gateway: { controllerName: "gateway.envoyproxy.io/gatewayclass-controller", usualClass: "eg" },
    classSelector: {
      controllerName: "gateway.envoyproxy.io/gatewayclass-controller",
      names: [],
      precedence: "field-only",
    },
    prefixes: [],
    nativeRouting(_route, { isAuto, isNodeLocal, distribution }) {
      if (isNodeLocal) return false;
      if (distribution === "PreferSameNode") return "Envoy Gateway treats PreferSameNode as same zone.";
      return isAuto || isZoneDistribution(distribution);
    },
    ownSetting: "spec.routingType: Service on its EnvoyProxy or a BackendTrafficPolicy",
  },
  {
    id: "nginx-gateway-fabric",
    gateway: { controllerName: "gateway.nginx.org/nginx-gateway-controller", usualClass: "nginx" },
    classSelector: {
      controllerName: "gateway.nginx.org/nginx-gateway-controller",
      names: [],
      precedence: "field-only",
    },
    prefixes: [],
    ownSetting: "spec.useClusterIP on an UpstreamSettingsPolicy or its NginxProxy (after 2.6.7)",
  },
  {
    id: "apisix",
    gateway: { controllerName: "apisix.apache.org/apisix-ingress-controller", usualClass: "apisix" },
    classSelector: {
      controllerName: "apisix.apache.org/apisix-ingress-controller",
      names: ["apisix"],
      precedence: "field",
    },
    isDataPlane: hasImage(/(^|\/)apache\/apisix$/),
    prefixes: ["k8s.apisix.apache.org/"],
    ownSetting: "resolveGranularity: service, on an ApisixRoute in place of the Ingress",
  },
  {
    id: "istio",
    gateway: { controllerName: "istio.io/gateway-controller", usualClass: "istio" },
    classSelector: {
      controllerName: "istio.io/ingress-controller",
      names: ["istio"],
      precedence: "annotation",
    },
    image: /(^|\/)istio(-release)?\/pilot$/,
    isDataPlane: ({ name, args }) => name === "istio-proxy" && args?.[1] === "router",
    prefixes: [],
    nativeRouting({ settings }, { isNodeLocal, distribution }) {
      const asked = isNodeLocal ? "Local" : (distribution ?? "");
      const since = ISTIO_SINCE[asked];
      if (since === undefined) return "Istio reads the Service's own fields, not hints.";
      return !isOlderThan(settings.version, since) || `Istio honours ${asked} only from ${since}.`;
    },
  },
  {
    id: "cilium",
    gateway: { controllerName: "io.cilium/gateway-controller", usualClass: "cilium" },
    classSelector: {
      controllerName: "cilium.io/ingress-controller",
      names: ["cilium"],
      precedence: "annotation",
    },
    prefixes: ["ingress.cilium.io/"],
    outOfReach: "Cilium's agent hands pod addresses to a shared Envoy on the host network.",
  },
  {
    id: "aws-alb",
    gateway: { controllerName: "gateway.k8s.aws/", usualClass: "aws-alb" },
    classSelector: { controllerName: "ingress.k8s.aws/alb", names: ["alb"], precedence: "annotation" },
    prefixes: ["alb.ingress.kubernetes.io/"],
    outOfReach: OUTSIDE,
  },
  {
    id: "gke",
    gateway: { controllerName: "networking.gke.io/gateway", usualClass: "gke-l7-global-external-managed" },
    classSelector: { names: ["gce", "gce-internal", "gce-regional-external"], precedence: "annotation-only" },
    prefixes: ["networking.gke.io/"],
    outOfReach: OUTSIDE,
  },
  {
    id: "azure-agic",
    classSelector: {
      controllerName: "azure/application-gateway",
      names: ["azure/application-gateway", "azure-application-gateway"],
      precedence: "annotation",
    },
    prefixes: ["appgw.ingress.kubernetes.io/"],
    outOfReach: OUTSIDE,
  },
  {
    id: "skipper",
    classSelector: { names: ["skipper"], field: "name", precedence: "both", classless: true },
    classSelectorFor: (flags) => ({
      names: [flags.text("kubernetes-ingress-class") ?? "skipper"],
      isPattern: true,
    }),
    image: /(^|\/)skipper(-internal)?$/,
    filter: { apiFlags: ["kubernetes-url", "routes-urls"], inClusterFlag: "kubernetes-in-cluster" },
    prefixes: ["zalando.org/"],
    dialsService: ({ settings }) =>
      skipperForcesService(settings) ? "-kubernetes-force-service" : undefined,
    hazards({ object, service, backend, settings }) {
      const hazards = findHazards(
        [
          {
            code: "sticky-sessions",
            names: ["skipper-loadbalancer"],
            when: (value) => value === "consistentHash",
          },
        ],
        lookupIn([object], ["zalando.org/"]),
      );
      const port = findPort(service, backend.port);
      const target = port && targetOf(port);
      if (skipperForcesService(settings) && typeof target === "number" && target !== port?.port) {
        const message = `Skipper dials the Service on target port ${target}, which the ClusterIP does not have.`;
        hazards.push({ code: "port-not-on-service", message, effect: "fails" });
      }
      return hazards;
    },
    nativeRouting: ({ settings }) =>
      settings.flags.text("kubernetes-topology-zone") !== undefined &&
      "Skipper's own zone mode ignores the Service, and needs three endpoints in the zone.",
    ownSetting: "-kubernetes-force-service, which works only where port and target port are equal",
    pooling: { remedy: () => "Shorten -close-idle-conns-period, which closes the idle ones." },
  },
  {
    id: "openshift-router",
    classSelector: {
      controllerName: "openshift.io/ingress-to-route",
      names: ["openshift-default"],
      precedence: "field",
    },
    prefixes: ["haproxy.router.openshift.io/", "route.openshift.io/"],
  },
  {
    id: "emissary",
    classSelector: {
      controllerName: "getambassador.io/ingress-controller",
      names: ["ambassador"],
      precedence: "either",
    },
    prefixes: ["getambassador.io/"],
    dialsService: () => "its default resolver",
    pooling: { remedy: () => "Set cluster_max_connection_lifetime_ms on its Module." },
  },
  {
    id: "higress",
    classSelector: {
      controllerName: "higress.io/higress-controller",
      names: ["higress"],
      precedence: "annotation",
    },
    isDataPlane: ({ name }) => name === "higress-gateway",
    prefixes: ["higress.io/"],
  },
  {
    id: "pomerium",
    classSelector: {
      controllerName: "pomerium.io/ingress-controller",
      names: ["pomerium"],
      precedence: "field",
      classlessAsDefault: true,
    },
    image: /(^|\/)pomerium\/ingress-controller$/,
    prefixes: ["ingress.pomerium.io/"],
    dialsService: ({ object, settings }) =>
      annotationOf(object, POMERIUM_KEY)?.toLowerCase() === "true" && !isOlderThan(settings.version, "0.16.1")
        ? POMERIUM_KEY
        : undefined,
    effectOf: (problem, route) =>
      problem === "external-name" ? "dials-pods" : effectOfDnsName(problem, route),
    ownSetting: `${POMERIUM_KEY}: "true" on the Ingress`,
  },
  {
    id: "caddy",
    classSelector: { names: ["caddy"], field: "name", precedence: "annotation", classless: true },
    classSelectorFor: (flags) => ({ names: [flags.text("class-name") ?? "caddy"] }),
    image: /(^|\/)caddy\/ingress$/,
    prefixes: ["caddy.ingress.kubernetes.io/"],
    dialsService: () => "its design",
  },
  {
    id: "kgateway",
    gateway: { controllerName: "kgateway.dev/kgateway", usualClass: "kgateway" },
    classSelector: { controllerName: "kgateway.dev/kgateway", names: [], precedence: "field-only" },
    prefixes: [],
    nativeRouting: (_route, { isNodeLocal, distribution }) => !isNodeLocal && distribution !== undefined,
  },
];
