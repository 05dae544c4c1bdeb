import { MAX_ANSWER_HEADER_BYTES } from "../../forwarding/upstream.js";
import { Body } from "./body.js";
import { endOfHead, NOTHING, plainAnswer, type AnswerHead } from "./heads.js";

/** "lost" if its end cannot be told for sure, or no other answer may follow it. */
export type Progress = "under way" | "done" | "upgraded" | "lost";

/** Follows the bytes of the answer to one request, interim answers included, to find its end. */
export class AnswerFraming {
  private held = NOTHING;
  private body?: Body;

  constructor(private readonly method: string) {}

  follow(chunk: Buffer): Progress {
    let rest = chunk;
    while (!this.body) {
      const bytes = this.held.length > 0 ? Buffer.concat([this.held, rest]) : rest;
      const end = endOfHead(bytes, this.held.length);
      this.held = end === 0 ? bytes : NOTHING;
      if (end === 0) return bytes.length > MAX_ANSWER_HEADER_BYTES ? "lost" : "under way";
      const head = plainAnswer(bytes.toString("latin1", 0, end));
      if (head?.status === 101) return "upgraded";
      if (!head?.persists) return "lost";
      this.body = this.bodyAfter(head);
      rest = bytes.subarray(end);
    }
    if (this.body.take(rest) < rest.length || this.body.isEndless) return "lost";
    return this.body.isDone ? "done" : "under way";
  }

  /** Undefined after an interim answer. */
  private bodyAfter({ status, framing = Infinity }: AnswerHead): Body | undefined {
    if (status < 200) return undefined;
    return new Body(this.method === "HEAD" || status === 204 || status === 304 ? 0 : framing);
  }
}
