// ingress-nginx's workers tell changes apart by the second of the clock in which they came, so with a raised sync
// rate they can miss the later of two for good. A change to any of its backends in a later second makes them read all
// again. The listener makes that change, on the controller's own watches, so it does not matter who answers those.
//
// That happens above a --sync-rate-limit of 0.5. To add events, the listener asks for those watches in JSON. A change can
// still be missed if none of the repeated Services has a ready endpoint that the controller uses, if the lists fail for
// all three repeats, or if a reload holds it back for more than 5 s.
import type { IncomingMessage } from "node:http";
import type { Transform, Writable } from "node:stream";
import type { Logger } from "pino";
import type { ApiClient } from "../../../kube/client/client.js";
import type { WatchEvent } from "../../../kube/client/watch-events.js";
import { pathOf, RESOURCES } from "../../../kube/resources.js";
import { classNamesOf } from "../../../routing/discovery/ingresses.js";
import { processesOf } from "../../../routing/discovery/processes.js";
import { SERVICE_NAME_LABEL } from "../../../routing/objects/keys.js";
import {
  objectKeyOf,
  serviceKeyOf,
  type EndpointSlice,
  type KubeObject,
  type Pod,
} from "../../../routing/objects/objects.js";
import { backendsOf } from "../../../routing/routes/index.js";
import type { Ingress } from "../../../routing/routes/ingress.js";
import { getOrAdd } from "../../../util/collections.js";
import { detailOf } from "../../../util/errors.js";
import { acceptsJson, bookmarkFor, hasReady, isTrue, type ReadRequest } from "../protocol.js";
import type { ShownNames } from "../state-files.js";
import { MUST_LIST, versionAt, withVersion } from "../versions.js";
import { overhear, type Tap } from "./passthrough.js";

/** The API server, or the filtering process. */
export type ApiReader = Pick<ApiClient, "get">;

interface RepeaterParts {
  client: ApiReader;
  shownNames: Pick<ShownNames, "note">;
  log: Logger;
}

// The later ones are for a change that waited behind a reload.
const SECONDS_LATER = [1, 2, 5];
// A timer may fire a little early by the wall clock.
const MARGIN_MS = 5;
// By then the next repeat is due.
const LIST_MS = 3_000;
const STAND_INS_PER_CLASS = 4;
const INGRESSES_LISTED = "100";
const ROUTES_PATH =
  /^\/(?:api\/v1|apis\/networking\.k8s\.io\/v1)(?:\/namespaces\/([a-z0-9-]+))?\/(services|ingresses)$/;
/** In place of a Service's key, for a change whose own Service may no longer be a backend. */
const ANY = "*";

export function missesChanges(pod: Pod | undefined): boolean {
  return (pod ? processesOf(pod) : []).some(({ controller, flags }) =>
    controller.filter?.missesChanges?.(flags),
  );
}

/** Follows each change that the controller is sent with repeats, at the start of some later seconds. */
export class Repeater {
  private readonly due = new Map<number, { services: Set<string>; timer: NodeJS.Timeout }>();
  private readonly watches = new Set<RepeatingWatch>();
  /** A few Ingresses' Services, for a change that has no ready slice of its own. Any class may be the controller's. */
  private standIns: { ingress: string; className?: string; services: string[] }[] = [];

  constructor(private readonly parts: RepeaterParts) {}

  /** For an informer's watch of slices, which `source` answers. */
  tapSlices(read: ReadRequest, source: ApiReader): Tap | undefined {
    const { kind, verb, query } = read;
    if (kind !== "EndpointSlice" || verb !== "watch" || !isTrue(query.get("allowWatchBookmarks"))) return;
    return (response) => {
      const watch = new RepeatingWatch(read, response, {
        onChange: (slice) => this.note([serviceKeyOf(slice) ?? ANY]),
        list: (namespace, labelSelector) => this.list(source, "EndpointSlice", namespace, { labelSelector }),
        shownNames: this.parts.shownNames,
      });
      this.watches.add(watch);
      watch.body.once("close", () => this.watches.delete(watch));
      // The controller may have just listed, or a repeat may have found no watch.
      this.note([ANY]);
      return watch.body;
    };
  }

