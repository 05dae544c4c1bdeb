import { EventEmitter } from "node:events";
import type { Logger } from "pino";
import type { ProbeSettings } from "../../util/prober.js";
import { OutcomeReader } from "../health/outcome-reader.js";
import { HealthTracker } from "../health/tracker.js";
import type { SidecarPhase, SidecarState } from "../state.js";
import type { ChoiceInputs, ServiceChoices } from "./choices.js";
import { REPORT_MS, type FilteringMessage, type FilteringReport } from "./link.js";

/** The filtering process's end of the link. */
export interface ListenerLink {
  send(message: FilteringMessage): void;
  onQuestion(answer: () => void): void;
}

/** The loop of a filtering process. It publishes anew whenever the cluster or a pod's health has changed. */
export abstract class Steering<View extends ServiceChoices> extends EventEmitter<{ publish: [] }> {
  readonly health: HealthTracker;
  /** As of the last time that changes were published. */
  state: SidecarPhase = "syncing";
  /** Whether the listener is to go by what is published. */
  isServing = false;
  private readonly outcomes: OutcomeReader;
  private pending?: NodeJS.Immediate;

  constructor(
    private readonly sidecar: SidecarState,
    readonly view: View,
    private readonly log: Logger,
    probing?: Partial<ProbeSettings>,
  ) {
    super();
    const outdate = (service?: string): void => {
      view.outdate(service);
      this.schedule();
    };
    this.health = new HealthTracker({ clientNode: sidecar.clientNode, onChange: outdate, log, probing });
    this.outcomes = new OutcomeReader(sidecar, this.health, log);
    sidecar.informers.cache.onChange((before, after) => {
      view.noteChange(before, after);
      this.schedule();
    });
    sidecar.peers.on("change", () => {
      for (const service of this.health.followed.keys()) outdate(service);
    });
    sidecar.informers.onStateChange(() => this.schedule());
    sidecar.on("state", () => outdate());
  }

  /** It runs until its process ends. */
  run(link: ListenerLink, countWatches?: () => number): void {
    let last: FilteringReport | undefined;
    const report = (): void => {
      const { probed, down } = this.health.prober.counts;
      const gauges = {
        narrowed_services: this.view.narrowed.size,
        watches: countWatches?.(),
        probed_endpoints: probed,
        down_endpoints: down,
      };
      last = { state: this.state, isServing: this.isServing, hasCounters: this.outcomes.hasCounters, gauges };
      link.send({ report: last });
    };
    this.on("publish", () => {
      if (this.state !== last?.state || this.isServing !== last.isServing) report();
    });
    setInterval(report, REPORT_MS);
    link.onQuestion(() => link.send({ services: this.health.report }));
    this.health.start();
    this.outcomes.start();
    this.sidecar.start();
  }

  /** Hands on the choices for what is outdated. */
  protected abstract deliver(inputs: ChoiceInputs): void;

  // When it cannot narrow, it goes on serving with every endpoint, since the API might refuse the controller a new watch.
  protected publish(): void {
    const { state, clientNode, context, peers, areSlicesRefused } = this.sidecar;
    if (state === "syncing") return;
    this.deliver({
      context,
      clientNode,
      peers: peers.current,
      narrows: state === "active",
      health: this.health,
      onError: (error, service) =>
        this.log.error({ err: error, service }, "filtering failed, so every endpoint is shown"),
    });
    this.state = state;
    this.isServing = !areSlicesRefused;
    this.emit("publish");
  }

  private schedule(): void {
    this.pending ??= setImmediate(() => {
      this.pending = undefined;
      this.publish();
    });
  }
}
