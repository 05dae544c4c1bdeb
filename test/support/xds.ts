// A small xDS server and client, which encode and decode by themselves and share no code with the relay.
import "reflect-metadata";
import { KeyObject, randomUUID, webcrypto } from "node:crypto";
import { EventEmitter, once } from "node:events";
import {
  connect,
  createSecureServer,
  type ClientHttp2Session,
  type Http2Session,
  type Http2Stream,
} from "node:http2";
import type { AddressInfo } from "node:net";
import type { SecureContextOptions } from "node:tls";
import { BinaryReader, BinaryWriter, WireType } from "@bufbuild/protobuf/wire";
import * as x509 from "@peculiar/x509";

export const ENDPOINTS = "/envoy.service.endpoint.v3.EndpointDiscoveryService/StreamEndpoints";
export const ASSIGNMENT = "type.googleapis.com/envoy.config.endpoint.v3.ClusterLoadAssignment";

export type Fields = [number: number, value: string | number | Uint8Array | Fields][];

export function encode(fields: Fields): Buffer {
  const writer = new BinaryWriter();
  for (const [number, value] of fields)
    if (typeof value === "number") writer.tag(number, WireType.Varint).uint32(value);
    else
      writer
        .tag(number, WireType.LengthDelimited)
        .bytes(Array.isArray(value) ? encode(value) : Buffer.from(value));
  return Buffer.from(writer.finish());
}

/** Every value at a path of field numbers. A number is given as its varint. */
export function valuesAt(message: Buffer, ...[number, ...rest]: number[]): Buffer[] {
  if (number === undefined) return [message];
  const found: Buffer[] = [];
  for (const reader = new BinaryReader(message); reader.pos < reader.len;) {
    const [each, type] = reader.tag();
    const value = type === WireType.LengthDelimited ? reader.bytes() : reader.skip(type, each);
    if (each === number) found.push(...valuesAt(Buffer.from(value), ...rest));
  }
  return found;
}

export const textAt = (message: Buffer, ...path: number[]) => valuesAt(message, ...path).join();

export const lbEndpoint = (address: string): Fields => [
  [
    1,
    [
      [
        1,
        [
          [
            1,
            [
              [2, address],
              [3, 8080],
            ],
          ],
        ],
      ],
    ],
  ],
];

/** As Contour writes it: one locality, of weight 1. */
export function assignment(name: string, addresses: string[]): Buffer {
  const locality: Fields = [...addresses.map((each): Fields[0] => [2, lbEndpoint(each)]), [3, [[1, 1]]]];
  return encode([
    [1, ASSIGNMENT],
    [
      2,
      [
        [1, name],
        [2, locality],
      ],
    ],
  ]);
}

/** An assignment's addresses, by priority. Like Envoy, it refuses a gap. */
export function prioritiesIn(resource: Buffer): string[][] {
  return valuesAt(resource, 2, 2).map((locality, index) => {
    if ((valuesAt(locality, 5)[0]?.[0] ?? 0) !== index) throw new Error(`Priority ${index} is missing.`);
    return valuesAt(locality, 2, 1, 1, 1, 2).map(String);
  });
}

export function framed(message: Buffer, isCompressed = false): Buffer {
  const head = Buffer.of(Number(isCompressed), 0, 0, 0, 0);
  head.writeUInt32BE(message.length, 1);
  return Buffer.concat([head, message]);
}

export function onMessages(stream: NodeJS.ReadableStream, listener: (message: Buffer) => void): void {
  let pending = Buffer.alloc(0);
  stream.on("data", (chunk: Buffer) => {
    pending = Buffer.concat([pending, chunk]);
    for (let end; pending.length >= 5 && pending.length >= (end = 5 + pending.readUInt32BE(1));) {
      const message = pending.subarray(5, end);
      pending = pending.subarray(end);
      listener(message);
    }
  });
}

export type Credentials = Record<"ca" | "cert" | "key", string>;

/** As `contour certgen` makes them: one CA, and a certificate for each name that may serve and dial. */
export async function certgen(): Promise<Record<"contour" | "envoy", Credentials>> {
  const signingAlgorithm = { name: "ECDSA", namedCurve: "P-256", hash: "SHA-256" };
  const newKeys = () => webcrypto.subtle.generateKey(signingAlgorithm, true, ["sign", "verify"]);
  const [keys, issuer] = [await newKeys(), `CN=${randomUUID()}`];
  const shared = { signingAlgorithm, notBefore: new Date(Date.now() - 60_000) };
  const extensions = [new x509.BasicConstraintsExtension(true)];
  const ca = await x509.X509CertificateGenerator.createSelfSigned({
    ...shared,
    name: issuer,
    keys,
    extensions,
  });
  const issue = async (value: string) => {
    const { publicKey, privateKey } = await newKeys();
    const cert = await x509.X509CertificateGenerator.create({
      ...{ ...shared, issuer, subject: `CN=${value}`, publicKey, signingKey: keys.privateKey },
      extensions: [new x509.SubjectAlternativeNameExtension([{ type: "dns", value }])],
    });
    const key = KeyObject.from(privateKey).export({ type: "pkcs8", format: "pem" }).toString();
    return { ca: ca.toString("pem"), cert: cert.toString("pem"), key };
  };
  return { contour: await issue("contour"), envoy: await issue("envoy") };
}

