import { readFileSync } from "node:fs";
import type { V1Container, V1ContainerState, V1ContainerStatus } from "@kubernetes/client-node";
import { keyOf } from "../kinds.js";
import type { Result, RunOptions } from "../process.js";
import { sleep } from "../wait.js";
import { ContainerProcess } from "./container-process.js";
import { containerLog, Refusal, type PodContext } from "./host.js";
import { prepareLaunch, type Launch } from "./launch.js";
import { perform, verdicts, type Target } from "./probes.js";

export type Role = "init" | "sidecar" | "main";

// Far shorter than a real kubelet's, which begins at 10 s.
const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 5000;
// A real kubelet leaves this long between SIGTERM and SIGKILL even when the grace period is spent.
const LEAST_GRACE_MS = 2000;

/** Runs one container of a pod, and restarts it as its policy says. */
export class Container {
  state: V1ContainerState = { waiting: { reason: "ContainerCreating" } };
  started = false;
  ready = false;
  /** It has exited and will not be restarted. */
  finished = false;
  private lastState: V1ContainerState = {};
  private restartCount = 0;
  private current?: Target;
  private supervision?: Promise<void>;
  private hidden?: Promise<void>;
  private readonly stopping = new AbortController();
  private readonly halted = new AbortController();
  private readonly logFile: string;

  constructor(
    private readonly context: PodContext,
    readonly spec: V1Container,
    readonly role: Role,
    private readonly changed: () => void,
  ) {
    this.logFile = containerLog(context.host, keyOf(context.pod), spec.name);
  }

  get succeeded(): boolean {
    return this.finished && this.state.terminated?.exitCode === 0;
  }

  get hasRun(): boolean {
    return this.current !== undefined;
  }

  status(): V1ContainerStatus {
    const { name, image = "" } = this.spec;
    const { state, lastState, started, restartCount } = this;
    const ready = this.role === "init" ? this.succeeded : this.ready;
    return { name, image, imageID: "", state, lastState, started, ready, restartCount };
  }

  exec(command: string[], options?: RunOptions): Promise<Result> {
    return this.running().exec(command, options);
  }

  signalAll(signal: NodeJS.Signals): void {
    this.running().signalAll(signal);
  }

  start(): void {
    this.supervision = this.supervise();
  }

  /** Unless `noticed`, its status stays and it is not restarted until the returned function is called. */
  async kill(noticed: boolean): Promise<() => void> {
    const process = this.running();
    let notice = (): void => undefined;
    if (!noticed) this.hidden = new Promise((resolve) => (notice = resolve));
    this.stopping.signal.addEventListener("abort", notice);
    await process.kill();
    return notice;
  }

  /** Ends restarts, and runs the preStop hook. */
  async preStop(deadline: number): Promise<void> {
    this.stopping.abort();
    const hook = this.spec.lifecycle?.preStop;
    const leftMs = deadline - Date.now();
    if (!hook || !this.current?.process.running || leftMs <= 0) return;
    if (hook.sleep) await sleep(Math.min(hook.sleep.seconds * 1000, leftMs), this.halted.signal);
    else await perform(this.current, hook, leftMs);
  }

  async terminate(deadline: number): Promise<void> {
    await this.signalAndWait(deadline);
    await this.supervision;
  }

  /** Ends it at once, with no hook and no grace. */
  async halt(): Promise<void> {
    this.stopping.abort();
    this.halted.abort();
    await this.current?.process.kill();
    await this.supervision;
  }

  private running(): ContainerProcess {
    if (!this.current?.process.running) throw new Error(`Container ${this.spec.name} is not running.`);
    return this.current.process;
  }

  private async signalAndWait(deadline: number): Promise<void> {
    const process = this.current?.process;
    const timer = setTimeout(() => void process?.kill(), Math.max(deadline - Date.now(), LEAST_GRACE_MS));
    await process?.stop();
    clearTimeout(timer);
  }

  private async supervise(): Promise<void> {
    const { signal } = this.stopping;
    while (!signal.aborted) {
      const launch = await prepareLaunch(this.context, this.spec).catch((error: Error) => this.refuse(error));
      if (signal.aborted) break;
      if (!launch) {
        await sleep(1000, signal);
        continue;
      }
      const code = await this.runOnce(launch);
      this.finished = signal.aborted || !this.restartsAfter(code);
      if (this.finished) break;
      this.lastState = this.state;
      this.state = { waiting: { reason: "CrashLoopBackOff" } };
      this.changed();
      await sleep(Math.min(FIRST_BACKOFF_MS * 2 ** this.restartCount, LONGEST_BACKOFF_MS), signal);
    }
    this.changed();
  }

  private refuse(error: Error): undefined {
    const reason = error instanceof Refusal ? error.reason : "CreateContainerError";
    this.state = { waiting: { reason, message: error.message } };
    this.changed();
    return undefined;
  }

  private restartsAfter(code: number): boolean {
    const policy = this.context.pod.spec.restartPolicy;
    if (this.role === "sidecar") return true;
    return code === 0 ? policy === "Always" && this.role === "main" : policy !== "Never";
  }

  private async runOnce(launch: Launch): Promise<number> {
    if (this.hasRun) this.restartCount++;
    const process = await ContainerProcess.start(launch, this.logFile);
    // Told to stop while it was starting, when there was nothing to signal.
    if (this.stopping.signal.aborted) await process.kill();
    const target = { context: this.context, container: this.spec, process };
    const startedAt = new Date();
    const exited = new AbortController();
    this.current = target;
    this.state = { running: { startedAt } };
    this.changed();
    const probing = this.probe(target, exited.signal);

    const exitCode = await process.exited;
    exited.abort();
    await Promise.all([probing, this.hidden]);
    this.hidden = undefined;
    const reason = exitCode === 0 ? "Completed" : "Error";
    const message = this.terminationMessage(launch, exitCode) || undefined;
    this.state = { terminated: { exitCode, reason, message, startedAt, finishedAt: new Date() } };
    this.started = this.ready = false;
    return exitCode;
  }

  private terminationMessage(launch: Launch, exitCode: number): string {
    const written = readFileSync(launch.terminationLog, "utf8").slice(-4096);
    const fallBack = exitCode !== 0 && this.spec.terminationMessagePolicy === "FallbackToLogsOnError";
    return written || (fallBack ? readFileSync(this.logFile, "utf8").slice(-2048) : "");
  }

  private async probe(target: Target, signal: AbortSignal): Promise<void> {
    const { startupProbe, readinessProbe, livenessProbe } = this.spec;
    const restart = () => this.signalAndWait(Date.now());
    if (startupProbe) {
      const { value: passed } = await verdicts(target, startupProbe, signal).next();
      if (signal.aborted) return;
      if (!passed) return restart();
    }
    this.started = true;
    this.ready = !readinessProbe;
    this.changed();

    const watchReadiness = async () => {
      for await (const passed of readinessProbe ? verdicts(target, readinessProbe, signal) : []) {
        // A probe can meet the dying process before its exit is known.
        if (this.hidden) return;
        this.ready = passed;
        this.changed();
      }
    };
    const watchLiveness = async () => {
      for await (const passed of livenessProbe ? verdicts(target, livenessProbe, signal) : []) {
        if (!passed && !this.stopping.signal.aborted) return restart();
      }
    };
    await Promise.all([watchReadiness(), watchLiveness()]);
  }
}
