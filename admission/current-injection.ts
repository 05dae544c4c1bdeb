import { isDeepStrictEqual } from "node:util";
import { serverIn, type ServerArguments } from "../kube/install/install.js";
import type { ObjectCache } from "../routing/facts/cache.js";
import { POLICIES } from "../routing/objects/keys.js";
import type { InjectionSettings } from "./webhook/injection/inject.js";

interface OwnFlags {
  serverNamespace: string;
  injection?: InjectionSettings;
}

/**
 * Tells `onChange` how to inject whenever the server's Deployment changes. A replaced replica is asked until it has
 * drained, which is after `helm upgrade --wait` returns, and the accounts' rights have changed by then.
 */
export function followInjection(
  cache: ObjectCache,
  own: OwnFlags,
  onChange: (injection: InjectionSettings | undefined) => void,
): void {
  let first: ServerArguments | undefined;
  cache.onChange((before, after) => {
    const { kind, metadata } = before ?? after ?? {};
    if (kind !== "Deployment" || metadata?.namespace !== own.serverNamespace) return;
    const server = serverIn(cache, own.serverNamespace);
    first ??= server;
    // The flags are exact, where a Deployment may take its arguments from variables.
    onChange(!server || isDeepStrictEqual(server, first) ? own.injection : injectionOf(server, own, first));
  });
}

function injectionOf(
  server: ServerArguments,
  own: OwnFlags,
  first?: ServerArguments,
): InjectionSettings | undefined {
  const { serviceAccounts = [], inject, resources } = server.sidecars;
  // The image stays this replica's own: the pod is wired for that one, and a new one may not even start.
  const image = own.injection?.image ?? first?.image;
  if (image === undefined || serviceAccounts.length === 0) return undefined;
  return {
    image,
    pullPolicy: server.pull.policy,
    pullSecrets: [...new Set([...server.pull.secrets, ...(own.injection?.pullSecrets ?? [])])],
    resources,
    serviceAccounts,
    inject,
    serverNamespace: own.serverNamespace,
    defaultPolicy: POLICIES.find((policy) => policy === server.defaultPolicy) ?? "auto",
  };
}
