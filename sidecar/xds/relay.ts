// Stands between Envoy and Contour. gRPC is plain HTTP/2 here. Only the streams of endpoints are read: the others,
// which carry private keys, are copied.
import {
  constants,
  createSecureServer,
  type ClientHttp2Session,
  type ClientHttp2Stream,
  type Http2SecureServer,
  type Http2Session,
  type IncomingHttpHeaders,
  type ServerHttp2Stream,
} from "node:http2";
import { finished, PassThrough } from "node:stream";
import type { Logger } from "pino";
import { detailOf } from "../../util/errors.js";
import { credentialsIn, SESSION_OPTIONS, type CredentialFiles } from "./control-plane.js";
import { EndpointStream, type RankingOf } from "./endpoint-stream.js";

export const HEALTH_PATH = "/nearhop/health";
const ENDPOINTS_PATH = "/envoy.service.endpoint.v3.EndpointDiscoveryService/StreamEndpoints";
const UNAVAILABLE = { "grpc-status": "14" };

interface RelayParts {
  /** Gives no session while the control plane cannot be reached. */
  connect: () => Promise<ClientHttp2Session | undefined>;
  files: CredentialFiles;
  rankingOf: RankingOf;
  /** Told each time that Envoy's health check passes. */
  onChecked: () => void;
  log: Logger;
}

export class Relay {
  readonly server: Http2SecureServer;
  private readonly endpointStreams = new Set<EndpointStream>();
  private readonly sessions = new Set<Http2Session>();

  constructor(private readonly parts: RelayParts) {
    // It serves only a client that the control plane would serve.
    const server = createSecureServer({ ...SESSION_OPTIONS, requestCert: true, rejectUnauthorized: true });
    server.prependListener("connection", () => this.loadCredentials());
    server.on("session", (session) =>
      this.sessions.add(session.once("close", () => this.sessions.delete(session))),
    );
    server.on("stream", (stream, headers) => {
      this.serve(stream.on("error", ignore), headers).catch((error: unknown) => {
        parts.log.error({ err: error }, "a stream failed");
        stream.close(constants.NGHTTP2_INTERNAL_ERROR);
      });
    });
    this.server = server;
  }

  /** Without `services`, every one. */
  rerank(services?: ReadonlySet<string>): void {
    for (const stream of this.endpointStreams) stream.rerank(services);
  }

  close(): void {
    this.server.close();
    for (const session of this.sessions) session.destroy();
  }

  private loadCredentials(): void {
    try {
      this.server.setSecureContext(credentialsIn(this.parts.files));
    } catch (error) {
      this.parts.log.warn({ cause: detailOf(error) }, "cannot read Envoy's certificate");
    }
  }

  private async serve(down: ServerHttp2Stream, headers: IncomingHttpHeaders): Promise<void> {
    const session = await this.parts.connect();
    if (down.destroyed) return;
    // Envoy might reach the control plane where the relay cannot, so that fails the check too.
    if (headers[":path"] === HEALTH_PATH) {
      down.resume().respond({ ":status": session ? 200 : 503 }, { endStream: true });
      if (session) this.parts.onChecked();
    } else if (session) this.forward(down, session.request(headers).on("error", ignore), headers);
    else down.close(constants.NGHTTP2_REFUSED_STREAM);
  }

  private forward(down: ServerHttp2Stream, up: ClientHttp2Stream, headers: IncomingHttpHeaders): void {
    const { rankingOf, log } = this.parts;
    const endpoints = headers[":path"] === ENDPOINTS_PATH ? new EndpointStream(rankingOf, log) : undefined;
    const responses = endpoints?.responses ?? new PassThrough();
    let trailers: IncomingHttpHeaders = UNAVAILABLE;
    if (endpoints) this.endpointStreams.add(endpoints);
    (endpoints ? down.pipe(endpoints.requests) : down).pipe(up);

    up.once("response", (answer, flags) => {
      if (down.destroyed) return;
      // A gRPC error may come as headers alone.
      const endStream = (flags & constants.NGHTTP2_FLAG_END_STREAM) !== 0;
      down.respond(answer, { endStream, waitForTrailers: !endStream });
      if (!endStream) up.pipe(responses, { end: false }).pipe(down);
    });
    up.once("trailers", (got: IncomingHttpHeaders) => (trailers = got));
    finished(up, { writable: false }, () => {
      if (down.headersSent) responses.end();
      else down.close(constants.NGHTTP2_REFUSED_STREAM);
    });
    down.once("wantTrailers", () => down.sendTrailers(trailers));
    down.once("close", () => {
      if (endpoints) this.endpointStreams.delete(endpoints);
      up.resume().close(constants.NGHTTP2_CANCEL);
    });
  }
}

// A stream that fails also closes, and Envoy then opens another.
function ignore(): void {
  return undefined;
}
