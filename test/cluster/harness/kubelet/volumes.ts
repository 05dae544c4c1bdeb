import {
  chmodSync,
  chownSync,
  existsSync,
  mkdirSync,
  readFileSync,
  renameSync,
  writeFileSync,
} from "node:fs";
import { dirname, join } from "node:path";
import type {
  V1ConfigMapProjection,
  V1ServiceAccountTokenProjection,
  V1Volume,
  V1VolumeProjection,
} from "@kubernetes/client-node";
import { requestToken } from "../tokens.js";
import { podField, readData } from "./environment.js";
import type { PodContext } from "./host.js";
import { resourceField } from "./resources.js";

interface File {
  path: string;
  content: Buffer;
  mode?: number;
}

export function volumeFolder(context: PodContext, name: string): string {
  return join(context.folder, "volumes", name);
}

/** The folders behind a pod's volumes. */
export class Volumes {
  private readonly tokens = new Map<string, { token: string; renewAt: number }>();
  private latest: Promise<unknown> = Promise.resolve();

  constructor(private readonly context: PodContext) {}

  /** Brings every volume up to date. Throws if a source is missing. */
  sync({ rotateTokens = false } = {}): Promise<void> {
    // One at a time, or a slow refresh could put back a rotated token.
    const done = this.latest.then(async () => {
      if (rotateTokens) this.tokens.clear();
      for (const volume of this.context.pod.spec.volumes ?? []) {
        await this.syncVolume(volume).catch((error: Error) => {
          throw new Error(`MountVolume.SetUp failed for volume "${volume.name}": ${error.message}`);
        });
      }
    });
    this.latest = done.catch(() => undefined);
    return done;
  }

  private async syncVolume(volume: V1Volume): Promise<void> {
    const folder = volumeFolder(this.context, volume.name);
    mkdirSync(folder, { recursive: true });
    if (volume.emptyDir) return chmodSync(folder, 0o777);
    const { defaultMode = 0o644 } =
      volume.projected ?? volume.configMap ?? volume.secret ?? volume.downwardAPI ?? {};
    for (const source of sourcesOf(volume)) {
      for (const { path, content, mode } of await this.filesOf(source)) {
        this.write(join(folder, path), content, mode ?? defaultMode);
      }
    }
  }

  private async filesOf(source: V1VolumeProjection): Promise<File[]> {
    if (source.serviceAccountToken) {
      const content = Buffer.from(await this.token(source.serviceAccountToken));
      return [{ path: source.serviceAccountToken.path, content }];
    }
    if (source.configMap) return this.keysOf("ConfigMap", source.configMap);
    if (source.secret) return this.keysOf("Secret", source.secret);
    return (source.downwardAPI?.items ?? []).map(({ path, mode, fieldRef, resourceFieldRef }) => ({
      path,
      mode,
      content: Buffer.from(
        resourceFieldRef
          ? resourceField(this.context.pod, resourceFieldRef)
          : podField(this.context, fieldRef?.fieldPath ?? ""),
      ),
    }));
  }

  private async keysOf(kind: "ConfigMap" | "Secret", source: V1ConfigMapProjection): Promise<File[]> {
    const data = await readData(this.context, kind, source);
    if (!source.items) return [...data].map(([path, content]) => ({ path, content }));
    return source.items.flatMap(({ key, path, mode }) => {
      const content = data.get(key);
      if (!content && !source.optional) throw new Error(`references non-existent key: ${key}`);
      return content ? [{ path, content, mode }] : [];
    });
  }

  private async token({
    audience,
    expirationSeconds = 3600,
  }: V1ServiceAccountTokenProjection): Promise<string> {
    const key = `${audience}/${expirationSeconds}`;
    const cached = this.tokens.get(key);
    if (cached && Date.now() < cached.renewAt) return cached.token;
    const { metadata, spec } = this.context.pod;
    const token = await requestToken(
      this.context.host.api,
      `${metadata.namespace}/${spec.serviceAccountName}`,
      {
        audiences: audience ? [audience] : [],
        expirationSeconds,
        boundObjectRef: { apiVersion: "v1", kind: "Pod", name: metadata.name, uid: metadata.uid },
      },
    );
    this.tokens.set(key, { token, renewAt: Date.now() + 0.8 * expirationSeconds * 1000 });
    return token;
  }

  // By rename, so that a reader never sees half a file.
  private write(file: string, content: Buffer, mode: number): void {
    if (existsSync(file) && readFileSync(file).equals(content)) return;
    const group = this.context.pod.spec.securityContext?.fsGroup;
    const draft = join(this.context.folder, "draft");
    writeFileSync(draft, content);
    chownSync(draft, 0, group ?? 0);
    chmodSync(draft, group === undefined ? mode : mode | 0o440);
    mkdirSync(dirname(file), { recursive: true });
    renameSync(draft, file);
  }
}

function sourcesOf({ projected, configMap, secret, downwardAPI }: V1Volume): V1VolumeProjection[] {
  if (projected) return projected.sources ?? [];
  if (secret) return [{ secret: { ...secret, name: secret.secretName } }];
  if (configMap || downwardAPI) return [{ configMap, downwardAPI }];
  throw new Error("the test kubelet does not support this kind of volume");
}
