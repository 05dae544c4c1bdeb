// Reads the lines of a controller's counters, and tells which Service each is about. Pure.
import { hash } from "node:crypto";
import type { RequestCounters } from "../../routing/controllers/counters.js";
import { namespaceOf } from "../../routing/objects/objects.js";
import type { RouteObject } from "../../routing/routes/index.js";
import type { Backend } from "../../routing/routes/route-kind.js";
import { unbracketed } from "../../util/net.js";
import type { Outcomes } from "./suspicion.js";

/** One of the controller's running totals. */
export interface Series extends Omit<Outcomes, "open"> {
  /** The same at each reading. */
  id: string;
  /** NAMESPACE/SERVICE, or for Traefik its own name. */
  key: string | undefined;
  address?: string;
  open?: number;
}

export interface CounterFormat {
  /** Gives the reader of one page, which passes over the lines that it has no use for. */
  reader(): (line: string) => Series | undefined;
  /** A series that turns up may have counted before, out of sight. */
  hidesSeries?: boolean;
  /** It tells how many requests are under way. */
  tellsOpen?: boolean;
}

type Label = (name: string) => string | undefined;

/** Of requests that ended with this status. */
function outcomesOf(code: string, ended: number): Omit<Outcomes, "open"> {
  const isLate = ["499", "504", "-"].includes(code);
  return { ended, failed: !isLate && code.startsWith("5") ? ended : 0, late: isLate ? ended : 0 };
}

function prometheus(
  metric: string,
  status: string,
  place: (label: Label) => Pick<Series, "key" | "address">,
): CounterFormat {
  const start = `${metric}{`;
  const read = (line: string): Series | undefined => {
    if (!line.startsWith(start)) return undefined;
    const end = line.lastIndexOf("}");
    const id = `,${line.slice(start.length, end)}`;
    // A quote within a value is escaped, so no value can pass for a label.
    const label: Label = (name) => {
      const from = id.indexOf(`,${name}="`) + name.length + 3;
      return from < name.length + 3 ? undefined : id.slice(from, id.indexOf('"', from));
    };
    return {
      id,
      ...place(label),
      ...outcomesOf(label(status) ?? "", Number.parseFloat(line.slice(end + 1))),
    };
  };
  return { reader: () => read };
}

const hostOf = (server = ""): string => unbracketed(server.replace(/:\d+$/, ""));

const HAPROXY_ANSWERS = ["1xx", "2xx", "3xx", "4xx", "5xx", "other"].map((kind) => `hrsp_${kind}`);
// The page's `type` of a server's row.
const SERVER = "2";

