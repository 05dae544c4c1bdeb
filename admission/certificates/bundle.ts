import type { ApiClient } from "../../kube/client/client.js";
import { ignoreNotFound } from "../../kube/client/errors.js";
import type { KubeObject } from "../../routing/index.js";
import { CALL, fromBase64, toBase64, WEBHOOK_NAME } from "./shared.js";

const PATH = `/apis/admissionregistration.k8s.io/v1/mutatingwebhookconfigurations/${WEBHOOK_NAME}`;
const PEM_CERTIFICATE = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;

interface Configuration extends KubeObject<"MutatingWebhookConfiguration"> {
  webhooks?: { clientConfig: { caBundle?: string } }[];
}

/** The CAs that the API server trusts when it calls nearhop, as of one read. */
export class Bundle {
  private readonly perWebhook: string[][];

  private constructor(
    private readonly client: ApiClient,
    private readonly configuration: Configuration,
  ) {
    this.perWebhook = (configuration.webhooks ?? []).map(({ clientConfig }) =>
      (fromBase64(clientConfig.caBundle).match(PEM_CERTIFICATE) ?? []).map((pem) => `${pem}\n`),
    );
  }

  /** Undefined where there is no webhook configuration. */
  static async read(client: ApiClient): Promise<Bundle | undefined> {
    const configuration = await client.get<Configuration>(PATH, CALL).catch(ignoreNotFound);
    return configuration && new Bundle(client, configuration);
  }

  get certs(): string[] {
    return this.perWebhook.flat();
  }

  trusts(cert: string): boolean {
    return this.perWebhook.every((certs) => certs.includes(cert));
  }

  /** Makes every webhook trust exactly these. Fails with 409 if the configuration has changed since the read. */
  async holding(certs: string[]): Promise<Bundle> {
    // Sorted, so that all replicas want the same text.
    const caBundle = toBase64([...new Set(certs)].sort().join(""));
    const { metadata, webhooks = [] } = this.configuration;
    if (webhooks.every(({ clientConfig }) => clientConfig.caBundle === caBundle)) return this;
    // Only a changed field changes owner, so the rest stays with Helm, Argo CD or Flux.
    const patch = {
      metadata: { resourceVersion: metadata.resourceVersion },
      webhooks: webhooks.map((each) => ({ ...each, clientConfig: { ...each.clientConfig, caBundle } })),
    };
    return new Bundle(this.client, await this.client.mergePatch<Configuration>(PATH, patch, CALL));
  }
}
