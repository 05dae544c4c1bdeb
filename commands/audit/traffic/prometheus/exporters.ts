// Matches the series of the controllers' byte counters with routes.
import {
  BYTE_COUNTERS,
  type Backend,
  type ByteCounters,
  type RouteObject,
} from "../../../../routing/index.js";
import { haproxyKeyOf } from "../../../../sidecar/health/haproxy-names.js";
import { traefikKeyOf, traefikKeysOf } from "../../../../sidecar/health/traefik-names.js";

export interface ServedRoute {
  object: RouteObject;
  backend: Backend;
}

interface SeriesNaming {
  labels: string[];
  /** A series and a route belong together if they have the same key. Undefined for the controller's own traffic. */
  keyOf: (labelValues: string[]) => string | undefined;
  keysOf: (route: ServedRoute) => string[];
}

export type Exporter = ByteCounters & SeriesNaming;

const byServiceName = ({ backend }: ServedRoute): string[] => [`${backend.namespace}/${backend.service}`];

const NAMINGS: Record<ByteCounters["naming"], SeriesNaming> = {
  labels: {
    labels: ["namespace", "service"],
    keyOf: (values) => (values.some((value) => /^-?$/.test(value)) ? undefined : values.join("/")),
    keysOf: byServiceName,
  },
  dashes: {
    labels: ["service"],
    keyOf: ([label = ""]) => traefikKeyOf(label),
    keysOf: ({ object, backend }) => traefikKeysOf(object, backend),
  },
  underscores: { labels: ["proxy"], keyOf: haproxyKeyOf, keysOf: byServiceName },
};

export const EXPORTERS: readonly Exporter[] = BYTE_COUNTERS.map((each) => ({
  ...each,
  ...NAMINGS[each.naming],
}));
