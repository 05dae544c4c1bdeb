import { realpathSync } from "node:fs";
import { dirname } from "node:path";
import type { V1Container } from "@kubernetes/client-node";
import { inNamespace } from "../namespaces.js";
import { configError, environmentOf, expand } from "./environment.js";
import { createFilesystem, MACHINE } from "./filesystem.js";
import type { PodContext } from "./host.js";
import { pullImage, type Image } from "./images.js";

/** One run of a container, ready to start. */
export interface Launch {
  /** Makes its mount and process namespaces, and runs its command there. */
  start: string[];
  /** Inside its root, goes before a command to give it the container's user, variables and folder. */
  asUser: string[];
  stopSignal: NodeJS.Signals;
  terminationLog: string;
}

const MOUNT_AND_ENTER = 'mount --all --fstab "$1" && shift && exec chroot "$@"';
// The part of a runtime's default set that does not reach beyond the container.
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETGID", "SETUID", "NET_BIND_SERVICE"];

/** Throws a `Refusal` where a real kubelet would not create the container. */
export async function prepareLaunch(context: PodContext, container: V1Container): Promise<Launch> {
  if (!context.network) throw new Error("The pod has no network.");
  const { namespace } = context.network;
  const image = pullImage(container.image, context.host);
  const identity = identityOf(context, container, image);
  const environment = await environmentOf(context, container, image);
  const { fstab, root, terminationLog } = createFilesystem(context, container, image, environment);
  const asUser = [
    ...[...machineProgram("setpriv"), ...identity],
    ...[...machineProgram("env"), "-i", `--chdir=${container.workingDir ?? image.workingDir ?? "/"}`],
    ...[...environment].map(([name, value]) => `${name}=${value}`),
  ];
  const expanded = (words?: string[]) => words?.map((word) => expand(word, environment));
  // A pod's own command drops the image's arguments too.
  const args = expanded(container.args) ?? (container.command ? undefined : image.args) ?? [];
  const isolate = ["unshare", "--mount", "--pid", "--fork", "sh", "-c", MOUNT_AND_ENTER, "container"];
  const command = [...(expanded(container.command) ?? image.entrypoint), ...args];
  return {
    start: inNamespace(namespace, [...isolate, fstab, root, ...asUser, ...command]),
    asUser,
    stopSignal: image.stopSignal ?? "SIGTERM",
    terminationLog,
  };
}

/** Through the machine's own loader, since an image may have another C library, or none. */
function machineProgram(name: string): string[] {
  const loader = MACHINE + realpathSync("/usr/bin/ld.so");
  return [loader, "--inhibit-cache", "--library-path", dirname(loader), `${MACHINE}/usr/bin/${name}`];
}

/** Arguments for setpriv. */
function identityOf({ pod }: PodContext, container: V1Container, image: Image): string[] {
  const security = { ...pod.spec.securityContext, ...container.securityContext };
  const user = security.runAsUser ?? image.user;
  if (security.runAsNonRoot && user === 0) {
    throw configError(
      security.runAsUser === 0
        ? "container's runAsUser breaks non-root policy"
        : "container has runAsNonRoot and image will run as root",
    );
  }
  const group = security.runAsGroup ?? (user === image.user ? image.group : 0);
  const groups = [group, security.fsGroup ?? [], security.supplementalGroups ?? []].flat();
  const { add = [], drop = [] } = security.capabilities ?? {};
  const kept = CAPABILITIES.filter(
    (name) => add.includes(name) || !(drop.includes("ALL") || drop.includes(name)),
  );
  return [
    `--reuid=${user}`,
    `--regid=${group}`,
    `--groups=${groups.join()}`,
    `--bounding-set=${["-all", ...kept.map((name) => `+${name.toLowerCase()}`)].join()}`,
    // Otherwise a program's file capabilities apply.
    ...(security.allowPrivilegeEscalation === false ? ["--no-new-privs"] : []),
  ];
}
