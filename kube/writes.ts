import { FIELD_MANAGER, type Edit, type KubeObject } from "../routing/index.js";
import type { ApiClient } from "./client/client.js";
import { hasStatus } from "./client/errors.js";
import { pathOf, RESOURCES } from "./resources.js";

const MAX_DISOWN_ATTEMPTS = 3;

/**
 * Patches the object only if it is still at `resourceVersion`, so that a value its owner has just written is never
 * overwritten. Returns false if it has changed or gone.
 */
export async function writeEdit(
  client: ApiClient,
  edit: Edit,
  resourceVersion: string | undefined,
): Promise<boolean> {
  const patch = {
    metadata: { resourceVersion, annotations: edit.annotations },
    ...(Object.keys(edit.spec).length > 0 && { spec: edit.spec }),
  };
  const path = pathOf(RESOURCES[edit.kind], edit.namespace, edit.name);
  try {
    await disown(client, path, await client.mergePatch<KubeObject>(path, patch));
    return true;
  } catch (error) {
    if (hasStatus(error, 404, 409)) return false;
    throw error;
  }
}

/**
 * Leaves nearhop's fields without an owner, as the webhook does. While nearhop owns one, a server-side apply that sets
 * another value fails with a conflict, and one that takes the key over can never remove it again.
 */
async function disown(client: ApiClient, path: string, written: KubeObject): Promise<void> {
  for (let attempt = 0; attempt < MAX_DISOWN_ATTEMPTS; attempt++) {
    try {
      const { metadata } = attempt === 0 ? written : await client.get<KubeObject>(path);
      const managedFields = metadata.managedFields?.filter(({ manager }) => manager !== FIELD_MANAGER);
      if (managedFields?.length !== metadata.managedFields?.length)
        await client.mergePatch(path, {
          metadata: { resourceVersion: metadata.resourceVersion, managedFields },
        });
      return;
    } catch (error) {
      // The edit itself is made, and the next one tries again.
      if (!hasStatus(error, 409)) return;
    }
  }
}

export interface EventSubject {
  apiVersion: string;
  kind: string;
  namespace: string;
  name: string;
  uid?: string;
}

export interface EventText {
  type: "Normal" | "Warning";
  reason: string;
  message: string;
}

// The API's limit for an Event's note.
const MAX_MESSAGE_LENGTH = 1024;

export async function recordEvent(client: ApiClient, subject: EventSubject, text: EventText): Promise<void> {
  const now = new Date().toISOString();
  await client.create(pathOf({ apiVersion: "v1", plural: "events", namespaced: true }, subject.namespace), {
    metadata: { generateName: "nearhop-" },
    involvedObject: subject,
    ...text,
    message: text.message.slice(0, MAX_MESSAGE_LENGTH),
    source: { component: "nearhop" },
    firstTimestamp: now,
    lastTimestamp: now,
    count: 1,
  });
}
