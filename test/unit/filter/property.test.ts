import type { IncomingMessage, ServerResponse } from "node:http";
import { setImmediate as turn } from "node:timers/promises";
import { afterEach, expect, jest, test } from "@jest/globals";
import fc from "fast-check";
import { pino } from "pino";
import type { KnownObject } from "../../../routing/cluster/view.js";
import { ObjectCache } from "../../../routing/facts/cache.js";
import type { EndpointSlice } from "../../../routing/objects/objects.js";
import { clientNodeIn } from "../../../routing/topology/endpoint-choice.js";
import { Answers } from "../../../sidecar/filter/cache/answers.js";
import { Publisher } from "../../../sidecar/filter/cache/publisher.js";
import { FilterApi } from "../../../sidecar/filter/listener/api.js";
import { ShownNames, WholeSlices } from "../../../sidecar/filter/state-files.js";
import { PeerTracker } from "../../../sidecar/peers.js";
import type { SidecarPhase, SidecarState } from "../../../sidecar/state.js";
import { endpoint, HOSTNAME, ingress, node, service, slice } from "../support/objects.js";
import { folderWith } from "../support/scratch.js";
import { Upstream } from "../support/upstream.js";
import { clientOf, Informer } from "./informer.js";
import { expectedSlices, shownPods, type Facts } from "./oracle.js";
import { KEYS } from "./viewing.js";

const SERVICES = ["web", "api"];
const NODES = ["n1", "n2", "n3"];
const log = pino({ enabled: false });

const anyOf = fc.constantFrom;
const aService = anyOf("web", "web", "web", "api");
const aSlice = fc.nat(2);
const aPod = fc.record({ node: anyOf(...NODES), isReady: anyOf(true, true, true, false) });
const someKeys = anyOf([HOSTNAME, "rack", "*"], [HOSTNAME, "*"], [HOSTNAME, "rack"], ["rack"], [], undefined);
const sliceChange = fc.tuple(anyOf("setSlice" as const), aSlice, aService, fc.array(aPod, { maxLength: 3 }));
const aStep = fc.oneof(
  sliceChange,
  fc.tuple(anyOf("deleteSlice" as const), aSlice),
  fc.tuple(anyOf("setKeys" as const), aService, someKeys),
  fc.tuple(anyOf("setRouted" as const), aService, anyOf(true, true, false)),
  { weight: 2, arbitrary: fc.tuple(anyOf("setRack" as const), anyOf(...NODES), anyOf("x", "y")) },
  { weight: 2, arbitrary: fc.tuple(anyOf("toggleDead" as const), aSlice, fc.nat(1)) },
  {
    weight: 2,
    arbitrary: fc.tuple(
      anyOf("setState" as const),
      anyOf<SidecarPhase>("active", "active", "paused", "stale"),
    ),
  },
  fc.tuple(anyOf("restart" as const), anyOf<SidecarPhase>("syncing", "active", "active")),
  { weight: 2, arbitrary: fc.tuple(anyOf("read" as const), fc.nat(4), fc.boolean()) },
  { weight: 2, arbitrary: fc.tuple(anyOf("settle" as const)) },
);

/** The real filter between a modelled API server and a modelled controller. Its methods are the steps. */
class World {
  private readonly facts: Facts = {
    racks: {},
    keys: {},
    isRouted: {},
    slices: {},
    dead: new Set(),
    isActive: false,
  };
  private readonly upstream = new Upstream();
  private readonly informer: Informer;
  /** The Services that had no ready endpoint to show at some time since the controller was last up to date. */
  private mayBeEmpty = new Set(SERVICES);
  private readonly owners: string[] = [];
  private readonly folder = folderWith({});
  private cache = new ObjectCache();
  private sidecar!: { api: FilterApi; publisher: Publisher; setState(state: SidecarPhase): void };
  private readonly clock = jest.spyOn(Date, "now").mockReturnValue(1_800_000_000_000);

  constructor(streamsLists: boolean) {
    const request = (query: string, response: ServerResponse) => {
      const url = `/apis/discovery.k8s.io/v1/endpointslices?${query}`;
      this.clock.mockReturnValue(Date.now() + 1);
      void this.sidecar.api.handle(
        { method: "GET", url, headers: { authorization: "Bearer own" } } as IncomingMessage,
        response,
      );
    };
    this.informer = new Informer(request, streamsLists, () => this.checkNotEmpty());
    this.restart("active");
    for (const name of NODES) this.setRack(name, name === "n3" ? "y" : "x");
    for (const name of SERVICES) {
      this.setKeys(name, [HOSTNAME, "rack", "*"]);
      this.setRouted(name, true);
    }
  }

  setSlice(index: number, owner: string, placed: { node: string; isReady: boolean }[]): void {
    const pods = placed.map((pod, place) => ({ ...pod, address: `10.0.${index}.${place}` }));
    // Two slices that swap Services have no safe order, so a name that changes hands excuses its former Service.
    const former = this.owners[index] ?? owner;
    if (former !== owner) this.mayBeEmpty.add(former);
    this.owners[index] = owner;
    this.facts.slices[`s${index}`] = { service: owner, pods };
    const endpoints = pods.map((pod) =>
      endpoint(pod.address, pod.node, { conditions: { ready: pod.isReady } }),
    );
    this.write(slice(endpoints, { name: `s${index}`, service: owner }));
  }

  deleteSlice(index: number): void {
    this.facts.slices[`s${index}`] = undefined;
    this.write(slice([], { name: `s${index}` }), false);
  }

  setKeys(name: string, keys: string[] | undefined): void {
    this.facts.keys[name] = keys;
    this.write(
      service({ name, annotations: keys?.length ? { [KEYS]: keys.join() } : {} }),
      keys !== undefined,
    );
  }

