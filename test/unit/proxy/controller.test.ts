import { once } from "node:events";
import type { Socket } from "node:net";
import { setImmediate as turn } from "node:timers/promises";
import { describe, expect, jest, test } from "@jest/globals";
import { afterTest, closedPort, dial, head, recorder, serve, until } from "../forwarding/loopback.js";
import { get, ok, proxyTo, tap } from "./listening.js";

const FRONTED = get("fronted", "/behind");
const post = (host: string, ...headers: string[]) => head("POST / HTTP/1.1", `Host: ${host}`, ...headers);
const CHUNKED = "Transfer-Encoding: chunked";
const only = ({ sockets }: { sockets: Set<Socket> }) => [...sockets][0]!;
const bodiesIn = (received: string) => received.match(/(?<=\r\n\r\n)(backend|controller)/g);

describe("the controller gets the very bytes, and the rest of the connection", () => {
  const odd = (host: string) => [
    ...["SPDY/3.1", "tcp", "h2c"].map((name) => get(host, "/", "Connection: Upgrade", `Upgrade: ${name}`)),
    ...["BAN", "VERSION-CONTROL", "patch", "CONNECT", "TRACE"].map((name) => get(host).replace("GET", name)),
    ...["/?q=caf\xc3\xa9", "/\xff", "/a b", "*", `http://${host}/`].map((target) => get(host, target)),
    ...["X: a\r\n b", "X A: b", "X : b", "X: \0", "X: a\rb", `Host: ${host}`].map((line) =>
      get(host, "/", line),
    ),
    get(host, "/", `Cookie: ${"x".repeat(40_000)}`),
    get(host).replaceAll("\r", ""),
    `\r\n${get(host)}`,
    ...["+2", "2, 2", "2\xa0", "2\r\nContent-Length: 2", `2\r\n${CHUNKED}`].map(
      (length) => `${post(host, `Content-Length: ${length}`)}ab`,
    ),
    `${post(host, "Transfer-Encoding: gzip, chunked")}0\r\n\r\n`,
    `${post(host, CHUNKED).replace("1.1", "1.0")}0\r\n\r\n`,
  ];
  const requests = [
    ...odd("fronted"),
    ...odd("other"),
    "\x16\x03\x01",
    get("other", "/", "Connection: close"),
    ...["2\nab\r\n0\r\n\r\n", "2\r\nabc\r\n0\r\n\r\n", "0\r\n x\r\n\r\n"].map(
      (body) => post("other", CHUNKED) + body,
    ),
  ];
  test.each(requests.map((bytes) => [JSON.stringify(bytes.slice(0, 90)), bytes]))(
    "after %s",
    async (_, bytes) => {
      const controller = await tap((socket, sent) => sent === bytes && socket.write(ok("controller")));
      const client = dial((await proxyTo(controller, await recorder())).port, bytes);
      await until(() => expect(client.received).toBe(ok("controller")));
      client.socket.write(FRONTED);
      await until(() => expect(controller.received).toEqual([bytes + FRONTED]));
    },
  );

  test.each([
    "HTTP/1.1 200 OK\nContent-Length: 2\n\nok",
    `${head("HTTP/1.1 200 OK", "Content-Length: 2", "Content-Length: 2")}ok`,
    `${head("HTTP/1.1 200 OK", "X A: b\r\n c", "Content-Length: 2")}ok`,
    `${head("HTTP/1.1 200 OK", CHUNKED)}2 \r\nok\r\n0\r\n\r\n`,
    `${head("HTTP/1.1 200 OK")}until the end`,
    head("HTTP/1.1 200 OK", "Content-Length: 0", "Connection: close"),
    head("HTTP/1.1 101 Go"),
    `${ok("ok")}more`,
  ])("and the client those of the answer %j", async (answer) => {
    const controller = await tap((socket, sent) => sent === get("other") && socket.write(answer));
    const client = dial((await proxyTo(controller, await recorder())).port, get("other") + FRONTED);
    await until(() => expect(controller.received).toEqual([get("other") + FRONTED]));
    expect(client.received).toBe(answer);
  });

  test("after it answers before a body's end", async () => {
    const early = post("other", "Content-Length: 2", "Expect: 100-continue");
    const controller = await tap((socket, sent) => sent === early && socket.write(ok("no")));
    const client = dial((await proxyTo(controller, await recorder())).port, early);
    await until(() => expect(client.received).toBe(ok("no")));
    client.socket.write(`ab${FRONTED}`);
    await until(() => expect(controller.received).toEqual([`${early}ab${FRONTED}`]));
  });
});

