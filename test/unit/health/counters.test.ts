import { once } from "node:events";
import { createServer } from "node:http";
import { connect, type AddressInfo } from "node:net";
import { afterEach, beforeEach, expect, jest, test } from "@jest/globals";
import { requestCountersOf, type RequestCounters } from "../../../routing/controllers/counters.js";
import { ObjectCache } from "../../../routing/facts/cache.js";
import { Flags } from "../../../routing/objects/arguments.js";
import { FORMATS } from "../../../sidecar/health/formats.js";
import { Counters, openConnections, OutcomeReader } from "../../../sidecar/health/outcome-reader.js";

let page: string | number = "";
const server = createServer((_, response) =>
  typeof page === "string" ? response.end(page) : response.writeHead(page).end(),
);
const port = () => (server.address() as AddressInfo).port;

beforeEach(() => once(server.listen(0, "127.0.0.1"), "listening"));
afterEach(() => void server.close().closeAllConnections());

/** What the last page adds to the one before. */
async function counted(format: RequestCounters["format"], ...pages: (string | number)[]) {
  const counters = new Counters(FORMATS[format]);
  const serviceOf = (key: string) =>
    ["shop/web", "shop-web-80@kubernetes"].includes(key) ? "shop/web" : undefined;
  let last;
  for (page of pages) last = await counters.read(`http://127.0.0.1:${port()}/`, ["shop/web"], serviceOf);
  return last?.get("shop/web");
}

const LINES = {
  "traefik-requests": (code: string, name = "web") =>
    `traefik_service_requests_total{code="${code}",method="GET",service="shop-${name}-80@kubernetes"}`,
  "nginx-requests": (code: string, name = "web") =>
    `nginx_ingress_controller_requests{controller_namespace="edge",namespace="shop",path="/\\",service=\\"other",service="${name}",status="${code}"}`,
  "nginx-latency": (code: string, name = "web") =>
    `nginx_ingress_controller_upstream_server_response_latency_ms_count{code="${code}",resource_namespace="shop",server="10.0.0.1:80",service="${name}"}`,
};

test.each(["traefik-requests", "nginx-requests", "nginx-latency"] as const)(
  "%s: a reading counts what is new, in a new series too",
  async (format) => {
    const line = LINES[format];
    const before = `# HELP\n${line("200")} 1e+06\n${line("499")} 5\n`;
    const after = `${line("200")} 1.00001e+06\n${line("499")} 7\n${line("503")} 3\n${line("500", "other")} 9\n${line("404")} NaN`;

    expect(await counted(format, before)).toMatchObject({ ended: 0, failed: 0, late: 0 });
    expect(await counted(format, before, after)).toMatchObject({ ended: 15, failed: 3, late: 2 });
  },
);

const haproxy = (...rows: string[]) =>
  ["# pxname,svname,qcur,scur,econ,eresp,type,hrsp_2xx,hrsp_5xx,addr,", ...rows].join("\n");

test.each([
  [
    "counts for each address",
    "shop_web_8080,srv1,1,4,1,0,2,110,5,10.0.0.1:80",
    { ended: 16, failed: 5, late: 1, open: 5, byAddress: new Map([["10.0.0.1", 16]]) },
  ],
  [
    "starts afresh after a reload",
    "shop_web_8080,srv1,0,0,0,0,2,7,2,[fd00::1]:80",
    { ended: 9, failed: 2, byAddress: new Map([["fd00::1", 9]]) },
  ],
  [
    "takes nothing from a slot that comes back into sight",
    "shop_web_8080,srv2,0,0,0,0,2,900,900,10.0.0.2:80",
    { ended: 0, failed: 0 },
  ],
])("HAProxy %s", async (_, row, want) => {
  const before = haproxy("shop_web_8080,srv1,0,0,0,0,2,100,0,10.0.0.1:80");
  expect(
    await counted("haproxy-csv", before, haproxy(row, "shop_web_8080,BACKEND,9,9,9,9,1,999,999,")),
  ).toMatchObject(want);
});

test("Envoy counts by status, and a request whose client left as late", async () => {
  const page = (counts: Record<string, number>) =>
    Object.entries(counts)
      .flatMap(([name, count]) =>
        ["shop_web_80", "shop_cart_80"].map((each) => `cluster.${each}.upstream_rq_${name}: ${count}`),
      )
      .join("\n");
  const after = page({ 200: 110, 503: 3, 504: 1, tx_reset: 2, cancelled: 1, active: 4, pending_active: 2 });

  expect(await counted("envoy-stats", page({ 200: 100, active: 9 }), after)).toEqual({
    ended: 17,
    failed: 3,
    late: 4,
    open: 6,
  });
});

test("a line of several megabytes does not hide the others", async () => {
  const line = LINES["nginx-requests"];
  const after = `${line("200", "x".repeat(3 * 2 ** 20))} 1\n${line("503")} 3\n`;

  expect(await counted("nginx-requests", "", after)).toMatchObject({ failed: 3 });
});

test("slow readings lengthen the rest only once five in a row have been slow", async () => {
  const cache = new ObjectCache([]);
  const health = { followed: new Map([["shop/web", { targets: [] }]]), note: () => undefined };
  const sidecar = { context: { view: cache }, informers: { cache } };
  const reader = new OutcomeReader(sidecar, health, { info: () => undefined });
  let now = 0;
  const clock = jest.spyOn(performance, "now").mockImplementation(() => (now += 4000));
  const rests = [];
  while (rests.length < 5) rests.push(await reader.read());
  clock.mockRestore();

  expect(rests).toEqual([500, 500, 500, 500, 30_000]);
});

test("a page behind a login is an error", async () => {
  await expect(counted("haproxy-csv", 401)).rejects.toThrow("answers 401");
});

test.each([
  ["traefik", [], undefined],
  ["traefik", ["--metrics.prometheus"], "8080/metrics"],
  [
    "traefik",
    ["--entryPoints.m.address=:9100/tcp", "--metrics.prometheus=true", "--metrics.prometheus.entrypoint=m"],
    "9100/metrics",
  ],
  ["traefik", ["--metrics.prometheus=true", "--metrics.prometheus.addServicesLabels=false"], undefined],
  ["ingress-nginx", [], undefined],
  ["ingress-nginx", ["--enable-metrics=true", "--healthz-port=10255"], "10255/metrics"],
  ["ingress-nginx", ["--enable-metrics", "--healthz-port=80@example.test"], undefined],
  ["f5-nginx", ["-enable-prometheus-metrics=true", "-enable-latency-metrics=false"], undefined],
  ["f5-nginx", ["-enable-prometheus-metrics=true", "-enable-latency-metrics=true"], "9113/metrics"],
])("%s with %j has its counters at %s", (id, args, place) => {
  const url = requestCountersOf(id)?.urlFor({ flags: new Flags(args), image: "", config: {} });
  expect(url).toBe(place && `http://127.0.0.1:${place}`);
});

(process.platform === "linux" ? test : test.skip)(
  "open connections are counted by their far end",
  async () => {
    const sockets = [1, 2, 3].map(() => connect(port(), "127.0.0.1"));
    await Promise.all(sockets.map((socket) => once(socket, "connect")));

    expect((await openConnections()).get(`127.0.0.1 ${port()}`)).toBe(3);
    for (const socket of sockets) socket.destroy();
  },
);
