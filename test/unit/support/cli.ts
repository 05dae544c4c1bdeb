import { Readable } from "node:stream";
import type { Io } from "../../../commands/io.js";
import { run } from "../../../cli/program.js";

// A test that forgets -f or --kubeconfig must fail, and not reach the developer's cluster.
process.env.KUBECONFIG = "/nonexistent/kubeconfig";

export interface CliOptions {
  stdin?: string | Buffer;
  env?: NodeJS.ProcessEnv;
}

export interface Printed {
  stdout: string;
  stderr: string;
}

export interface CliResult extends Printed {
  code: number;
}

export interface RunningCli {
  /** Grows while the command runs. */
  printed: Printed;
  signal(name: NodeJS.Signals): void;
  finished: Promise<CliResult>;
}

/** Starts a command in this process, for one that runs until it is signalled. */
export function startCli(args: string[], { stdin = "", env = {} }: CliOptions = {}): RunningCli {
  const printed = { stdout: "", stderr: "" };
  let signal!: RunningCli["signal"];
  const signalled = new Promise<NodeJS.Signals>((resolve) => (signal = resolve));
  const io: Io = {
    stdin: () => Readable.from([stdin]),
    stdout: { write: (text) => (printed.stdout += text) },
    stderr: { write: (text) => (printed.stderr += text) },
    env,
    nextSignal: () => signalled,
  };
  return { printed, signal, finished: run(args, io).then((code) => ({ code, ...printed })) };
}

/** Runs a command in this process, to its end. */
export function runCli(args: string[], options?: CliOptions): Promise<CliResult> {
  return startCli(args, options).finished;
}
