// The older Endpoints kind, built from slices so that both kinds show the same choice.
import { groupBy } from "../../util/collections.js";
import {
  isReady,
  type Endpoint,
  type EndpointSlice,
  type KubeObject,
  type Service,
} from "../../routing/index.js";

type Address = { ip: string | undefined } & Pick<Endpoint, "nodeName" | "targetRef"> & { hostname?: string };

export interface Endpoints extends KubeObject<"Endpoints"> {
  subsets?: { addresses?: Address[]; notReadyAddresses?: Address[]; ports?: EndpointSlice["ports"] }[];
}

export function endpointsOf(service: Service, slices: readonly EndpointSlice[]): Endpoints {
  const { name, namespace, labels, creationTimestamp, uid } = service.metadata;
  // Endpoints hold only a dual-stack Service's first family.
  const family = service.spec?.ipFamilies?.[0];
  const own = slices.filter(
    ({ addressType }) => addressType !== "FQDN" && (family ?? addressType) === addressType,
  );
  const subsets = [...groupBy(own, ({ ports }) => JSON.stringify(ports)).values()].flatMap((alike) => {
    const endpoints = alike.flatMap((slice) => slice.endpoints ?? []);
    const addresses = addressesOf(endpoints.filter(isReady));
    const notReadyAddresses = addressesOf(
      endpoints.filter((each) => !isReady(each) && !each.conditions?.terminating),
    );
    const ports = alike[0]?.ports?.map((port) => ({ ...port, name: port.name || undefined }));
    return addresses || notReadyAddresses ? [{ addresses, notReadyAddresses, ports }] : [];
  });
  return {
    apiVersion: "v1",
    kind: "Endpoints",
    metadata: { name, namespace, uid, labels, creationTimestamp },
    subsets: subsets.length > 0 ? subsets : undefined,
  };
}

function addressesOf(endpoints: (Endpoint & { hostname?: string })[]): Address[] | undefined {
  const addresses = endpoints.map(({ addresses: [ip], hostname, nodeName, targetRef }) => ({
    ip,
    hostname,
    nodeName,
    targetRef,
  }));
  return addresses.length > 0
    ? [...new Map(addresses.map((address) => [address.ip, address])).values()]
    : undefined;
}
