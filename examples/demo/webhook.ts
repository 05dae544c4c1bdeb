import { randomUUID } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { request } from "node:https";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { loadAll } from "js-yaml";
import { applyPatch, type Operation } from "rfc6902";
import type { ReviewResponse } from "../../admission/webhook/review.js";
import { createAuthority, issueLeaf } from "../../util/x509.js";
import { identityOf, type KubeObject } from "../../routing/index.js";
import { heading, runNearhop, say, startNearhop } from "./nearhop.js";

const EXAMPLE = "examples/own-node";
const HOUR_MS = 3_600_000;

export async function showWebhook(folder: string): Promise<void> {
  heading("Audit: a DaemonSet's Service asks for its own node, then anywhere");
  runNearhop(["audit", "-f", EXAMPLE], 2);

  heading("The webhook, on loopback over HTTPS, with the example as its cluster");
  const authority = await createAuthority(HOUR_MS);
  const { cert, key } = await issueLeaf(authority, ["127.0.0.1"], HOUR_MS);
  await writeFile(join(folder, "tls.crt"), cert);
  await writeFile(join(folder, "tls.key"), key);
  const tls = ["--tls-cert", join(folder, "tls.crt"), "--tls-key", join(folder, "tls.key")];
  const server = await startNearhop(
    ["serve", "-f", EXAMPLE, "--host", "127.0.0.1", "--port", "0", ...tls],
    "listening",
  );
  const objects = loadAll(await readFile(`${EXAMPLE}/app.yaml`, "utf8")) as KubeObject[];
  try {
    for (const object of objects.filter(({ kind }) => kind === "Service" || kind === "Ingress")) {
      const { response } = await review(object, server.port, authority.cert);
      const patch = JSON.parse(Buffer.from(response.patch ?? "W10=", "base64").toString()) as Operation[];
      say(`POST /mutate: CREATE ${identityOf(object)} is allowed, with this patch:`);
      for (const operation of patch) say(`  ${JSON.stringify(operation)}`);
      applyPatch(object, patch);
    }
  } finally {
    await server.stop();
  }

  heading("Audit again, with the patched objects on standard input");
  const patched = JSON.stringify({ apiVersion: "v1", kind: "List", items: objects });
  runNearhop(["audit", "-f", `${EXAMPLE}/cluster.yaml`, "-f", "-"], 0, patched);
}

function review(object: KubeObject, port: number, ca: string): Promise<ReviewResponse> {
  const body = JSON.stringify({
    apiVersion: "admission.k8s.io/v1",
    kind: "AdmissionReview",
    request: {
      uid: randomUUID(),
      kind: { group: object.kind === "Ingress" ? "networking.k8s.io" : "", version: "v1", kind: object.kind },
      namespace: object.metadata.namespace,
      operation: "CREATE",
      object,
    },
  });
  const options = { host: "127.0.0.1", port, ca, method: "POST", path: "/mutate", agent: false };
  return new Promise((resolve, reject) => {
    request(options, (response) => resolve(json(response) as Promise<ReviewResponse>))
      .on("error", reject)
      .setHeader("Content-Type", "application/json")
      .end(body);
  });
}
