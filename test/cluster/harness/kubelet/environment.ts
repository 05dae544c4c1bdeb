import type { V1Container, V1EnvVarSource } from "@kubernetes/client-node";
import { KUBERNETES_SERVICE_IP } from "../network.js";
import { Refusal, type PodContext } from "./host.js";
import type { Image } from "./images.js";
import { resourceField } from "./resources.js";

export type Environment = Map<string, string>;

/** Replaces `$(NAME)`. An unknown name stays as it is, and `$$` is a literal `$`. */
export function expand(text: string, environment: Environment): string {
  return text.replace(/\$\$|\$\(([^)]*)\)/g, (match, name?: string) =>
    name === undefined ? "$" : (environment.get(name) ?? match),
  );
}

/** The downward API. */
export function podField({ pod, hostAddress, network }: PodContext, path: string): string {
  const { metadata, spec } = pod;
  const [, map, key] = /^metadata\.(labels|annotations)(?:\['(.+)'\])?$/.exec(path) ?? [];
  if (map === "labels" || map === "annotations") {
    const entries = metadata[map] ?? {};
    if (key) return entries[key] ?? "";
    return Object.entries(entries)
      .map(([name, value]) => `${name}=${JSON.stringify(value)}`)
      .join("\n");
  }
  const fields: Record<string, string | undefined> = {
    "metadata.name": metadata.name,
    "metadata.namespace": metadata.namespace,
    "metadata.uid": metadata.uid,
    "spec.nodeName": spec.nodeName,
    "spec.serviceAccountName": spec.serviceAccountName,
    "status.hostIP": hostAddress,
    "status.hostIPs": hostAddress,
    "status.podIP": network?.address,
    "status.podIPs": network?.address,
  };
  return fields[path] ?? "";
}

/** The keys of a ConfigMap or Secret in the pod's namespace. Throws if it is missing and not optional. */
export async function readData(
  { host, pod }: PodContext,
  kind: "ConfigMap" | "Secret",
  { name = "", optional = false }: { name?: string; optional?: boolean },
): Promise<Map<string, Buffer>> {
  const object = await host.api.find(kind, `${pod.metadata.namespace}/${name}`);
  if (!object && !optional) throw configError(`${kind.toLowerCase()} "${name}" not found`);
  const encoding = kind === "Secret" ? "base64" : "utf8";
  return new Map(
    Object.entries(object?.data ?? {}).map(([key, value]) => [key, Buffer.from(value, encoding)]),
  );
}

export async function environmentOf(
  context: PodContext,
  container: V1Container,
  image: Image,
): Promise<Environment> {
  const { spec, metadata } = context.pod;
  const environment: Environment = new Map([
    ["HOME", "/"],
    ...Object.entries(image.variables),
    ["HOSTNAME", spec.hostNetwork ? spec.nodeName : metadata.name],
    ["KUBERNETES_SERVICE_HOST", KUBERNETES_SERVICE_IP],
    ["KUBERNETES_SERVICE_PORT", "443"],
  ]);
  for (const { prefix = "", configMapRef, secretRef } of container.envFrom ?? []) {
    const data = await readData(context, secretRef ? "Secret" : "ConfigMap", secretRef ?? configMapRef ?? {});
    for (const [key, value] of data) environment.set(prefix + key, value.toString());
  }
  for (const { name, value = "", valueFrom } of container.env ?? []) {
    const resolved = valueFrom ? await resolve(context, container, valueFrom) : expand(value, environment);
    if (resolved !== undefined) environment.set(name, resolved);
  }
  return environment;
}

async function resolve(
  context: PodContext,
  container: V1Container,
  source: V1EnvVarSource,
): Promise<string | undefined> {
  if (source.fieldRef) return podField(context, source.fieldRef.fieldPath);
  if (source.resourceFieldRef) return resourceField(context.pod, source.resourceFieldRef, container);
  const selector = source.secretKeyRef ?? source.configMapKeyRef;
  if (!selector) throw configError(`the test kubelet does not support ${Object.keys(source).join()}`);
  const value = (await readData(context, source.secretKeyRef ? "Secret" : "ConfigMap", selector)).get(
    selector.key,
  );
  if (!value && !selector.optional)
    throw configError(`couldn't find key ${selector.key} in ${selector.name}`);
  return value?.toString();
}

export function configError(message: string): Refusal {
  return new Refusal("CreateContainerConfigError", message);
}
