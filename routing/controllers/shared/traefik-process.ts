import type { Controller, RouteContext, SlowUpdates } from "../controller.js";
import { secondsIn, type Flags } from "../flags.js";

export const PROVIDER = "providers.kubernetesIngress";
export const CRD_PROVIDER = "providers.kubernetesCRD";
export const GATEWAY_PROVIDER = "providers.kubernetesGateway";
export const NGINX_PROVIDER = "providers.kubernetesIngressNGINX";
const THROTTLE = "providers.providersThrottleDuration";

/** What the providers of one Traefik process have in common. */
export const TRAEFIK_PROCESS = {
  image: /(^|[/-])traefik(-hub)?$/,
  program: "traefik",
  variablePrefix: "TRAEFIK_",
  httpPortName: "web",
  pluginKeys: /middlewares$/,
  filter: {
    apiFlags: [PROVIDER, NGINX_PROVIDER, CRD_PROVIDER, GATEWAY_PROVIDER].map(
      (provider) => `${provider}.endpoint`,
    ),
    slowUpdates,
  },
  hiddenSettings: (flags: Flags) =>
    isConfiguredByFile(flags) ? "Traefik's static configuration is in a file" : undefined,
} satisfies Partial<Controller>;

function slowUpdates({ settings: { flags } }: RouteContext): SlowUpdates | undefined {
  const seconds = secondsIn(flags.text(THROTTLE) ?? "2s");
  if (isConfiguredByFile(flags) || !(seconds > 1)) return undefined;
  return {
    seconds,
    action: `Start Traefik with --${THROTTLE}=500ms (in the chart value additionalArguments).`,
  };
}

export function isConfiguredByFile(flags: Flags): boolean {
  return flags.text("configFile") !== undefined || !flags.mentions("providers");
}
