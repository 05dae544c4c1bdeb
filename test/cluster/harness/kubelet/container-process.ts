import { chmodSync, existsSync, readFileSync } from "node:fs";
import { Daemon, run, signalProcess, type Result, type RunOptions } from "../process.js";
import { sleep } from "../wait.js";
import { MACHINE } from "./filesystem.js";
import type { Launch } from "./launch.js";

/** One run of a container: process 1 of its own process namespace, and whatever is run beside it. */
export class ContainerProcess {
  private constructor(
    private readonly daemon: Daemon,
    private readonly launch: Launch,
    /** Process 1, as the sandbox numbers it. Unset if it ended at once. */
    private readonly pid: number | undefined,
  ) {}

  /** Resolves once it is inside its root, or has ended. */
  static async start(launch: Launch, logFile: string): Promise<ContainerProcess> {
    const daemon = new Daemon(launch.start, logFile);
    // A server that logs to /dev/stdout opens the file again, as its own user.
    chmodSync(logFile, 0o666);
    for (; daemon.running; await sleep(5)) {
      const [pid] = childrenOf(daemon.pid);
      if (pid && existsSync(`/proc/${pid}/root${MACHINE}`)) return new ContainerProcess(daemon, launch, pid);
    }
    return new ContainerProcess(daemon, launch, undefined);
  }

  get running(): boolean {
    return this.daemon.running;
  }

  get exited(): Promise<number> {
    return this.daemon.exited;
  }

  async exec(command: string[], options?: RunOptions): Promise<Result> {
    if (!this.running) return { code: 126, stdout: "", stderr: "The container is not running." };
    const enter = ["nsenter", `--target=${this.pid}`, "--net", "--mount", "--pid", "--root", "--wd"];
    return run([...enter, ...this.launch.asUser, ...command], options);
  }

  /** As process 1 it ignores a signal that it does not handle. */
  stop(): Promise<number> {
    this.signal(this.launch.stopSignal);
    return this.exited;
  }

  kill(): Promise<number> {
    // The parent first: it would turn its child's SIGKILL into another exit code.
    const exited = this.daemon.stop("SIGKILL");
    this.signal("SIGKILL");
    return exited;
  }

  signalAll(signal: NodeJS.Signals): void {
    const family = (pid: number): number[] => [pid, ...childrenOf(pid).flatMap(family)];
    for (const pid of this.pid ? family(this.pid) : []) signalProcess(pid, signal);
  }

  private signal(signal: NodeJS.Signals): void {
    if (this.running && this.pid) signalProcess(this.pid, signal);
  }
}

function childrenOf(pid: number): number[] {
  try {
    return readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").split(" ").filter(Boolean).map(Number);
  } catch {
    return [];
  }
}