/** The parts of Contour's bootstrap that the relay reads. */
export function bootstrapFor(port: number) {
  const source = { api_config_source: { grpc_services: [{ envoy_grpc: { cluster_name: "contour" } }] } };
  const endpoint = { address: { socket_address: { address: "127.0.0.1", port_value: port } } };
  const options = { explicit_http_config: { http2_protocol_options: {} } };
  const common_tls_context = {
    tls_certificate_sds_secret_configs: [{ name: "own" }],
    validation_context_sds_secret_config: { name: "only-contour" },
  };
  const contour = {
    name: "contour",
    alt_stat_name: "projectcontour_contour_8001",
    type: "STRICT_DNS",
    load_assignment: { cluster_name: "contour", endpoints: [{ lb_endpoints: [{ endpoint }] }] },
    typed_extension_protocol_options: { "envoy.extensions.upstreams.http.v3.HttpProtocolOptions": options },
    transport_socket: { typed_config: { common_tls_context } },
  };
  return {
    static_resources: { clusters: [contour, { name: "envoy-admin" }] },
    dynamic_resources: { cds_config: source },
    admin: { address: { pipe: { path: "/admin/admin.sock" } } },
  };
}

/** It answers a request for endpoints that names another version than its own, and ignores one with an old nonce. */
export class XdsServer {
  /** Serves the streams that are not of endpoints. */
  onOther: (stream: Http2Stream & { respond(headers: object, options?: object): void }) => void = () =>
    undefined;
  readonly requests: Buffer[] = [];
  private readonly server;
  private readonly sessions = new Set<Http2Session>();
  private readonly resources = new Map<string, { version: string; resource: Buffer }>();
  private readonly changes = new EventEmitter().setMaxListeners(0);

  constructor(credentials: Credentials) {
    this.server = createSecureServer({ ...credentials, requestCert: true, rejectUnauthorized: true });
    this.server.on("session", (session) => this.sessions.add(session));
    this.server.on("stream", (stream, headers) => {
      stream.on("error", () => undefined);
      if (headers[":path"] !== ENDPOINTS) this.onOther(stream);
      else {
        stream.respond({ ":status": 200 });
        this.serveEndpoints(stream);
      }
    });
  }

  async listen(port = 0): Promise<number> {
    await once(this.server.listen(port, "127.0.0.1"), "listening");
    return (this.server.address() as AddressInfo).port;
  }

  set(name: string, addresses: string[] | Buffer): void {
    const resource = Array.isArray(addresses) ? assignment(name, addresses) : addresses;
    this.resources.set(name, { version: randomUUID(), resource });
    this.changes.emit(name);
  }

  /** For the connections to come. */
  use(credentials: Credentials): void {
    this.server.setSecureContext(credentials);
  }

  stop(): void {
    this.server.close();
    for (const session of this.sessions) session.destroy();
  }

  private serveEndpoints(stream: Http2Stream): void {
    let [name, nonce, acknowledged]: (string | undefined)[] = [undefined, ""];
    const answer = () => {
      const { version, resource } = this.resources.get(name ?? "") ?? {};
      if (!version || !resource || acknowledged === undefined || acknowledged === version) return;
      [acknowledged, nonce] = [undefined, randomUUID()];
      stream.write(
        framed(
          encode([
            [1, version],
            [2, resource],
            [4, ASSIGNMENT],
            [5, nonce],
          ]),
        ),
      );
    };
    stream.once("close", () => this.changes.off(name ?? "", answer));
    onMessages(stream, (request) => {
      this.requests.push(request);
      if (name === undefined) this.changes.on((name = textAt(request, 3)), answer);
      if (textAt(request, 5) !== nonce) return;
      acknowledged = textAt(request, 1);
      answer();
    });
  }
}

export function dialXds(port: number, credentials: SecureContextOptions): ClientHttp2Session {
  const options = { ...credentials, checkServerIdentity: () => undefined };
  return connect(`https://127.0.0.1:${port}`, options).on("error", () => undefined);
}

/** One assignment, followed as Envoy does: on a stream of its own, with an answer to each response. */
export class Subscription extends EventEmitter<{ response: [] }> {
  readonly responses: Buffer[] = [];
  /** Makes it refuse what has more than one priority. */
  isFussy = false;
  hasEnded = false;

  constructor(
    session: ClientHttp2Session,
    name: string,
    public version = "",
  ) {
    super();
    const stream = session.request({ ":method": "POST", ":path": ENDPOINTS }).on("error", () => undefined);
    const ask = (more: Fields) => stream.write(framed(encode([[1, this.version], [3, name], ...more])));
    stream.once("end", () => (this.hasEnded = true));
    onMessages(stream, (response) => {
      this.responses.push(response);
      const isRefused = this.isFussy && this.priorities.length > 1;
      if (!isRefused) this.version = textAt(response, 1);
      ask([[5, textAt(response, 5)], ...(isRefused ? ([[6, [[2, "no"]]]] satisfies Fields) : [])]);
      this.emit("response");
    });
    ask([]);
  }

  get priorities(): string[][] {
    return valuesAt(this.responses.at(-1) ?? Buffer.alloc(0), 2).flatMap(prioritiesIn);
  }
}