  /** For a watch of Services or Ingresses. */
  tapRoutes({ method, url = "", headers }: IncomingMessage): Tap | undefined {
    const [path = "", search] = url.split("?");
    const [, namespace, plural] = ROUTES_PATH.exec(path) ?? [];
    const isWatch = method === "GET" && isTrue(new URLSearchParams(search).get("watch"));
    if (!plural || !isWatch || !acceptsJson(headers.accept)) return;
    return (response) => {
      this.note([ANY]);
      if (plural === "ingresses") void this.findStandIns(namespace);
      return overhear(response, ({ type, object }) => {
        if (type === "BOOKMARK") return;
        if (plural === "ingresses") this.offer(object as Ingress, type === "DELETED");
        this.note([ANY, ...(plural === "ingresses" ? servicesOf(object as Ingress) : [objectKeyOf(object)])]);
      });
    };
  }

  stop(): void {
    for (const { timer } of this.due.values()) clearTimeout(timer);
    this.due.clear();
  }

  private note(changed: readonly string[]): void {
    for (const later of SECONDS_LATER) {
      const second = Math.floor(Date.now() / 1000) + later;
      const batch = getOrAdd(this.due, second, () => {
        const services = new Set<string>();
        const fire = (): void => {
          this.due.delete(second);
          for (const watch of this.watches) void this.repeat(watch, services);
        };
        return { services, timer: setTimeout(fire, second * 1000 + MARGIN_MS - Date.now()).unref() };
      });
      for (const service of changed) batch.services.add(service);
    }
  }

  private async repeat(watch: RepeatingWatch, services: ReadonlySet<string>): Promise<void> {
    const isComplete = await watch.repeat([...services].filter((service) => service !== ANY));
    if (isComplete && !services.has(ANY)) return;
    await watch.repeat(this.standIns.flatMap((each) => each.services).filter((key) => !services.has(key)));
  }

  /** A watch tells only of the Ingresses that change. */
  private async findStandIns(namespace: string | undefined): Promise<void> {
    const ingresses = await this.list(this.parts.client, "Ingress", namespace, { limit: INGRESSES_LISTED });
    for (const ingress of ingresses) this.offer(ingress as Ingress, false);
  }

  private offer(object: Ingress, isDeleted: boolean): void {
    const { field, annotation } = classNamesOf(object);
    const [ingress, className] = [objectKeyOf(object), field ?? annotation];
    const others = this.standIns.filter((each) => each.ingress !== ingress);
    const displaced = others.filter((each) => each.className === className).at(-STAND_INS_PER_CLASS);
    const added = { ingress, className, services: servicesOf(object).slice(0, 1) };
    this.standIns = isDeleted ? others : [...others.filter((each) => each !== displaced), added];
  }

  /** Empty after a failure, which the next repeat makes up for. */
  private async list(
    source: ApiReader,
    kind: "EndpointSlice" | "Ingress",
    namespace: string | undefined,
    query: Record<string, string>,
  ): Promise<KubeObject[]> {
    const resource = RESOURCES[kind];
    try {
      const options = { query, timeoutMs: LIST_MS };
      const { items } = await source.get<{ items: KubeObject[] }>(pathOf(resource, namespace), options);
      return items.map((item) => ({ ...item, kind, apiVersion: resource.apiVersion }));
    } catch (error) {
      this.parts.log.debug({ cause: detailOf(error) }, "a change may not be repeated");
      return [];
    }
  }
}

function servicesOf(ingress: Ingress): string[] {
  return backendsOf(ingress).map(({ namespace, service }) => `${namespace}/${service}`);
}

interface RepeatingParts {
  onChange: (slice: KubeObject) => void;
  /** Asks whoever answers the watch, so the result is no older than what has been sent. Never rejects. */
  list: (namespace: string, labelSelector: string) => Promise<KubeObject[]>;
  shownNames: Pick<ShownNames, "note">;
}

// About 400 slices of ten endpoints.
const MAX_KEPT_LENGTH = 2 ** 20;
const MAX_LOOKUPS = 8;
// For a client that has stopped reading.
const MAX_UNREAD_WRITES = 10_000;

