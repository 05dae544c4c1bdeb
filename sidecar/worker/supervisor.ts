import { fork, type ChildProcess } from "node:child_process";
import { EventEmitter, once } from "node:events";
import { createInterface } from "node:readline";
import type { Logger } from "pino";
import { detailOf } from "../../util/errors.js";
import { packageFile } from "../../util/version.js";
import type { ServiceReport } from "../health/tracker.js";
import type { StateSource } from "../run.js";
import type { SidecarPhase } from "../state.js";
import type { FilteringMessage, FilteringReport, FilteringSettings, Rankings } from "./link.js";

interface SupervisorOptions {
  settings: FilteringSettings;
  env: NodeJS.ProcessEnv;
  /** The container's, in bytes. */
  memoryLimit?: number;
  log: Logger;
  /** Takes the lines that the process logs. */
  writeLog: (line: string) => void;
}

const PROGRAM = packageFile("dist/cli/filtering.js");
// Each start lists the whole cluster, so the pause grows fast.
const BACKOFF = { firstMs: 1_000, factor: 4, maxMs: 600_000 };
// A stall holds changes back, so it must be passed over before a pod's 2 s preStop hook ends. Afterwards the process
// gets a moment to catch up.
const STALL_MS = { passOver: 1_250, catchUp: 2_000 };
// Before it serves, it may take its time over a large cluster.
const SILENCE_MS = { serving: 10_000, starting: 120_000 };
const SCRAPE_MS = 2_000;

interface SupervisorEvents {
  state: [];
  start: [];
  serving: [];
  stalled: [];
  rankings: [Rankings];
  services: [ServiceReport[]];
}

/** The container's limit also holds the listener, a second Node, files and buffers, and the heap's own overhead. */
function heapMegabytesFor(memoryLimit: number): number {
  return Math.floor(Math.min(Math.max((memoryLimit / 2 ** 20 - 112) * 0.75, 16), 4096));
}

/**
 * Keeps the filtering running in a process of its own. A worker thread would not do: one large allocation at its heap
 * limit, such as a Map that grows, aborts the whole process.
 */
export class Supervisor extends EventEmitter<SupervisorEvents> implements StateSource {
  report: FilteringReport = { state: "syncing", isServing: false };
  exits = 0;
  private child?: ChildProcess;
  private restart?: NodeJS.Timeout;
  private failures = 0;
  private stall?: NodeJS.Timeout;
  /** Set while a stall is passed over: from when its reports count again. */
  private backAt?: number;

  constructor(private readonly options: SupervisorOptions) {
    super();
  }

  get state(): SidecarPhase {
    return this.report.state;
  }

  get isServing(): boolean {
    return this.report.isServing;
  }

  start(): void {
    const { settings, env, memoryLimit, log, writeLog } = this.options;
    const heapMegabytes = memoryLimit && heapMegabytesFor(memoryLimit);
    const child = (this.child = fork(PROGRAM, [JSON.stringify(settings)], {
      env,
      execArgv: [...process.execArgv, ...(heapMegabytes ? [`--max-old-space-size=${heapMegabytes}`] : [])],
      stdio: ["ignore", "pipe", "pipe", "ipc"],
    }));
    const startedAt = performance.now();
    let cause: string | undefined;
    const killAfter = (ms: number): NodeJS.Timeout =>
      setTimeout(() => {
        cause = `it was silent for ${ms / 1000} s`;
        child.kill("SIGKILL");
      }, ms).unref();
    let silence = killAfter(SILENCE_MS.starting);
    child.on("error", (error) => (cause ??= detailOf(error)));
    child.on("message", (message: FilteringMessage) => {
      this.onMessage(message);
      if (!("report" in message)) return;
      clearTimeout(silence);
      silence = killAfter(message.report.isServing ? SILENCE_MS.serving : SILENCE_MS.starting);
    });
    child.once("close", (code, signal) => {
      clearTimeout(silence);
      clearTimeout(this.stall);
      this.backAt = undefined;
      if (this.child === child)
        this.onExit(cause ?? `it ended with ${signal ?? String(code)}`, performance.now() - startedAt);
    });
    if (child.stdout) createInterface(child.stdout).on("line", (line) => writeLog(`${line}\n`));
    // V8 says why it aborts in one line among its statistics and its stack.
    if (child.stderr)
      createInterface(child.stderr).on(
        "line",
        (line) => (cause ??= /^(?:FATAL ERROR|\w*Error).*/.exec(line)?.[0]),
      );
    log.info({ pid: child.pid, heapMegabytes }, "filtering started");
    this.emit("start");
  }

  stop(): void {
    clearTimeout(this.restart);
    clearTimeout(this.stall);
    this.child?.kill("SIGKILL");
    this.child = undefined;
  }

  /** None while the process does not answer. */
  async services(): Promise<ServiceReport[]> {
    if (!this.isServing) return [];
    this.child?.send("services");
    const answer = once(this, "services", { signal: AbortSignal.timeout(SCRAPE_MS) });
    return answer.then(
      ([services]) => services as ServiceReport[],
      () => [],
    );
  }

  private onMessage(message: FilteringMessage): void {
    if ("rankings" in message) this.emit("rankings", message.rankings);
    else if ("services" in message) this.emit("services", message.services);
    // After a failure, a start that gets no further than reading the cluster is no recovery.
    else if (message.report.state !== "syncing") this.onReport(message.report);
  }

  private onReport(report: FilteringReport): void {
    clearTimeout(this.stall);
    // One more turn of the loop, so that a stall in this process is not taken for one in that.
    const stall = setTimeout(
      () => setImmediate(() => this.stall === stall && this.passOver()),
      STALL_MS.passOver,
    );
    this.stall = stall.unref();
    if (this.backAt === Infinity) this.backAt = performance.now() + STALL_MS.catchUp;
    if (performance.now() < (this.backAt ?? 0)) return;
    this.backAt = undefined;
    this.update(report);
  }

  private passOver(): void {
    this.backAt = Infinity;
    this.options.log.warn("filtering has stalled, so every endpoint is shown");
    this.update({ state: "failed", isServing: false });
    this.emit("stalled");
  }

  private onExit(cause: string, livedMs: number): void {
    const { firstMs, factor, maxMs } = BACKOFF;
    if (livedMs > maxMs) this.failures = 0;
    // Spread out, since every replica fails at the same moment.
    const pauseMs = Math.round(
      Math.min(firstMs * factor ** this.failures++, maxMs) * (1 - Math.random() / 4),
    );
    this.exits++;
    this.restart = setTimeout(() => this.start(), pauseMs);
    this.options.log.error({ cause, pauseMs }, "filtering died, so every endpoint is shown");
    this.update({ state: "failed", isServing: false });
  }

  private update(report: FilteringReport): void {
    const before = this.report;
    this.report = report;
    if (report.isServing && !before.isServing) this.emit("serving");
    if (report.state !== before.state) this.emit("state");
  }
}
