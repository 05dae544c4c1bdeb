import type { Container } from "../objects/objects.js";

const GO_TRUE = new Set(["1", "t", "T", "true", "TRUE", "True"]);
const GO_FALSE = new Set(["0", "f", "F", "false", "FALSE", "False"]);

/** As Go's strconv.ParseBool; undefined for anything else. */
export function goBoolean(value: string | undefined): boolean | undefined {
  if (value === undefined) return undefined;
  if (GO_TRUE.has(value)) return true;
  return GO_FALSE.has(value) ? false : undefined;
}

const SECONDS_IN: Readonly<Record<string, number>> = { ms: 0.001, s: 1, m: 60, h: 3600 };

/** A time with one unit, as Go and NGINX write it, or without one in seconds. NaN for anything else. */
export function secondsIn(time = ""): number {
  const [, count, unit = "s"] = /^([\d.]+)(ms|[smh])?$/.exec(time.trim()) ?? [];
  return Number(count) * (SECONDS_IN[unit] ?? NaN);
}

/** A controller's command line. Names match in any case and punctuation, so they also match variables. */
export class Flags {
  private readonly values = new Map<string, { text: string; isAttached: boolean }>();

  constructor(args: readonly string[] = []) {
    for (const [index, arg] of args.entries()) {
      const [, name, attached] = /^--?([^=]+)(?:=(.*))?$/s.exec(arg) ?? [];
      if (name === undefined) continue;
      const next = args[index + 1];
      const text = attached ?? (next === undefined || next.startsWith("-") ? "" : next);
      this.values.set(normalised(name), { text, isAttached: attached !== undefined });
    }
  }

  text(name: string): string | undefined {
    return this.values.get(normalised(name))?.text || undefined;
  }

  isOn(name: string): boolean {
    const value = this.values.get(normalised(name));
    return value !== undefined && (!value.isAttached || goBoolean(value.text) === true);
  }

  /** Whether any flag's name starts with `prefix`. */
  mentions(prefix: string, except?: string): boolean {
    const [wanted, unwanted] = [normalised(prefix), except && normalised(except)];
    return [...this.values.keys()].some(
      (name) => name.startsWith(wanted) && !(unwanted && name.startsWith(unwanted)),
    );
  }
}

function normalised(name: string): string {
  return name.toLowerCase().replace(/[^a-z0-9]/g, "");
}

/** The container's arguments with $(VARIABLE) filled in, preceded by those it takes from variables. */
export function argumentsOf(container: Container, namespace: string, variablePrefix?: string): string[] {
  const variables = new Map<string, string>();
  for (const { name, value, valueFrom } of container.env ?? []) {
    const known = valueFrom?.fieldRef?.fieldPath === "metadata.namespace" ? namespace : value;
    if (known !== undefined) variables.set(name, known);
  }
  const fromVariables = [...variables].flatMap(([name, value]) =>
    variablePrefix && name.startsWith(variablePrefix)
      ? [`--${name.slice(variablePrefix.length)}=${value}`]
      : [],
  );
  const written = [...(container.command ?? []), ...(container.args ?? [])].map((arg) =>
    arg.replace(/\$\((\w+)\)/g, (whole, name: string) => variables.get(name) ?? whole),
  );
  return [...fromVariables, ...written];
}
