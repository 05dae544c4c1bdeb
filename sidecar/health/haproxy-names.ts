/**
 * No Kubernetes name has an underscore. haproxy-ingress, and haproxytech before 3, write NAMESPACE_SERVICE_PORT.
 * Later it is NAMESPACE_svc_SERVICE_PORT, with the Ingress before `svc` for a standalone backend.
 */
export function haproxyKeyOf([proxy = ""]: string[]): string | undefined {
  const [, namespace, service] = /^([^_]+)_(?:(?:[^_]+_)?svc_)?([^_]+)_[^_]+$/.exec(proxy) ?? [];
  if (namespace && service) return `${namespace}/${service}`;
  return /^[^_]+_/.test(proxy) ? proxy : undefined;
}
