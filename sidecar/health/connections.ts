// The connections that the pod has open, from the kernel's table. A sidecar shares the controller's network namespace.
import { readFile } from "node:fs/promises";
import { SocketAddress } from "node:net";
import { endianness } from "node:os";
import { keyOfTarget } from "../../util/prober.js";

// The far end of a connection that is established (01) or still being opened (02).
const OPEN = /^ *\d+: \S+ ([\dA-F]+:[\dA-F]{4}) 0[12] /gm;

/** How many go to each address and port, by `keyOfTarget`. */
export async function openConnections(): Promise<Map<string, number>> {
  // A kernel without IPv6 has no second table.
  const tables = await Promise.all(
    ["tcp", "tcp6"].map((name) => readFile(`/proc/net/${name}`, "latin1").catch(() => "")),
  );
  const counts = new Map<string, number>();
  for (const [, end = ""] of tables.join("").matchAll(OPEN)) counts.set(end, (counts.get(end) ?? 0) + 1);
  return new Map(Array.from(counts, ([end, count]) => [keyOf(end), count]));
}

/** The kernel writes an address as 32-bit words, in the processor's byte order. */
function keyOf(end: string): string {
  const [words = "", port = ""] = end.split(":");
  const bytes = Buffer.from(words, "hex");
  if (endianness() === "LE") bytes.swap32();
  const groups = bytes.toString("hex").replace(/(.{4})(?=.)/g, "$1:");
  const address =
    bytes.length === 4 ? bytes.join(".") : new SocketAddress({ address: groups, family: "ipv6" }).address;
  return keyOfTarget({ address, port: Number.parseInt(port, 16) });
}
