import { once } from "node:events";
import { connect } from "node:net";
import { tell, type CommandResult, type Io } from "./io.js";

/** The filter's startup probe. The filter listens only once the controller's folder is written. */
export async function check({ port }: { port: number }, io: Io): Promise<CommandResult> {
  const socket = connect(port, "127.0.0.1");
  try {
    await once(socket, "connect", { signal: AbortSignal.timeout(2_000) });
    return "ok";
  } catch {
    tell(io, `Nothing listens on 127.0.0.1:${port}.`);
    return "failed";
  } finally {
    socket.destroy();
  }
}