describe("a connection that mixes hosts", () => {
  const chunks = `${FRONTED.length.toString(16)};a=b\r\n${FRONTED}\r\n0\r\nX-Sum: 1\r\n\r\n`;
  const toController = [
    get("other", "/", "x-MiXed:  a ", "X-Mixed: b", "Keep-Alive: 1"),
    post("other", `Content-Length: ${FRONTED.length}`) + FRONTED,
    post("other", CHUNKED) + chunks,
    get("fronted", "/", "TE: trailers"),
  ];
  const script = toController.map((request) => `${request}${post("fronted", CHUNKED)}${chunks}\r\n`).join("");

  test.each([script.length, 1])("is answered in order, in packets of %i bytes", async (size) => {
    let heard = "";
    const controller = await tap();
    const backend = await recorder("backend");
    const client = dial((await proxyTo(controller, backend)).port);
    client.socket.setNoDelay();
    const sending = (async () => {
      for (let at = 0; at < script.length; at += size)
        await turn(client.socket.write(script.slice(at, at + size)));
    })();
    for (const request of toController) {
      heard += request;
      await until(() => expect(controller.received.join("")).toBe(heard));
      [...controller.sockets].at(-1)?.write(ok("controller"));
    }
    await sending;
    await until(() =>
      expect(bodiesIn(client.received)).toEqual(toController.flatMap(() => ["controller", "backend"])),
    );
    expect(backend.seen.map(({ body }) => body)).toEqual(toController.map(() => FRONTED));
  });

  test.each([
    ["HEAD", head("HTTP/1.1 200 OK", "Content-Length: 5")],
    ["GET", head("HTTP/1.1 304 Same", "Content-Length: 5")],
    ["GET", head("HTTP/1.1 103 Hints", "Link: </a>") + head("HTTP/1.1 204 None")],
    ["GET", head("HTTP/1.1 200 OK", CHUNKED) + chunks],
    ["GET", head("HTTP/1.1 200 OK", `Set-Cookie: ${"x".repeat(100_000)}`, "Content-Length: 0")],
  ])("is fronted again after the controller's answer to %s (%#)", async (method, answer) => {
    const { port } = await proxyTo(await tap((socket) => socket.write(answer)), await recorder("backend"));
    const client = dial(port, get("other").replace("GET", method) + FRONTED);
    await until(() => expect(client.received).toMatch(/backend$/));
    expect(client.received.slice(0, answer.length)).toBe(answer);
  });

  test("outlives the controller's closing during a fronted request", async () => {
    const controller = await tap((socket) => socket.write(ok("controller")));
    const backend = await serve((_, response) => {
      for (const socket of controller.sockets) socket.end(head("HTTP/1.1 408 Idle"));
      response.end("backend");
    });
    const client = dial((await proxyTo(controller, backend)).port, get("other") + FRONTED);
    await until(() => expect(client.received).toMatch(/backend$/));
    client.socket.write(get("other"));
    await until(() => expect(bodiesIn(client.received)).toEqual(["controller", "backend", "controller"]));
    expect(client.received).not.toMatch("408");
  });
});

