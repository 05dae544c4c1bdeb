import { connect, type Socket } from "node:net";
import { isIdempotent } from "../forwarding/repeat.js";
import { refuseUpgrade } from "../forwarding/tunnel.js";
import { plainAddress } from "./forwarded.js";
import { AnswerFraming } from "./framing/answer.js";
import type { RequestHead } from "./framing/heads.js";
import type { Way, WayListener } from "./way.js";

export interface ControllerPort {
  port: number;
  onUnreachable(): void;
}

export interface LinkListener extends WayListener {
  /** Where the controller's answer ends cannot be told. */
  onLost(isUpgraded?: boolean): void;
}

// TCP keep-alive finds a controller that has closed for good while the client keeps its half of the connection open.
const PROBE_AFTER_MS = 60_000;

/** One client's own connection to the controller. Bytes pass both ways unchanged, and so does either side's closing. */
export class ControllerLink implements Way {
  /** Whether the client's latest request came this way. If not, the controller's closing is no news for it. */
  isCurrent = false;
  private socket?: Socket;
  private answer?: AnswerFraming;
  /** A request to send again if the connection, used before, closes without a byte. */
  private repeatable?: Buffer;
  private isJoined = false;

  constructor(
    private readonly client: Socket,
    private readonly controller: ControllerPort,
    private readonly listener: LinkListener,
  ) {
    client.on("drain", () => this.socket?.resume());
  }

  begin({ method, framing }: RequestHead, head: Buffer): void {
    this.isCurrent = true;
    this.answer = new AnswerFraming(method);
    this.repeatable = this.socket && framing === 0 && isIdempotent(method) ? head : undefined;
  }

  /** From here on, messages are not told apart. */
  join(): void {
    this.isCurrent = this.isJoined = true;
    this.answer = this.repeatable = undefined;
  }

  send(bytes: Buffer): boolean {
    return (this.socket ??= this.open()).write(bytes);
  }

  end(): void {
    this.socket?.end();
  }

  /** The next request opens a new connection. */
  close(): void {
    const { socket } = this;
    this.socket = undefined;
    if (!socket || socket.destroyed) return;
    // A reset leaves no port in TIME_WAIT, which would allow under 500 new clients a second.
    if (socket.connecting || socket.writableEnded || this.isJoined || this.answer) socket.destroy();
    else socket.resetAndDestroy();
  }

  private open(): Socket {
    const socket = connect({
      // The pod's own address and not loopback, to which some controllers show their status pages.
      host: plainAddress(this.client.localAddress),
      port: this.controller.port,
      allowHalfOpen: true,
      noDelay: true,
      keepAlive: true,
      keepAliveInitialDelay: PROBE_AFTER_MS,
    });
    let hasConnected = false;
    return socket
      .once("connect", () => (hasConnected = true))
      .on("data", (chunk: Buffer) => this.onData(socket, chunk))
      .on("drain", () => this.listener.onDrain())
      .on("end", () => this.onClosing(socket, () => this.client.end()))
      .on("error", () => this.onClosing(socket, () => (hasConnected ? this.reset() : this.refuse())));
  }

  private onData(socket: Socket, chunk: Buffer): void {
    if (!this.isCurrent) {
      this.close();
      return;
    }
    this.repeatable = undefined;
    if (!this.client.write(chunk)) socket.pause();
    if (this.isJoined) return;
    const progress = this.answer?.follow(chunk) ?? "lost";
    if (progress === "lost" || progress === "upgraded") this.listener.onLost(progress === "upgraded");
    else if (progress === "done") {
      this.answer = undefined;
      this.listener.onAnswered();
    }
  }

  private onClosing(socket: Socket, tellClient: () => void): void {
    if (socket !== this.socket) return;
    const { repeatable } = this;
    if (this.isCurrent && !repeatable) {
      tellClient();
      if (!socket.destroyed) this.listener.onLost();
      return;
    }
    this.socket = this.repeatable = undefined;
    socket.destroy();
    if (repeatable) this.send(repeatable);
  }

  /** A reset within an answer stays one, or a body that ends with its connection would look whole. */
  private reset(): void {
    const { client } = this;
    client.pause();
    if (client.writableEnded || !(this.isJoined || this.answer)) client.destroySoon();
    else client.write("", () => client.destroyed || client.resetAndDestroy());
  }

  private refuse(): void {
    this.controller.onUnreachable();
    refuseUpgrade(this.client, 502);
  }
}
