// Changes the bootstrap that Contour wrote for Envoy. Contour's resources name the cluster `contour` as their source,
// and that becomes a choice between the relay and, while the relay fails its health check, the control plane. What the
// bootstrap itself asks for, such as listeners and clusters, goes on coming straight from the control plane. Pure.
import * as v from "valibot";
import { HEALTH_PATH } from "./relay.js";

const CLUSTER = "contour";
const [DIRECT, RELAY, FALLBACK] = ["contour-direct", "nearhop-relay", "nearhop-fallback"];
const HTTP_OPTIONS = "envoy.extensions.upstreams.http.v3.HttpProtocolOptions";
const TYPES = "type.googleapis.com/envoy.extensions";
const CA_SECRET = "nearhop-relay-ca";

// Envoy leaves a stream where it is until it ends, so those that fell back must end for it to return.
const FALLBACK_OPTIONS = { common_http_protocol_options: { max_stream_duration: "20s" } };
// A stalled relay holds changes back, so it must be left before a pod's 2 s preStop hook ends. Only a ping that goes
// unanswered ends the streams that are open. The health check then keeps new ones away.
const PINGS = { interval: "0.25s", timeout: "1s" };
const HEALTH_CHECK = {
  ...PINGS,
  no_traffic_interval: PINGS.interval,
  unhealthy_interval: "1s",
  unhealthy_threshold: 1,
  healthy_threshold: 1,
  http_health_check: { path: HEALTH_PATH, codec_client_type: "HTTP2" },
};

const object = v.looseObject;
const SOCKET_ADDRESS = object({ socket_address: object({ address: v.string(), port_value: v.number() }) });
const ENDPOINT = object({ endpoint: object({ address: SOCKET_ADDRESS }) });
const XDS_CLUSTER = object({
  load_assignment: object({
    endpoints: v.strictTuple([object({ lb_endpoints: v.strictTuple([ENDPOINT]) })]),
  }),
  typed_extension_protocol_options: object({ [HTTP_OPTIONS]: object({}) }),
  transport_socket: object({ typed_config: object({ common_tls_context: object({}) }) }),
});
const BOOTSTRAP = object({ static_resources: object({ clusters: v.array(object({ name: v.string() })) }) });

type XdsCluster = v.InferOutput<typeof XDS_CLUSTER>;

export interface Redirected {
  bootstrap: object;
  controlPlane: { host: string; port: number };
}

/** `caSecretFile` is where Envoy will find `caSecretFor`. Throws if the bootstrap is not as Contour writes it. */
export function redirect(text: string, port: number, caSecretFile: string): Redirected {
  const renamed: unknown = JSON.parse(text, (key, value: unknown) =>
    key === "cluster_name" && value === CLUSTER ? DIRECT : value,
  );
  const bootstrap = v.parse(BOOTSTRAP, renamed);
  const { clusters } = bootstrap.static_resources;
  const own = clusters.find(({ name }) => name === CLUSTER);
  const direct = v.parse(XDS_CLUSTER, own, { message: `its cluster ${CLUSTER} is not as Contour writes it` });
  const choice = {
    name: CLUSTER,
    lb_policy: "CLUSTER_PROVIDED",
    cluster_type: {
      name: "envoy.clusters.aggregate",
      typed_config: { "@type": `${TYPES}.clusters.aggregate.v3.ClusterConfig`, clusters: [RELAY, FALLBACK] },
    },
  };
  bootstrap.static_resources.clusters = [
    ...clusters.map((cluster) => (cluster === own ? { ...cluster, name: DIRECT } : cluster)),
    { ...relayLike(direct, port, caSecretFile), name: RELAY },
    { ...copyOf(direct, FALLBACK_OPTIONS), name: FALLBACK },
    choice,
  ];
  const [{ endpoint }] = direct.load_assignment.endpoints[0].lb_endpoints;
  const { address, port_value } = endpoint.address.socket_address;
  return { bootstrap, controlPlane: { host: address, port: port_value } };
}

/** Envoy reads a CA again after a rotation only if a file like this names it. */
export function caSecretFor(caFile: string): object {
  const secret = { name: CA_SECRET, validation_context: { trusted_ca: { filename: caFile } } };
  return { resources: [{ "@type": `${TYPES}.transport_sockets.tls.v3.Secret`, ...secret }] };
}

function relayLike(direct: XdsCluster, port: number, caSecretFile: string): object {
  const socket = structuredClone(direct.transport_socket);
  // The relay shows Envoy's own certificate, which has the right signer but not the control plane's name.
  Object.assign(socket.typed_config.common_tls_context, {
    alpn_protocols: ["h2"],
    validation_context: undefined,
    validation_context_sds_secret_config: {
      name: CA_SECRET,
      sds_config: { resource_api_version: "V3", path_config_source: { path: caSecretFile } },
    },
  });
  const endpoint = { address: { socket_address: { address: "127.0.0.1", port_value: port } } };
  return {
    ...copyOf(direct, { explicit_http_config: { http2_protocol_options: { connection_keepalive: PINGS } } }),
    type: "STATIC",
    load_assignment: { cluster_name: RELAY, endpoints: [{ lb_endpoints: [{ endpoint }] }] },
    transport_socket: socket,
    health_checks: [HEALTH_CHECK],
  };
}

/** With statistics of its own. */
function copyOf(direct: XdsCluster, httpOptions: object): object {
  const options = { ...direct.typed_extension_protocol_options[HTTP_OPTIONS], ...httpOptions };
  return {
    ...direct,
    alt_stat_name: undefined,
    typed_extension_protocol_options: { [HTTP_OPTIONS]: options },
  };
}