  setRouted(name: string, isRouted: boolean): void {
    this.facts.isRouted[name] = isRouted;
    this.write(ingress({ name, backends: [`${name}:80`] }), isRouted);
  }

  setRack(name: string, rack: string): void {
    this.facts.racks[name] = rack;
    this.write(node(name, "a", { rack }));
  }

  async toggleDead(index: number, place: number): Promise<void> {
    const address = `10.0.${index}.${place}`;
    if (!this.facts.dead.delete(address)) this.facts.dead.add(address);
    await this.sidecar.publisher.health.prober.round();
  }

  setState(state: SidecarPhase): void {
    this.facts.isActive = state === "active";
    this.sidecar.setState(state);
    this.noteEmpty();
  }

  restart(state: SidecarPhase): void {
    this.informer.disconnect();
    // The dead process must publish nothing more.
    this.sidecar?.setState("syncing");
    this.clock.mockReturnValue(Date.now() + 1000);
    const kinds = ["Node", "Service", "Ingress", "EndpointSlice"];
    const cache = new ObjectCache(kinds.flatMap((kind) => this.upstream.list(kind).items as KnownObject[]));
    let notify = (): void => undefined;
    const sidecar = {
      state,
      informers: { cache, onStateChange: () => undefined },
      clientNode: clientNodeIn(cache, "n1"),
      peers: new PeerTracker(cache, undefined),
      context: { view: cache, defaultPolicy: "auto" },
      on: (_: "state", listener: () => void) => (notify = listener),
    };
    const accepts = async ({ address }: { address: string }) => !this.facts.dead.has(address);
    const files = { shownNames: new ShownNames(this.folder, log), wholeSlices: new WholeSlices(this.folder) };
    files.shownNames.open();
    const publisher = new Publisher(
      sidecar as unknown as SidecarState,
      { ...files, log },
      { accepts, recoveryMs: 0 },
    );
    const answers = new Answers(publisher, files.shownNames);
    const api = new FilterApi({
      ...files,
      client: clientOf(this.upstream),
      account: { isPodToken: () => true },
      filtering: {
        process: {
          get isServing() {
            return publisher.isServing;
          },
          on: (_, listener) => publisher.on("publish", listener),
        },
        get: () => Promise.reject(new Error("Nothing is repeated.")),
        ask: (request, response) => answers.answer(request, response),
      },
      passthrough: {
        forward: ({ url = "" }, response) => {
          expect(url).not.toMatch(/resourceVersion=\d{5}/);
          this.upstream.answer(url, response);
        },
      },
    });
    const setState = (next: SidecarPhase) => {
      sidecar.state = next;
      notify();
    };
    this.cache = cache;
    this.sidecar = { api, publisher, setState };
    this.setState(state);
  }

  async read(steps: number, thenDisconnect: boolean): Promise<void> {
    for (let step = 0; step < steps; step++) await this.informer.step();
    if (thenDisconnect) this.informer.disconnect();
  }

  async settle(): Promise<void> {
    // Each round can move the choice by one tier.
    for (let round = 0; round < 4; round++) {
      await turn();
      await this.sidecar.publisher.health.prober.round();
      this.sidecar.publisher.health.tick(Infinity);
    }
    await turn();
    for (let steps = 0; await this.informer.step(); steps++)
      if (steps > 500) throw new Error("It never settles.");
    const held = [...this.informer.store].map(([name, object]) => [
      name,
      (object as EndpointSlice).endpoints?.flatMap(({ addresses }) => addresses),
    ]);
    expect(Object.fromEntries(held)).toEqual(expectedSlices(this.facts));
    this.mayBeEmpty = new Set();
    this.noteEmpty();
  }

  stop(): void {
    this.informer.disconnect();
  }

  private write(object: KnownObject, exists = true): void {
    this.upstream[exists ? "put" : "remove"](object);
    if (exists) this.cache.put(object);
    else this.cache.remove(object.kind, "shop", object.metadata.name);
    this.noteEmpty();
  }

  private noteEmpty(): void {
    for (const name of SERVICES)
      if (!shownPods(this.facts, name).some(({ isReady }) => isReady)) this.mayBeEmpty.add(name);
  }

  private checkNotEmpty(): void {
    const served = ([...this.informer.store.values()] as EndpointSlice[])
      .filter(({ endpoints }) => endpoints?.some(({ conditions }) => conditions?.ready))
      .map(({ metadata }) => metadata.labels?.["kubernetes.io/service-name"]);
    const emptied = SERVICES.find((name) => !served.includes(name) && !this.mayBeEmpty.has(name));
    if (emptied) throw new Error(`The controller saw no endpoint of ${emptied}, which always had one.`);
  }
}

afterEach(() => void jest.restoreAllMocks());

test.each([
  { client: "lists, then watches", streamsLists: false },
  { client: "uses sendInitialEvents", streamsLists: true },
])(
  "a client that $client holds exactly the filtered state, and no empty list on the way",
  async ({ streamsLists }) => {
    const slices = fc.array(sliceChange, { minLength: 4, maxLength: 4 });
    const steps = fc.array(fc.tuple(aStep, fc.boolean()), { maxLength: 30, size: "max" });
    await fc.assert(
      fc.asyncProperty(slices, steps, async (initial, sequence) => {
        const cluster = new World(streamsLists);
        try {
          for (const [, ...args] of initial) cluster.setSlice(...args);
          await cluster.settle();
          for (const [[method, ...args], endsTurn] of sequence) {
            await Reflect.apply(cluster[method], cluster, args);
            if (endsTurn) await turn();
          }
          await cluster.settle();
        } finally {
          cluster.stop();
        }
      }),
      { seed: 5, numRuns: 300 },
    );
  },
);
