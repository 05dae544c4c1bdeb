import { readFileSync } from "node:fs";
import { expect, test } from "@jest/globals";
import type { FullContainer, FullPod } from "../../../admission/webhook/injection/pod.js";
import type { KnownObject } from "../../../routing/cluster/view.js";
import { admit, started, statusesOf } from "../injection/admitting.js";
import { podFrom, type Change } from "../injection/charts.js";
import { KEYS, nearService, outcomeOf, POLICY, summaryOf } from "../routing/planning.js";
import { controllerPod, HOSTNAME, ingress, ingressClass, service } from "../support/objects.js";

const LISTED = { settings: { inject: ["ingress/edge"] } };
const CONTOUR = "ghcr.io/projectcontour/contour:v1.33.6";
const CERTIFICATE = [
  "--envoy-cafile=/certs/ca.crt",
  "--envoy-cert-file=/certs/tls.crt",
  "--envoy-key-file=/certs/tls.key",
];
const MOUNTS = [
  { name: "empty-dir", mountPath: "/config", subPath: "conf" },
  { name: "envoycert", mountPath: "/certs/", readOnly: true },
  { name: "empty-dir", mountPath: "/admin", subPath: "admin" },
];

const envoyIn = (pod: FullPod) => pod.spec.containers[1];
const envoyPod = (mode?: string, change?: (envoy: FullContainer, writer: FullContainer) => unknown) =>
  podFrom("contour", mode, (pod) => {
    const [writer] = pod.spec.initContainers!;
    writer.args = ["bootstrap", "/config/envoy.json", ...CERTIFICATE];
    Object.assign(envoyIn(pod), {
      args: ["-c", "/config/envoy.json", "--log-level info"],
      volumeMounts: MOUNTS,
      securityContext: { runAsUser: 1001 },
    });
    change?.(envoyIn(pod), writer);
  });
const asControlPlane: Change = (pod) =>
  (pod.spec.containers = [{ name: "contour", image: CONTOUR, args: ["serve"] }]);

test.each([
  ["a listed account", envoyPod(), LISTED],
  ["the label", envoyPod("xds"), {}],
  [
    "the label, with the certificate in variables",
    envoyPod("xds", (_, writer) => {
      writer.args = writer.args!.slice(0, 2);
      writer.env = Object.entries({ CAFILE: "ca.crt", CERT_FILE: "tls.crt", KEY_FILE: "tls.key" }).map(
        ([name, file]) => ({ name: `ENVOY_${name}`, value: `/certs/${file}` }),
      );
    }),
    {},
  ],
])(
  "%s gives Envoy the relay, after the container that writes its bootstrap",
  (_, original, circumstances) => {
    const { pod, sidecar } = admit(original, circumstances);

    expect(pod.spec.initContainers!.map(({ name }) => name)).toEqual(["envoy-initconfig", "nearhop"]);
    expect(sidecar!.args).toEqual(
      expect.arrayContaining([
        "xds",
        "--bootstrap=/config/envoy.json",
        "--tls-ca=/certs/ca.crt",
        "--tls-key=/certs/tls.key",
      ]),
    );
    expect(sidecar!.volumeMounts!.slice(1, -1)).toEqual(
      MOUNTS.slice(0, 2).map((each) => ({ ...each, readOnly: true })),
    );
    expect(readFileSync("Dockerfile", "utf8")).toContain(`"${sidecar!.command!.at(-1)}"]`);
    expect(sidecar!.securityContext).toMatchObject({ runAsUser: 1001 });
    expect(envoyIn(pod).args).toEqual(["-c", "/var/run/nearhop/bootstrap/envoy.json", "--log-level info"]);
    // The pod's new token is for the sidecar alone.
    expect(
      envoyIn(pod)
        .volumeMounts!.slice(3)
        .map(({ name }) => name),
    ).toEqual(["nearhop-bootstrap"]);
    expect(statusesOf([started(pod, "edge-1")]).map(({ reason }) => reason.code)).toEqual([
      pod.metadata.labels?.["nearhop.dev/sidecar"] ? "sidecar-injected" : "sidecar-not-restarted",
    ]);
  },
);

test.each([
  ["serves only Contour's Envoy", podFrom("traefik", "xds")],
  ["This is Contour's control plane", podFrom("contour", "xds", asControlPlane)],
  ["do not name its bootstrap", envoyPod("xds", (envoy) => (envoy.args = ["--config-yaml", "{}"]))],
  ["No init container runs", envoyPod("xds", (envoy) => (envoy.args = ["-c", "/config/own.json"]))],
  ["no client without a certificate", envoyPod("xds", (_, writer) => writer.args!.pop())],
  ["/certs/ca.crt is in no volume", envoyPod("xds", (envoy) => (envoy.volumeMounts = MOUNTS.slice(0, 1)))],
])("it is declined with: %s", (words, pod) => {
  const { edited, warnings } = admit(pod);
  expect([edited, warnings]).toEqual([undefined, [expect.stringMatching(`xds-unsupported: .*${words}`)]]);
});

test("a control plane that shares a listed account is left alone, in silence", () => {
  expect(admit(podFrom("contour", undefined, asControlPlane), LISTED)).toMatchObject({
    edited: undefined,
    warnings: undefined,
  });
});

const cluster = (modes: (string | undefined)[], ...objects: KnownObject[]) => [
  ingressClass("projectcontour.io/ingress-controller", { name: "contour" }),
  controllerPod(CONTOUR, ["serve"]),
  nearService(),
  { ...ingress(), spec: { ...ingress({ className: "contour" }).spec, tls: [{}] } },
  ...modes.map((mode, index) => started(admit(envoyPod(mode)).pod, `edge-${index}`)),
  ...objects,
];
const annotated = (annotations: Record<string, string>) =>
  service({ annotations, spec: { trafficDistribution: "PreferSameNode" } });

test.each([
  ["honoured", "sidecar", cluster(["xds", "xds"])],
  ["honoured", "sidecar", cluster(["xds"], service({ annotations: { [KEYS]: HOSTNAME } }))],
  ["needs-sidecar", "sidecar-not-restarted", cluster(["xds", undefined])],
  ["needs-sidecar", "filter-would-do", cluster([undefined])],
  ["needs-sidecar", "no-sidecar-fits", cluster([undefined], annotated({ [POLICY]: "always" }))],
  [
    "needs-sidecar",
    "tuned-balancing",
    cluster(["xds"], annotated({ "projectcontour.io/per-host-max-connections": "9" })),
  ],
])("a route with TLS is %s, with %s", (verdict, code, objects) => {
  expect(outcomeOf(objects)).toMatchObject({ verdict, codes: expect.arrayContaining([code]) });
});

test("audit names the relay and the account of the Envoy pods", () => {
  expect(outcomeOf(cluster([undefined])).text).toMatch(
    /xds sidecar.*add ingress\/edge to the chart value sidecar\.inject/,
  );
  expect(summaryOf(cluster(["xds"]))).toBe("honoured sidecar");
});
