// The relay's one connection to Contour, made with Envoy's own certificate.
import { readFileSync } from "node:fs";
import { connect, type ClientHttp2Session } from "node:http2";
import { connect as connectTls } from "node:tls";
import type { Logger } from "pino";
import { detailOf } from "../../util/errors.js";

/** Paths of PEM files. */
export interface CredentialFiles {
  ca: string;
  cert: string;
  key: string;
}

/** Read for each connection, which is all that following a rotation takes. */
export function credentialsIn({ ca, cert, key }: CredentialFiles): Record<keyof CredentialFiles, Buffer> {
  return { ca: readFileSync(ca), cert: readFileSync(cert), key: readFileSync(key) };
}

/** In megabytes of queued data. At Node's 10, the start of a large Envoy would have its streams refused. */
export const SESSION_OPTIONS = { maxSessionMemory: 64 };
// As in Contour's bootstrap.
const SERVER_NAME = "contour";
const CONNECT_MS = 5_000;
const KEEP_ALIVE_MS = 30_000;

export class ControlPlane {
  private current?: { session: ClientHttp2Session; isAccepted: Promise<boolean> };
  private lastProblem?: string;

  constructor(
    private readonly address: { host: string; port: number },
    private readonly files: CredentialFiles,
    private readonly log: Logger,
  ) {}

  /** Undefined while the control plane cannot be reached. */
  async session(): Promise<ClientHttp2Session | undefined> {
    try {
      if (!this.current || !isOpen(this.current.session)) this.current = this.dial();
      const { session, isAccepted } = this.current;
      return (await isAccepted) && isOpen(session) ? session : undefined;
    } catch (error) {
      this.note(error);
      return undefined;
    }
  }

  close(): void {
    this.current?.session.destroy();
  }

  private dial(): NonNullable<ControlPlane["current"]> {
    const options = { ...this.address, ...credentialsIn(this.files) };
    const socket = connectTls({ ...options, servername: SERVER_NAME, ALPNProtocols: ["h2"] });
    socket.setKeepAlive(true, KEEP_ALIVE_MS);
    const session = connect(`https://${SERVER_NAME}`, { ...SESSION_OPTIONS, createConnection: () => socket });
    const deadline = setTimeout(() => session.destroy(new Error("it did not answer")), CONNECT_MS);
    session.on("error", (error) => this.note(error));
    // Under TLS 1.3 a refused certificate shows only after the handshake, so its first frame is awaited.
    const isAccepted = new Promise<boolean>((resolve) => {
      session.once("remoteSettings", () => resolve(true)).once("close", () => resolve(false));
    });
    void isAccepted.then((isConnected) => {
      clearTimeout(deadline);
      if (!isConnected) return;
      this.lastProblem = undefined;
      this.log.info(this.address, "connected to the control plane");
    });
    return { session, isAccepted };
  }

  private note(error: unknown): void {
    const cause = detailOf(error);
    if (cause !== this.lastProblem)
      this.log.warn({ ...this.address, cause }, "cannot reach the control plane");
    this.lastProblem = cause;
  }
}

function isOpen({ closed, destroyed }: ClientHttp2Session): boolean {
  return !closed && !destroyed;
}
