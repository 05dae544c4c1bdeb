// Options that several commands share, and the parsers of their values.
import { InvalidArgumentError, Option, type Command } from "commander";
import { NEWEST_MINOR } from "../commands/input/flags.js";
import type { CommandResult, Io } from "../commands/io.js";
import { POLICIES } from "../routing/objects/keys.js";

/** A command's code is loaded when it runs, so that an audit of files does not pay for the server. */
type Loader = () => Promise<(flags: never, io: Io, args: string[]) => CommandResult | Promise<CommandResult>>;
export type Define = (
  name: string,
  description: string,
  load: Loader,
  place?: { parent?: Command; hidden?: boolean },
) => Command;

export function repeated(value: string, earlier: string[] | undefined): string[] {
  return [...(earlier ?? []), value];
}

export function wholeNumber(min: number, max: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= min && Number(text) <= max) return Number(text);
    throw new InvalidArgumentError(`Give a whole number from ${min} to ${max}.`);
  };
}

export const portNumber = wholeNumber(0, 65535);

export function namespaceName(text: string): string {
  if (/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/.test(text)) return text;
  throw new InvalidArgumentError("Give a namespace: up to 63 lower-case letters, digits and hyphens.");
}

/** An unset shell variable must not select the default cluster. */
export function notEmpty(text: string): string {
  if (text === "") throw new InvalidArgumentError("It is empty.");
  return text;
}

function minorVersion(text: string): number {
  const minor = /^v?1\.(\d{1,3})([.+-].*)?$/.exec(text)?.[1];
  if (minor === undefined) throw new InvalidArgumentError("Give a version such as 1.34.");
  return Number(minor);
}

export function withCluster(command: Command): Command {
  return command
    .option("--kubeconfig <file>", "kubeconfig to use (default: $KUBECONFIG, then ~/.kube/config)", notEmpty)
    .option("--context <name>", "context in the kubeconfig", notEmpty);
}

export function withNamespace(command: Command): Command {
  return command
    .option("-n, --namespace <name>", "only this namespace (default: all)", namespaceName)
    .option(
      "--server-namespace <name>",
      "the install's namespace (default: as its webhook configuration says)",
      namespaceName,
    )
    .addOption(new Option("-A, --all-namespaces").hideHelp());
}

export function withInput(command: Command): Command {
  return withCluster(command)
    .option("-f, --filename <path>", "read a file, a folder or - in place of a cluster; repeatable", repeated)
    .option(
      "-k, --kustomize <folder>",
      "build an overlay with your kustomize or kubectl; repeatable",
      repeated,
    )
    .option(
      "--kube-version <version>",
      `Kubernetes version for files (default: 1.${NEWEST_MINOR})`,
      minorVersion,
    );
}

export function defaultPolicyOption(): Option {
  return new Option(
    "--default-policy <policy>",
    "policy where no annotation sets one (default: the install's, or auto)",
  ).choices(POLICIES);
}

export function withPlanning(command: Command): Command {
  return withNamespace(withInput(command))
    .option("--with-cluster", "lay the files of -f or -k over the live cluster")
    .addOption(
      new Option("--prefer <place>", "plan as if the Services that ask for nothing asked for this").choices([
        "zone",
        "node",
      ]),
    )
    .addOption(defaultPolicyOption());
}

export function outputOption(formats: readonly string[]): Option {
  return new Option("-o, --output <format>", "output format").choices(formats).default(formats[0]);
}