function haproxyReader(): (line: string) => Series | undefined {
  let columns: Map<string, number> | undefined;
  return (line) => {
    const cells = line.replace(/^# /, "").split(",");
    columns ??= new Map(cells.map((name, index) => [name, index]));
    const cell = (name: string): string => cells[columns?.get(name) ?? -1] ?? "";
    if (cell("type") !== SERVER) return undefined;
    const sum = (names: string[]): number => names.reduce((total, name) => total + Number(cell(name)), 0);
    // A connection or an answer that failed has no status of the server's, and may have timed out.
    const late = sum(["econ", "eresp"]);
    return {
      id: `${cell("pxname")} ${cell("svname")}`,
      key: haproxyKeyOf([cell("pxname")]),
      address: hostOf(cell("addr")),
      ended: sum(HAPROXY_ANSWERS) + late,
      failed: sum(["hrsp_5xx"]),
      late,
      open: sum(["scur", "qcur"]),
    };
  };
}

// Contour names a cluster's statistics NAMESPACE_SERVICE_PORT.
const ENVOY_LINE = /^(cluster\.([^._]+)_([^._]+)_\d+\.upstream_rq_(\w+)): (\d+)$/;

function envoySeriesIn(line: string): Series | undefined {
  const [, id, namespace, service, kind = "", value] = ENVOY_LINE.exec(line) ?? [];
  if (id === undefined) return undefined;
  const [series, count] = [{ id, key: `${namespace}/${service}` }, Number(value)];
  if (kind.endsWith("active")) return { ...series, ended: 0, failed: 0, late: 0, open: count };
  // A request whose client has left has no status.
  return { ...series, ...outcomesOf(["cancelled", "tx_reset"].includes(kind) ? "-" : kind, count) };
}

export const FORMATS: Record<RequestCounters["format"], CounterFormat> = {
  "traefik-requests": prometheus("traefik_service_requests_total", "code", (label) => ({
    key: traefikKeyOf(label("service") ?? ""),
  })),
  "nginx-requests": prometheus("nginx_ingress_controller_requests", "status", (label) => ({
    key: `${label("namespace") ?? ""}/${label("service") ?? ""}`,
  })),
  "nginx-latency": prometheus(
    "nginx_ingress_controller_upstream_server_response_latency_ms_count",
    "code",
    (label) => ({
      key: `${label("resource_namespace") ?? ""}/${label("service") ?? ""}`,
      address: hostOf(label("server")),
    }),
  ),
  "haproxy-csv": { reader: haproxyReader, hidesSeries: true, tellsOpen: true },
  "envoy-stats": { reader: () => envoySeriesIn, tellsOpen: true },
};

/**
 * No Kubernetes name has an underscore. haproxy-ingress, and haproxytech before 3, write NAMESPACE_SERVICE_PORT.
 * Later it is NAMESPACE_svc_SERVICE_PORT, with the Ingress before `svc` for a standalone backend.
 */
export function haproxyKeyOf([backend = ""]: string[]): string | undefined {
  const [, namespace, service] = /^([^_]+)_(?:(?:[^_]+_)?svc_)?([^_]+)_[^_]+$/.exec(backend) ?? [];
  if (namespace && service) return `${namespace}/${service}`;
  return /^[^_]+_/.test(backend) ? backend : undefined;
}

// Traefik joins names with dashes, which names also hold. So its labels cannot be split, only made again and compared.

// Late 3.7 releases name a Gateway backend ROUTE-HASH-svc-NAMESPACE-SERVICE-INDEX.
const GATEWAY_BACKEND = /-[\da-f]{20}-(svc-.+)-\d+@kubernetesgateway$/;

// With safeNaming, one of several Services is PARENT_ROLE_NAMESPACE_SERVICE_PORT, in six parts or more.
const SAFE_BACKEND = /^(?:[^_]+_){3,5}([^_]+_[^_]+_[^_]+@kubernetescrd)$/;

const keyOf = (provider: string, ...parts: (string | number)[]): string =>
  `${parts
    .join("-")
    .split(/[^\p{L}\p{N}]/u)
    .filter(Boolean)
    .join("-")}@${provider}`;

export function traefikKeyOf(label: string): string | undefined {
  const backend = GATEWAY_BACKEND.exec(label)?.[1];
  if (backend) return keyOf("kubernetesgateway", backend);
  return label.includes("@kubernetes") ? (SAFE_BACKEND.exec(label)?.[1] ?? label) : undefined;
}

/** The names of all releases from 2.11, since a month of history may span an upgrade. */
export function traefikKeysOf(object: RouteObject, backend: Backend): string[] {
  return [...dashedKeysOf(object, backend), ...unambiguousKeysOf(object, backend)];
}

/** From 3.7.17 the ingress-nginx provider follows each part with its length. From 3.7.11 the CRD provider has safeNaming. */
function unambiguousKeysOf(object: RouteObject, { namespace, service, port, isDefault }: Backend): string[] {
  const { name } = object.metadata;
  const measured = (...parts: string[]): string =>
    parts.map((part) => `${part.replace(/[^a-z\d]+/g, "-")}-${part.length}`).join("-");
  if (object.kind === "Ingress")
    return [
      `${measured(namespace, name, service, String(port))}@kubernetesingressnginx`,
      ...(isDefault ? [`${measured(namespace, name)}-default-backend@kubernetesingressnginx`] : []),
    ];
  if (object.kind !== "IngressRoute") return [];
  const rules = (object.spec?.routes ?? []).flatMap(({ services: [only, another] = [] }, index) =>
    !another && only?.name === service && (only.namespace ?? namespaceOf(object)) === namespace ? index : [],
  );
  return [
    `${namespace}_${service}_${port}@kubernetescrd`,
    ...rules.map((index) => `${namespaceOf(object)}_${name}_${index}_lb@kubernetescrd`),
  ];
}

function dashedKeysOf(object: RouteObject, backend: Backend): string[] {
  const { namespace, service, port, isDefault } = backend;
  const { name } = object.metadata;
  if (object.kind === "Ingress")
    return [
      keyOf("kubernetes", namespace, service, port),
      keyOf("kubernetesingressnginx", namespace, service, port),
      keyOf("kubernetesingressnginx", namespace, name, service, port),
      ...(isDefault
        ? ["default-backend@kubernetes", keyOf("kubernetesingressnginx", namespace, name, "default-backend")]
        : []),
    ];
  if (object.kind !== "IngressRoute")
    return [[port], ["http", port], [port, "grpc"]]
      .map((ending) => keyOf("kubernetesgateway", namespace, service, ...ending))
      .concat(keyOf("kubernetesgateway", "svc", namespace, service));
  // A rule with one Service names it after the rule.
  const rules = (object.spec?.routes ?? []).filter(
    ({ services: [only, another] = [] }) =>
      !another && only?.name === service && (only.namespace ?? namespaceOf(object)) === namespace,
  );
  return [
    keyOf("kubernetescrd", namespace, service, port),
    ...rules.map(({ match = "" }) =>
      keyOf("kubernetescrd", namespaceOf(object), name, hash("sha256", match).slice(0, 20)),
    ),
  ];
}
