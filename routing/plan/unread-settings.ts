// A hazard may be set in what the server could not read, so there it neither makes a switch nor withdraws one.
import type { ControllerInstance } from "../discovery/instance.js";
import type { Reason } from "./reasons.js";
import type { PlanOptions } from "./resolve.js";

/** `source` is one of a controller's `sources`. */
export function settingsRefusal(source: string): Reason & { action: string } {
  const name = /^ConfigMap .*\/(.*)/.exec(source)?.[1];
  return {
    code: "settings-refused",
    message: `The server may not read ${name === undefined ? `the kind ${source}` : source}, so it sets no switch for the controller that this configures.`,
    action:
      name === undefined
        ? "Give the server the rights that the chart does."
        : `Add ${name}, or "*", to the chart value controllerConfigMaps.`,
  };
}

export function whySettingsUnread(
  { controller, sources }: ControllerInstance,
  { refusedSettings, pendingSettings }: PlanOptions,
): Reason | undefined {
  if (!controller.switch) return undefined;
  const refused = sources.find((source) => refusedSettings?.includes(source));
  if (refused !== undefined) return settingsRefusal(refused);
  const pending = sources.find((source) => pendingSettings?.includes(source));
  if (pending === undefined) return undefined;
  return { code: "settings-unknown", message: `The server has yet to read ${pending}.` };
}
