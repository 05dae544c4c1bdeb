import http from "node:http";
import https from "node:https";
import { connect } from "node:net";
import type { V1Container, V1HTTPGetAction, V1LifecycleHandler, V1Probe } from "@kubernetes/client-node";
import { sleep } from "../wait.js";
import type { ContainerProcess } from "./container-process.js";
import type { PodContext } from "./host.js";

export interface Target {
  context: PodContext;
  container: V1Container;
  process: ContainerProcess;
}

// Until a probe first passes it is tried this often, so that pods start quickly.
const EAGER_PERIOD_MS = 100;

/** Yields true once a probe passes and false once it has failed for long enough, until `signal` aborts. */
export async function* verdicts(
  target: Target,
  probe: V1Probe,
  signal: AbortSignal,
): AsyncGenerator<boolean> {
  const { periodSeconds = 10, timeoutSeconds = 1, failureThreshold = 3, successThreshold = 1 } = probe;
  const delayMs = (probe.initialDelaySeconds ?? 0) * 1000;
  // Eager tries do not count: a container gets as long as it would from a real kubelet.
  const patientUntil = Date.now() + delayMs + periodSeconds * (failureThreshold - 1) * 1000;
  const isHurried = target.context.host.isHurried && probe === target.container.readinessProbe;
  await sleep(isHurried ? 0 : delayMs, signal);
  let eager = true;
  let streak = 0;
  let previous: boolean | undefined;
  while (!signal.aborted) {
    const passed = await perform(target, probe, timeoutSeconds * 1000);
    if (signal.aborted) return;
    streak = passed === previous ? streak + 1 : 1;
    previous = passed;
    eager &&= !passed && Date.now() < patientUntil;
    if (!eager && streak >= (passed ? successThreshold : failureThreshold)) yield passed;
    await sleep(eager ? EAGER_PERIOD_MS : periodSeconds * 1000, signal);
  }
}

/** Runs a probe's or a hook's action once, and says whether it succeeded. */
export async function perform(
  target: Target,
  action: V1LifecycleHandler,
  timeoutMs: number,
): Promise<boolean> {
  if (action.exec) return (await target.process.exec(action.exec.command ?? [], { timeoutMs })).code === 0;
  if (action.httpGet) return httpGet(target, action.httpGet, timeoutMs);
  const address = action.tcpSocket && addressOf(target, action.tcpSocket.port);
  if (!address) return false;
  return new Promise((resolve) => {
    const socket = connect({ ...address, timeout: timeoutMs });
    const finish = (passed: boolean) => () => {
      socket.destroy();
      resolve(passed);
    };
    socket.on("connect", finish(true)).on("timeout", finish(false)).on("error", finish(false));
  });
}

async function httpGet(target: Target, action: V1HTTPGetAction, timeoutMs: number): Promise<boolean> {
  const address = addressOf(target, action.port);
  if (!address) return false;
  const headers = Object.fromEntries((action.httpHeaders ?? []).map(({ name, value }) => [name, value]));
  const options = {
    ...address,
    path: action.path,
    headers,
    agent: false,
    timeout: timeoutMs,
    rejectUnauthorized: false,
  };
  return new Promise((resolve) => {
    const request = (action.scheme === "HTTPS" ? https : http).get(options, (response) => {
      resolve((response.statusCode ?? 500) < 400);
      response.resume();
    });
    request.on("timeout", () => request.destroy()).on("error", () => resolve(false));
  });
}

// A port's name counts only in the container that declares it.
function addressOf({ context, container }: Target, wanted: number | string) {
  const port =
    typeof wanted === "number" ? wanted : container.ports?.find(({ name }) => name === wanted)?.containerPort;
  if (port === undefined || !context.network) return undefined;
  return { host: context.network.address, port, localAddress: context.host.network.kubeletAddress };
}
