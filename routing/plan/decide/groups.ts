// A switch reaches more than one route. A group is the transitive closure of that reach.
import { compareText, groupBy } from "../../../util/collections.js";
import { identityOf, type KubeObject } from "../../objects/objects.js";
import type { KnownRoute, Route } from "./routes.js";

/** The routes that can only be switched together. Routes whose controller has no switch are in no group. */
export function findGroups(routes: Route[]): Route[][] {
  const withSwitch = routes.filter(
    (route) =>
      route.instance?.controller.switch && (route.unknown ?? (!route.obstacle || failsByLeader(route))),
  );
  const switchable = withSwitch.filter((route) => !isBeyondReach(route));
  const written = new Set(switchable.filter(isOnService).map(writtenLink));
  const parents = new Map<string, string>();
  const rootOf = (link: string): string => {
    let root = link;
    for (let parent = parents.get(root); parent !== undefined; parent = parents.get(root)) {
      // Halving the path keeps one huge group near-linear.
      const grandparent = parents.get(parent);
      if (grandparent !== undefined) parents.set(root, grandparent);
      root = grandparent ?? parent;
    }
    return root;
  };
  for (const route of switchable) {
    const { upstream } = route;
    const links = readLinks(route).filter((link) => written.has(link));
    for (const link of upstream === undefined ? links : [upstream, ...links]) {
      const [own, other] = [rootOf(writtenLink(route)), rootOf(link)];
      if (own !== other) parents.set(own, other);
    }
  }
  return [
    ...groupBy(switchable, (route) => rootOf(writtenLink(route))).values(),
    ...withSwitch.filter(isBeyondReach).map((route) => [route]),
  ];
}

/** Another object's switch would break it, so it holds that one's group back. */
function failsByLeader({ leader, hazards }: Route): boolean {
  return (
    leader !== undefined &&
    hazards.some(({ code, effect }) => effect === "fails" || code === "local-black-hole")
  );
}

/** Its Service has no ClusterIP, and the switch changes nothing for it. So it holds no other route back. */
function isBeyondReach({ hazards, passthrough }: Route): boolean {
  return hazards.some(
    ({ code, effect }) =>
      (code === "headless" || code === "external-name") &&
      (effect === "dials-pods" || passthrough !== undefined),
  );
}

const isOnService = ({ instance }: Route): boolean => instance?.controller.switch?.on === "Service";

/** Names the annotation that nearhop would write for this route. */
function writtenLink(route: Route): string {
  const own = route.instance?.controller.switch;
  if (!route.instance || own?.on !== "Service")
    return route.leader ? identityOf(route.leader) : route.identity;
  return serviceLink(route, own.key(route.instance.settings[0]));
}

/** haproxy-ingress also obeys the key that nearhop writes on a Service for Kong. */
function readLinks(route: Route): string[] {
  const { instance } = route;
  const keys = instance?.controller.switch?.serviceKeys?.(instance.settings[0]) ?? [];
  return keys.map((key) => serviceLink(route, key));
}

function serviceLink({ backend }: Route, key: string): string {
  return `Service ${backend.namespace}/${backend.service} ${key}`;
}

/**
 * Some controllers build one upstream for several Ingresses, and let one of them decide for all. This gives, for each
 * such upstream, the route whose switch the controller reads, where that can be told.
 */
export function findUpstreamOwners(routes: KnownRoute[]): Map<string | undefined, KnownRoute> {
  const upstreamOwners = new Map<string, KnownRoute>();
  for (const [key, sharing] of groupBy(routes, ({ upstream }) => upstream)) {
    const upstream = sharing[0]?.instance.controller.switch?.upstream;
    if (key === undefined || !upstream || sharing.length < 2) continue;
    // Files carry no age, so each route is judged by its own annotation.
    if (sharing.every(({ object }) => !object.metadata.creationTimestamp)) continue;
    const direction = upstream.lastNameWins ? -1 : 1;
    const oldestFirst = sharing.toSorted(
      (a, b) =>
        compareText(ageOf(a.object), ageOf(b.object)) || direction * compareText(a.identity, b.identity),
    );
    const owner = upstream.owner(oldestFirst);
    if (owner) upstreamOwners.set(key, owner);
  }
  return upstreamOwners;
}

// An object under review has no timestamp yet, and sorts after every date.
function ageOf(object: KubeObject): string {
  return object.metadata.creationTimestamp ?? "~";
}