describe("closing", () => {
  test.each([get("other"), get("other") + FRONTED, "GET / HT"])(
    "a client's half reaches the controller after %j, whose answer still comes",
    async (bytes) => {
      const controller = await tap((socket) => socket.once("end", () => socket.end("late")));
      const client = dial((await proxyTo(controller)).port, bytes);
      client.socket.end();
      expect(await client.closed).toBe("late");
      expect(controller.received).toEqual([bytes]);
    },
  );

  test.each([
    ["client", "destroy"],
    ["client", "resetAndDestroy"],
    ["controller", "destroy"],
    ["controller", "resetAndDestroy"],
  ] as const)("when the %s leaves (%s), no socket stays open", async (who, how) => {
    const controller = await recorder();
    const proxy = await proxyTo(controller);
    const client = dial(proxy.port, get("other"));
    await until(() => expect(client.received).toMatch(/ok$/));
    (who === "client" ? client.socket : only(controller))[how]();
    await until(() => expect([controller.sockets.size, proxy.sockets.size]).toEqual([0, 0]));
  });

  test("the controller's reset within an answer stays a reset", async () => {
    const controller = await tap((socket) => socket.write(`${head("HTTP/1.1 200 OK")}part`));
    const client = dial((await proxyTo(controller)).port, get("other"));
    await until(() => expect(client.received).toMatch("part"));
    only(controller).resetAndDestroy();
    expect(await once(client.socket, "error")).toMatchObject([{ code: "ECONNRESET" }]);
  });

  test.each([
    ["GET", [get("other", "/2")]],
    ["POST", []],
  ])("under a %s on a kept connection, the controller is sent again %j", async (method, again) => {
    const controller = await tap((socket, sent) =>
      sent.includes("/2") ? socket.end() : socket.write(ok("1")),
    );
    const { port } = await proxyTo(controller);
    expect(await dial(port, get("other") + get("other", "/2").replace("GET", method)).closed).toBe(ok("1"));
    expect(controller.received.slice(1)).toEqual(again);
  });

  test.each([get("other"), "odd"])("a controller that is down gives 502 for %j", async (bytes) => {
    const proxy = await proxyTo({ port: await closedPort() });
    expect(await dial(proxy.port, bytes).closed).toMatch(/^HTTP\/1.1 502 /);
    expect(proxy.failures).toEqual([502]);
  });

  test("draining ends idle connections at once, and a busy one after its answer", async () => {
    const controller = await tap();
    const proxy = await proxyTo(controller, await recorder());
    const [busy, idle, silent] = [
      dial(proxy.port, get("other")),
      dial(proxy.port, FRONTED),
      dial(proxy.port),
    ];
    await until(() => expect([controller.received, idle.received.slice(-2)]).toEqual([[get("other")], "ok"]));
    const drained = proxy.drain(3_600_000);
    await Promise.all([idle.closed, silent.closed]);
    only(controller).write(ok("late"));
    await drained;
    expect(await busy.closed).toBe(ok("late"));
  });
});

test("as time passes, a slow head goes to the controller, unused connections end, and a request under way stays", async () => {
  jest.useFakeTimers({
    doNotFake: [
      "Date",
      "performance",
      "nextTick",
      "queueMicrotask",
      "setImmediate",
      "setTimeout",
      "clearTimeout",
    ],
  });
  afterTest(() => jest.useRealTimers());
  const [controller, backend] = [await tap(), await tap()];
  const proxy = await proxyTo(controller, backend);
  const [slow, silent] = [dial(proxy.port, "GET / HTTP/1.1\r\n"), dial(proxy.port)];
  const uploading = dial(proxy.port, `${post("fronted", "Content-Length: 2")}a`);
  await until(() => expect(backend.received[0]).toMatch(/\na$/));
  jest.advanceTimersByTime(3_600_000);
  await silent.closed;
  slow.socket.write("Host: fronted\r\n\r\n");
  await until(() => expect(controller.received).toEqual([get("fronted")]));
  uploading.socket.write("b");
  await until(() => expect(backend.received[0]).toMatch(/\nab$/));
  only(backend).write(ok("late"));
  await until(() => expect(uploading.received).toMatch(/late$/));
  jest.advanceTimersByTime(600_000);
  expect(proxy.sockets.size).toBe(2);
  jest.advanceTimersByTime(60_000);
  await uploading.closed;
});
