// An install's settings. The server has its own, and a command reads them from the server's objects.
import {
  annotationOf,
  argumentsOf,
  HELM_RELEASE,
  identityOf,
  isNearhopServer,
  namespaceOf,
  podSpecOf,
  sidecarResourcesFrom,
  splitList,
  type ClusterView,
  type InstallFacts,
  type PlanOptions,
  type Requirements,
} from "../routing/index.js";
import { sortedBy } from "../util/collections.js";
import { isRecord, tryJson } from "../util/json.js";

/** A plan's options as plain data, with the rule for adoption as a date and a flag. */
export interface InstallSettings extends Omit<PlanOptions, "isAdopted" | "storedVersionOf" | "conditionOf"> {
  /** When the Lease was created. Unset, everything counts as adopted. */
  installedAt?: string;
  adoptExisting?: boolean;
}

export function toPlanOptions({ installedAt, adoptExisting, ...rest }: InstallSettings): PlanOptions {
  if (adoptExisting || installedAt === undefined) return rest;
  // An object without a creation time is being created now.
  return { ...rest, isAdopted: ({ metadata }) => (metadata.creationTimestamp ?? installedAt) >= installedAt };
}

/** What the server's Deployment passes to `serve`. */
export interface ServerArguments {
  /** Where its Lease and its pause are. */
  serverNamespace: string;
  /** As written, so it may be no policy at all. */
  defaultPolicy?: string;
  adoptExisting: boolean;
  managesCertificates: boolean;
  excludedNamespaces: string[];
  sidecars: Omit<InstallFacts, "minor">;
  /** The Helm release that it belongs to. */
  release?: string;
}

export function findServerArguments(view: ClusterView): ServerArguments | undefined {
  const [server] = sortedBy([...view.list("Deployment")].filter(isNearhopServer), identityOf);
  if (!server) return undefined;
  const namespace = namespaceOf(server);
  const args = (podSpecOf(server).containers ?? []).flatMap((container) => argumentsOf(container, namespace));
  const resourcesIn = (flag: string): Requirements | undefined => {
    const parsed = tryJson(flagValues(args, flag).at(-1) ?? "");
    return isRecord(parsed) ? parsed : undefined;
  };
  const accountsIn = (flag: string): string[] => flagValues(args, flag).flatMap(splitList);
  return {
    serverNamespace: flagValues(args, "--server-namespace").at(-1) ?? namespace,
    defaultPolicy: flagValues(args, "--default-policy").at(-1),
    adoptExisting: args.includes("--adopt-existing"),
    managesCertificates: args.includes("--manage-certificates"),
    excludedNamespaces: flagValues(args, "--exclude-namespace"),
    sidecars: {
      serviceAccounts: [
        ...new Set([...accountsIn("--sidecar-service-account"), ...accountsIn("--sidecar-inject")]),
      ],
      inject: accountsIn("--sidecar-inject"),
      image: flagValues(args, "--sidecar-image").at(-1),
      resources: sidecarResourcesFrom(
        resourcesIn("--sidecar-resources"),
        resourcesIn("--sidecar-proxy-resources"),
      ),
    },
    release: annotationOf(server, HELM_RELEASE),
  };
}

/** A flag may be repeated, and takes what follows its `=`, or every word up to the next flag. */
function flagValues(args: readonly string[], flag: string): string[] {
  let lastFlag = "";
  return args.flatMap((arg) => {
    if (!arg.startsWith("-")) return lastFlag === flag ? [arg] : [];
    lastFlag = arg;
    return arg.startsWith(`${flag}=`) ? [arg.slice(flag.length + 1)] : [];
  });
}
