// What each release of each service proxy does with a Service's request. docs/support.md has a summary.
// Cilium 1.17 is assumed to be like 1.16. Cilium 1.12 and Calico 3.26 are inferred from the dates of pull requests.
import type { Kind } from "../cluster/view.js";
import type { Releases } from "../objects/releases.js";
import { DISTRIBUTIONS } from "../topology/locality.js";

/** A value of the field, one of the two Auto annotations, or hints that someone other than Kubernetes wrote. */
export const ASKS = [...DISTRIBUTIONS, "topology-mode", "topology-aware-hints", "hints"] as const;
export type Ask = (typeof ASKS)[number];

interface FeatureGate {
  name: string;
  /** The first release in which it is on by default. */
  onFrom?: string;
  lockedFrom?: string;
}

export interface GatedReleases extends Releases {
  since: string;
  gate?: FeatureGate;
}

export interface ServiceProxyFacts {
  name: string;
  /** Matches its image's name, as distributions ship it. */
  image: RegExp;
  /** The names of its container or its program, which outlast a renamed image. */
  programs: readonly string[];
  /** Its own versions. Any other tag is a distribution's. */
  versions?: RegExp;
  variablePrefix?: string;
  /** The kinds, beside ConfigMaps, that hold its settings. */
  settingKinds?: readonly Kind[];
  /** When it keeps to the client's zone, for which requests. */
  zone: readonly (GatedReleases & { asks: readonly Ask[] })[];
  /** When it keeps to the client's node under PreferSameNode. */
  node?: GatedReleases;
  /** When it refuses connections from a zone that no hint names. */
  noFallback?: GatedReleases & { before: string };
}

/** Kubernetes warns of PreferClose, and goes on obeying it. Some releases below know no other value, so nearhop writes it. */
export const PREFER_CLOSE_DEPRECATED = {
  since: "1.35",
  source: "kubernetes/kubernetes#134457",
};

const ANY_HINTS = [...DISTRIBUTIONS, "hints"] as const;
const HINTS_GATE = { name: "TopologyAwareHints", onFrom: "1.24", lockedFrom: "1.33" };

export const KUBE_PROXY: ServiceProxyFacts = {
  name: "kube-proxy",
  image: /(^|[/-])kube-proxy(-\w+)?$/,
  programs: ["kube-proxy"],
  versions: /^1\.[1-9]\d/,
  zone: [
    { asks: ["topology-aware-hints"], since: "1.21", gate: HINTS_GATE, source: "KEP-2433" },
    { asks: ["topology-mode"], since: "1.27", gate: HINTS_GATE, source: "KEP-2433" },
    {
      asks: ANY_HINTS,
      since: "1.30",
      gate: { name: "ServiceTrafficDistribution", onFrom: "1.31", lockedFrom: "1.33" },
      source: "KEP-4444",
    },
  ],
  node: {
    since: "1.33",
    gate: { name: "PreferSameTrafficDistribution", onFrom: "1.34", lockedFrom: "1.35" },
    source: "KEP-3015",
  },
};

export const CILIUM: ServiceProxyFacts = {
  name: "Cilium",
  image: /(^|[/-])cilium(-agent|-distroless|-fips)?$/,
  programs: ["cilium-agent"],
  versions: /^1\.([6-9]|[1-9]\d)/,
  variablePrefix: "CILIUM_",
  settingKinds: ["CiliumNodeConfig"],
  zone: [
    { asks: ["topology-aware-hints"], since: "1.12", source: "cilium/cilium#17929" },
    { asks: ["topology-mode"], since: "1.14", source: "pkg/k8s/service.go at v1.13.18 and v1.14.0" },
    { asks: ["PreferClose"], since: "1.16", source: "pkg/k8s/service.go at v1.15.19 and v1.16.0" },
    // Until its load balancer was rewritten, it followed zone hints whatever had caused them.
    { asks: ANY_HINTS, since: "1.16", before: "1.18", source: "pkg/k8s/service_cache.go at v1.16.0" },
    {
      asks: ["PreferSameZone"],
      since: "1.20",
      source: "pkg/loadbalancer/reflectors/conversions.go at v1.19.6 and v1.20.0",
    },
  ],
  node: { since: "1.20", source: "pkg/loadbalancer/writer/writer.go at v1.20.0" },
  noFallback: {
    since: "1.18.0",
    before: "1.18.1",
    source: "pkg/loadbalancer/writer/writer.go at v1.18.0, and the release notes of v1.18.1",
  },
};

const CALICO_NOTES = "release-notes/v3.31.5-release-notes.md";

export const CALICO: ServiceProxyFacts = {
  name: "Calico",
  image: /calico[/-]node$/,
  programs: ["calico-node"],
  versions: /^3\./,
  variablePrefix: "FELIX_",
  settingKinds: ["FelixConfiguration", "Installation"],
  zone: [
    { asks: ["topology-aware-hints"], since: "3.26", before: "3.31.5", source: "projectcalico/calico#7241" },
    { asks: ["topology-mode", ...ANY_HINTS], since: "3.31.5", source: CALICO_NOTES },
  ],
  node: { since: "3.31.5", source: CALICO_NOTES },
};

const ANTREA_GATES = "docs/feature-gates.md";
const ANTREA_HINTS_GATE = { name: "TopologyAwareHints", onFrom: "1.12", lockedFrom: "2.5" };

export const ANTREA: ServiceProxyFacts = {
  name: "Antrea",
  image: /(^|\/)antrea-(agent-)?(ubuntu|ubi)$/,
  programs: ["antrea-agent"],
  versions: /^[12]\./,
  zone: [
    { asks: ["topology-aware-hints"], since: "1.8", gate: ANTREA_HINTS_GATE, source: ANTREA_GATES },
    { asks: ["topology-mode"], since: "1.13", gate: ANTREA_HINTS_GATE, source: "CHANGELOG-1.13.md" },
    {
      asks: ANY_HINTS,
      since: "2.2",
      gate: { name: "ServiceTrafficDistribution", onFrom: "2.2", lockedFrom: "2.5" },
      source: ANTREA_GATES,
    },
  ],
  node: { since: "2.5", gate: { name: "PreferSameTrafficDistribution" }, source: ANTREA_GATES },
};

/** ovn-kubernetes/ovn-kubernetes#3165 (hints) was closed unmerged, and #6888 (the field) was open in September 2026. */
export const OVN_KUBERNETES: ServiceProxyFacts = {
  name: "OVN-Kubernetes",
  image: /ovn-kube/,
  programs: ["ovnkube-node", "ovnkube-controller"],
  zone: [],
};

/** Nothing in pkg/ reads a hint or the field, up to v2.11.1. */
export const KUBE_ROUTER: ServiceProxyFacts = {
  name: "kube-router",
  image: /(^|[/-])kube-router$/,
  programs: ["kube-router"],
  zone: [],
};

export const SERVICE_PROXIES = [KUBE_PROXY, CILIUM, CALICO, ANTREA, KUBE_ROUTER, OVN_KUBERNETES];
