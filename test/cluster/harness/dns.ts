import { createSocket, type Socket } from "node:dgram";
import type { Api } from "./api.js";
import type { Cluster } from "./cluster.js";
import { inNamespace } from "./namespaces.js";

const SERVICE_NAME = /^([^.]+)\.([^.]+)\.svc\.cluster\.local$/;
const HEADER_BYTES = 12;
const TYPE_A = 1;
const [NO_ERROR, NO_SUCH_NAME] = [0, 3];
// All but its address: a pointer to the question's name, type A, class IN, 5 s to live, and four bytes.
const RECORD = [0xc0, HEADER_BYTES, 0, TYPE_A, 0, 1, 0, 0, 0, 5, 0, 4];

/** A cluster DNS that knows only the ClusterIPs of Services, and looks each up when it is asked. */
export function serveClusterDns(api: Api, address: string): Socket {
  const socket = createSocket("udp4");
  socket.on("message", (query, client) => {
    answer(api, query)
      .then((reply) => socket.send(reply, client.port, client.address))
      // The client asks again.
      .catch(() => undefined);
  });
  return socket.bind(53, address).unref();
}

async function answer(api: Api, query: Buffer): Promise<Buffer> {
  const labels = [];
  let at = HEADER_BYTES;
  for (let length; (length = query.readUInt8(at++)) > 0; at += length)
    labels.push(query.toString("ascii", at, at + length).toLowerCase());
  const [, name, namespace] = SERVICE_NAME.exec(labels.join(".")) ?? [];
  const address = name && (await api.find("Service", `${namespace}/${name}`))?.spec?.clusterIP;
  const isKnown = address && address !== "None";
  const records =
    isKnown && query.readUInt16BE(at) === TYPE_A ? [[...RECORD, ...address.split(".").map(Number)]] : [];
  const [id, question] = [query.subarray(0, 2), query.subarray(HEADER_BYTES, at + 4)];
  // An authoritative answer, from a server that recurses.
  const flags = [0x85, 0x80 | (isKnown ? NO_ERROR : NO_SUCH_NAME)];
  const counts = [1, records.length, 0, 0].flatMap((count) => [0, count]);
  return Buffer.from([...id, ...flags, ...counts, ...question, ...records.flat()]);
}

/** Gives one name an address for the rest of a pod's life, by a server on its loopback, where its containers ask if there is no cluster DNS. */
export function resolveIn({ site, kubelet }: Cluster, pod: string, name: string, address: string): void {
  const alone = ["--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/"];
  const command = [
    "dnsmasq",
    ...alone,
    "--bind-interfaces",
    "--listen-address=127.0.0.1",
    `--host-record=${name},${address}`,
  ];
  site.spawn("dnsmasq", inNamespace(kubelet.networkOf(pod).namespace, command));
}
