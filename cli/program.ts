import { Command, CommanderError, InvalidArgumentError } from "commander";
import { printableLines, warn, type CommandResult, type Io } from "../commands/io.js";
import type { PodMatcher } from "../commands/trace/landing.js";
import { splitList } from "../routing/objects/keys.js";
import { REASON_CODES, VERDICTS } from "../routing/objects/reasons.js";
import { VERSION } from "../util/version.js";
import { defineCompletion } from "./completion.js";
import { defineServer, defineSidecars } from "./daemon-options.js";
import { addExamples } from "./examples.js";
import {
  defaultPolicyOption,
  notEmpty,
  outputOption,
  repeated,
  wholeNumber,
  withCluster,
  withInput,
  withNamespace,
  withPlanning,
  type Define,
} from "./options.js";

const EXIT = { ok: 0, failed: 1, findings: 2 };
const TEST_POD_IMAGE = "docker.io/library/busybox:1.37.0";

/** The commands and their flags. `onResult` is told how the one that ran has ended. */
export function createProgram(io: Io, onResult: (result: CommandResult) => void): Command {
  const program = new Command("nearhop")
    .description("Makes a Service's topology apply to ingress traffic.")
    .version(VERSION)
    .exitOverride()
    .configureOutput({
      writeOut: (text) => io.stdout.write(text),
      writeErr: (text) => io.stderr.write(printableLines(text)),
    });
  const define: Define = (name, description, load, { parent = program, hidden } = {}) => {
    const command = parent.command(name, { hidden }).description(description);
    return command.action(async () =>
      onResult(await (await load())(command.opts<never>(), io, command.args)),
    );
  };
  defineReaders(define);
  defineTrace(define);
  defineSupport(define);
  defineWriters(define);
  defineServer(define);
  defineSidecars(
    define,
    program.command("sidecar").description("run beside a controller; injection starts these"),
  );
  defineCompletion(define, program);
  addExamples(program);
  return program;
}

export async function run(argv: string[], io: Io): Promise<number> {
  let exitCode = EXIT.ok;
  const program = createProgram(io, (result) => (exitCode = EXIT[result]));
  try {
    await program.parseAsync(argv, { from: "user" });
    return exitCode;
  } catch (error) {
    if (error instanceof CommanderError) return error.exitCode;
    if (!(error instanceof Error) || !["UserError", "ApiError"].includes(error.name)) throw error;
    warn(io, `nearhop: ${error.message}`);
    return EXIT.failed;
  }
}

function defineReaders(define: Define): void {
  const audit = define(
    "audit [name]",
    "rank the routes that bypass their Service's topology, or explain one; changes nothing",
    async () => (await import("../commands/audit/audit.js")).audit,
  );
  withPlanning(audit)
    .addOption(outputOption(["table", "json", "markdown", "sarif", "html"]))
    .option("--top <count>", "rows in a table or markdown; 0 for all", wholeNumber(0, 1_000_000), 10)
    .option("--traffic <file>", "CSV of namespace, Service and bytes a month, to rank by", notEmpty)
    .option("--prometheus <url>", "take those bytes from the controllers' metrics", notEmpty)
    .option("--price-per-gb <amount>", "price of 10^9 bytes across zones (a GiB's price × 0.931)", price)
    .option("--baseline <file>", "compare with an earlier -o json report; only new findings exit 2", notEmpty)
    .option(
      "--fail-on <codes>",
      "exit 2 only for these verdicts and reasons, comma-separated, or none",
      codeList,
    );

  const endpoints = define(
    "endpoints [service]",
    "print the endpoints that each Service's topology picks for each node",
    async () => (await import("../commands/endpoints.js")).endpoints,
  );
  withNamespace(withInput(endpoints)).addOption(outputOption(["table", "json"]));
}

function defineSupport(define: Define): void {
  const status = define(
    "status",
    "check that the install works, and say what to do where it does not; changes nothing",
    async () => (await import("../commands/status/status.js")).status,
  );
  withNamespace(withCluster(status)).addOption(outputOption(["table", "json"]));

  define(
    "explain [code]",
    "say what a verdict, a reason or a diagnosis means, or list them",
    async () => (await import("../commands/explain/explain.js")).explain,
  );
}