/** One watch of slices, into which it can put a slice again. */
class RepeatingWatch {
  readonly body: Transform;
  /** The ready slices that were sent last, oldest first, each as the client has it. */
  private readonly kept = new Map<string, { service: string; json: string }>();
  private keptLength = 0;
  /** For each lookup under way, the slices that were sent since it began. */
  private readonly lookups = new Set<Set<string>>();
  /** The version from which the client would resume. */
  private held: string | null;

  constructor(
    private readonly read: ReadRequest,
    response: Writable,
    private readonly parts: RepeatingParts,
  ) {
    this.held = read.query.get("resourceVersion");
    this.body = overhear(response, (event) => this.hear(event));
  }

  /** Sends each Service's ready slices again. Resolves to false if some Service had none at hand. */
  async repeat(services: readonly string[]): Promise<boolean> {
    const lacking = this.send(services);
    const asked = lacking.slice(-MAX_LOOKUPS);
    await Promise.all(asked.map((service) => this.lookUp(service)));
    return this.send(asked).length === 0 && asked.length === lacking.length;
  }

  private hear({ type, object }: WatchEvent): void {
    this.held = object.metadata.resourceVersion;
    if (type === "BOOKMARK") return;
    for (const sent of this.lookups) sent.add(objectKeyOf(object));
    if (type === "DELETED") this.forget(objectKeyOf(object));
    else this.keep(object);
    this.parts.onChange(object);
  }

  private async lookUp(service: string): Promise<void> {
    const [namespace = "", name = ""] = service.split("/");
    if (namespace !== (this.read.namespace ?? namespace)) return;
    const sent = new Set<string>();
    this.lookups.add(sent);
    const slices = await this.parts.list(namespace, `${SERVICE_NAME_LABEL}=${name}`);
    this.lookups.delete(sent);
    for (const slice of slices) {
      // What was sent meanwhile may be newer.
      if (sent.has(objectKeyOf(slice)) || !this.read.matches?.(slice)) continue;
      this.parts.shownNames.note(slice);
      this.keep(slice);
    }
  }

  private keep(slice: KubeObject): void {
    const [key, service] = [objectKeyOf(slice), serviceKeyOf(slice)];
    this.forget(key);
    if (!service || !hasReady(slice)) return;
    const json = JSON.stringify(slice);
    for (const oldest of this.kept.keys()) {
      if (this.keptLength + json.length <= MAX_KEPT_LENGTH) break;
      this.forget(oldest);
    }
    this.kept.set(key, { service, json });
    this.keptLength += json.length;
  }

  private forget(key: string): void {
    this.keptLength -= this.kept.get(key)?.json.length ?? 0;
    this.kept.delete(key);
  }

  /** Returns the Services of which no slice is kept. */
  private send(services: readonly string[]): string[] {
    const { body, read, held } = this;
    if (!body.writable || body.readableLength > MAX_UNREAD_WRITES) return [];
    const lacking = new Set(services);
    const found = [...this.kept.values()].filter(({ service }) => lacking.has(service));
    for (const { service } of found) lacking.delete(service);
    if (found.length === 0) return [...lacking];
    // A client ignores a slice whose version has not changed, but nobody could resume from this one. So the bookmark
    // gives the client its own back, and one that is cut off before that lists again.
    const version = versionAt(Date.now()) + MUST_LIST;
    const events = [
      ...found.map(({ json }) => ({
        type: "MODIFIED",
        object: restamp(JSON.parse(json) as EndpointSlice, version),
      })),
      ...(held && held !== "0" ? bookmarkFor(read, held) : []),
    ];
    for (const event of events) body.push(`${JSON.stringify(event)}\n`);
    return [...lacking];
  }
}

/** A change that routes nothing differently: ingress-nginx compares the version in a targetRef, and never uses it. */
function restamp(slice: EndpointSlice, version: number): KubeObject {
  const endpoints = slice.endpoints?.map((each) => ({
    ...each,
    targetRef: { ...each.targetRef, resourceVersion: String(version) },
  }));
  const stamped = { ...slice, endpoints };
  return withVersion(stamped, version);
}
