// One stream on which Envoy asks for endpoints. It ranks what the control plane sends, and sends that again when the
// ranking changes. A repeat has the last response's nonce, so Envoy's answer to it tells the control plane nothing new.
import type { Logger } from "pino";
import type { Ranking } from "../worker/link.js";
import { nameOf, ranked } from "./assignment.js";
import { MAX_MESSAGE_BYTES, MessageStream } from "./messages.js";
import { fieldsOf, fieldWith, messageOf, only, textAt, without, type Field } from "./wire.js";

// Field numbers of a DiscoveryRequest and a DiscoveryResponse.
const VERSION = 1;
const RESOURCES = 2;
const ERROR_DETAIL = 6;
/** Before the version of what was changed. Asked directly, the control plane does not know it, and sends the original. */
const MARK = "nearhop:";

export type RankingOf = (service: string, portName: string) => Ranking | undefined;

interface Held {
  service: string;
  portName: string;
  original: Buffer;
  /** What Envoy has. */
  sent: Buffer;
}

export class EndpointStream {
  readonly requests = new MessageStream({ edit: (message) => this.safely(message, this.onRequest) });
  readonly responses = new MessageStream({
    edit: (message) => this.safely(message, this.onResponse),
    onUnread: () => this.onUnread(),
    onEnd: () => this.onEnd(),
  });
  /** By the assignment's name. */
  private readonly held = new Map<string, Held>();
  /** The last response, less its resources. */
  private envelope: Field[] = [];
  private isFirstRequest = true;

  constructor(
    private rankingOf: RankingOf,
    private readonly log: Pick<Logger, "warn" | "error">,
  ) {}

  /** Without `services`, every one. */
  rerank(services?: ReadonlySet<string>): void {
    const changed: Field[] = [];
    for (const held of this.held.values()) {
      const before = held.sent;
      if (services?.has(held.service) !== false && !this.rank(held).equals(before))
        changed.push(fieldWith(RESOURCES, held.sent));
    }
    if (changed.length > 0) this.responses.send(this.responseWith(changed));
  }

  private readonly onRequest = (message: Buffer): Buffer => {
    const request = fieldsOf(message);
    const version = textAt(request, [VERSION]);
    // The control plane would not send what Envoy already has, and the relay needs to see it.
    const wanted = this.isFirstRequest ? "" : version.replace(MARK, "");
    this.isFirstRequest = false;
    if (only(request, ERROR_DETAIL).length > 0 && this.hasChanged) {
      this.log.error({ names: [...this.held.keys()] }, "Envoy refused a ranking, so every endpoint is shown");
      this.rankingOf = () => undefined;
      this.rerank();
    }
    return wanted === version
      ? message
      : messageOf([fieldWith(VERSION, wanted), ...without(request, VERSION)]);
  };

  private readonly onResponse = (message: Buffer): Buffer => {
    const response = fieldsOf(message);
    this.envelope = without(response, RESOURCES);
    const resources = only(response, RESOURCES).map((field) => {
      const original = field.content;
      const name = original && nameOf(original);
      if (!original || name === undefined) return field;
      const [namespace, service, portName = ""] = name.split("/");
      const held = { service: `${namespace}/${service}`, portName, original, sent: original };
      this.held.set(name, held);
      return this.rank(held) === original ? field : fieldWith(RESOURCES, held.sent);
    });
    return this.hasChanged ? this.responseWith(resources) : message;
  };

  private onUnread(): void {
    this.log.warn({ limit: MAX_MESSAGE_BYTES }, "a message is too long or compressed, so it is not ranked");
    this.held.clear();
  }

  /** Envoy keeps what it last got while the control plane is away. Nothing could then move it off a near pod that dies. */
  private onEnd(): void {
    const { rankingOf } = this;
    this.rankingOf = (service, portName) => {
      const ranking = rankingOf(service, portName);
      return ranking?.isStrict ? { ...ranking, ranks: [ranking.ranks.flat()] } : undefined;
    };
    this.rerank();
    this.held.clear();
  }

  private get hasChanged(): boolean {
    return [...this.held.values()].some(({ sent, original }) => sent !== original);
  }

  private rank(held: Held): Buffer {
    const ranking = this.rankingOf(held.service, held.portName);
    return (held.sent = ranking
      ? this.safely(held.original, (each) => ranked(each, ranking))
      : held.original);
  }

  private responseWith(resources: Field[]): Buffer {
    const version = (this.hasChanged ? MARK : "") + textAt(this.envelope, [VERSION]);
    return messageOf([fieldWith(VERSION, version), ...resources, ...without(this.envelope, VERSION)]);
  }

  /** What it holds may be older than the message that it failed on, so that is never sent again. */
  private safely(message: Buffer, edit: (message: Buffer) => Buffer): Buffer {
    try {
      return edit(message);
    } catch (error) {
      // A parser's own words may quote what it read.
      const cause = error instanceof Error ? error.name : "Error";
      this.log.error({ cause, bytes: message.length }, "a message was not understood, so it is not ranked");
      if (edit === this.onResponse) this.held.clear();
      return message;
    }
  }
}
