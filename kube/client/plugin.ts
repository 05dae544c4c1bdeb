// A kubeconfig's credential plugin, run as client-go runs it. client-node hides a plugin's prompts, passes it no
// KUBERNETES_EXEC_INFO, and runs it again for every request unless it names an expiry.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { text } from "node:stream/consumers";
import { isatty } from "node:tty";
import * as v from "valibot";

export interface Plugin {
  apiVersion?: string;
  command: string;
  args?: string[] | null;
  env?: { name: string; value: string }[] | null;
  interactiveMode?: string;
  provideClusterInfo?: boolean;
}

const ANSWER = v.object({
  status: v.object({
    token: v.optional(v.string()),
    clientCertificateData: v.optional(v.string()),
    clientKeyData: v.optional(v.string()),
    expirationTimestamp: v.nullish(v.string()),
  }),
});
type Credential = v.InferOutput<typeof ANSWER>["status"];

// For a credential that names no expiry. A server that runs for long must still pick up a new one.
const DEFAULT_LIFE_MS = 300_000;

/** Returns a function that gives the plugin's credential, and runs the plugin only when that has expired. */
export function credentialsFrom(plugin: Plugin, cluster: () => object): () => Promise<Credential> {
  let held: { credential: Credential; until: number } | undefined;
  return async () => {
    if (held && held.until > Date.now()) return held.credential;
    const credential = await run(plugin, cluster());
    held = {
      credential,
      until: Date.parse(credential.expirationTimestamp ?? "") || Date.now() + DEFAULT_LIFE_MS,
    };
    return credential;
  };
}

async function run(plugin: Plugin, cluster: object): Promise<Credential> {
  const interactive = plugin.interactiveMode !== "Never" && isatty(0);
  const spec = { interactive, cluster: plugin.provideClusterInfo ? cluster : undefined };
  const child = spawn(plugin.command, plugin.args ?? [], {
    stdio: [interactive ? "inherit" : "ignore", "pipe", "inherit"],
    env: {
      ...process.env,
      ...Object.fromEntries((plugin.env ?? []).map(({ name, value }) => [name, value])),
      KUBERNETES_EXEC_INFO: JSON.stringify({ kind: "ExecCredential", apiVersion: plugin.apiVersion, spec }),
    },
  });
  const [output] = await Promise.all([text(child.stdout), once(child, "close")]);
  if (child.exitCode !== 0)
    throw new Error(`${plugin.command} ended with ${child.exitCode ?? child.signalCode}`);
  try {
    return v.parse(ANSWER, JSON.parse(output)).status;
  } catch {
    // The parser's message would quote the output, which may hold a token.
    throw new Error(`${plugin.command} printed no ExecCredential`);
  }
}
