import { createServer, type Server } from "node:net";
import { refuseUpgrade } from "../forwarding/tunnel.js";
import { ClientConnection, type Dispatch } from "./client-connection.js";

// Finds a client that has vanished, as late as Traefik does.
const PROBE_AFTER_MS = 180_000;
// For a client that comes while the sidecar first reads the cluster.
const WAIT_MS = 10_000;

export interface ClientListener {
  server: Server;
  /** Finishes the requests under way, and cuts off what outlasts the deadline. */
  drain: (deadlineMs: number) => Promise<void>;
}

export function createListener(dispatch: Dispatch): ClientListener {
  const connections = new Set<ClientConnection>();
  const server = createServer(
    { allowHalfOpen: true, noDelay: true, keepAlive: true, keepAliveInitialDelay: PROBE_AFTER_MS },
    (client) => {
      client.on("error", () => client.destroy());
      const deadline = setTimeout(() => refuseUpgrade(client.resume(), 503), WAIT_MS);
      void dispatch.gate.isInformed.then(() => {
        clearTimeout(deadline);
        if (!client.writable) return;
        const connection = new ClientConnection(client, dispatch);
        connections.add(connection);
        client.on("close", () => connections.delete(connection));
      });
    },
  );
  const clock = setInterval(() => connections.forEach((connection) => connection.tick()), 1_000).unref();
  server.once("close", () => clearInterval(clock));
  return {
    server,
    async drain(deadlineMs) {
      const deadline = setTimeout(() => connections.forEach((each) => each.destroy()), deadlineMs);
      const closed = new Promise((resolve) => server.close(resolve));
      for (const connection of connections) connection.drain();
      await closed;
      clearTimeout(deadline);
    },
  };
}