function defineWriters(define: Define): void {
  const fix = define(
    "fix [name]",
    "print the edits as a diff, or make them in files or in the cluster",
    async () => (await import("../commands/fix/fix.js")).fix,
  );
  withPlanning(fix)
    .addOption(outputOption(["diff", "kustomize"]))
    .option("--write", "edit the files of -f, or add a patch to the overlay of -k")
    .option("--apply", "patch the cluster");

  const revert = define(
    "revert",
    "pause nearhop and remove every edit that it made",
    async () => (await import("../commands/revert/revert.js")).revert,
  );
  withNamespace(withCluster(revert)).option("--dry-run", "print what would be removed, and change nothing");

  const resume = define(
    "resume",
    "end the pause that revert began",
    async () => (await import("../commands/revert/revert.js")).resume,
  );
  withNamespace(withCluster(resume));
}

function codeList(text: string, earlier: string[] = []): string[] {
  if (text === "none") return earlier;
  const [codes, known] = [splitList(text), new Set<string>([...VERDICTS, ...REASON_CODES])];
  const wrong = codes.length === 0 ? text : codes.find((code) => !known.has(code));
  if (wrong === undefined) return [...earlier, ...codes];
  throw new InvalidArgumentError(
    `${JSON.stringify(wrong)} is no verdict or reason. Give none, or some of ${VERDICTS.join(", ")} and the reasons that nearhop explain lists.`,
  );
}

function price(text: string): number {
  if (/^(\d*[.,])?\d+$/.test(text)) return Number(text.replace(",", "."));
  throw new InvalidArgumentError("Give a number such as 0.02, without a currency.");
}

function defineTrace(define: Define): void {
  const trace = define(
    "trace <name>",
    "measure where a route's requests land, and say why",
    async () => (await import("../commands/trace/trace.js")).trace,
  );
  withNamespace(withCluster(trace))
    .addOption(outputOption(["table", "json"]))
    .addOption(defaultPolicyOption())
    .option(
      "--url <url>",
      "where to send requests (default: the route's address, or its controller's)",
      httpUrl,
    )
    .option("--service <name>", "trace the route to this Service (default: the first)", notEmpty)
    .option("--requests <count>", "how many requests to send", wholeNumber(1, 10_000), 200)
    .option("--connections <count>", "over how many connections", wholeNumber(1, 500), 40)
    // Outlasts ingress-nginx's 5 s to connect, so that a retried request is seen to succeed.
    .option("--request-timeout <seconds>", "how long to wait for each response", wholeNumber(1, 120), 6)
    .option("--method <method>", "HTTP method", method, "GET")
    .option("-H, --header <header>", '"Name: value" to send; repeatable', header)
    .option(
      "--identify <header-or-pattern>",
      "the response header, or a regular expression, that holds the pod's name",
      matcher,
    )
    .option("--ca-file <file>", "trust this CA for the route's certificate", notEmpty)
    .option("--insecure", "do not check the route's certificate")
    .option("--no-probe", "create no pods to test connections from the controller's nodes")
    .option(
      "--image <image>",
      "for those test pods: busybox, or any image with bash",
      notEmpty,
      TEST_POD_IMAGE,
    )
    .option("--pull-secret <name>", "pull secret in the controller's namespace; repeatable", repeated)
    .option("--max-probes <count>", "dial from at most this many nodes", wholeNumber(1, 500), 20)
    .option("--probe-timeout <seconds>", "how long to wait for a test pod", wholeNumber(1, 60), 30);
}

function httpUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url?.protocol === "http:" || url?.protocol === "https:") return url;
  throw new InvalidArgumentError("Give a URL that starts with http:// or https://.");
}

function method(text: string): string {
  if (/^[a-z]+$/i.test(text) && text.toUpperCase() !== "CONNECT") return text.toUpperCase();
  throw new InvalidArgumentError("Give a method such as HEAD.");
}

function header(text: string, earlier: Record<string, string> | undefined): Record<string, string> {
  const [, name, value] = /^([\w!#$%&'*+.^`|~-]+):([\t -~]*)$/.exec(text) ?? [];
  if (name === undefined || value === undefined)
    throw new InvalidArgumentError('Give "Name: value", on one line.');
  return { ...earlier, [name.toLowerCase()]: value.trim() };
}

function matcher(text: string): PodMatcher {
  if (/^[\w-]+$/.test(text)) return { header: text.toLowerCase() };
  try {
    return { pattern: new RegExp(notEmpty(text), "m") };
  } catch {
    throw new InvalidArgumentError("Give a header's name or a regular expression.");
  }
}
