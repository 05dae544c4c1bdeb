// An upstream's answer, on its way to the client.
import type { IncomingMessage, OutgoingMessage, ServerResponse } from "node:http";
import { endToEndHeaders } from "./headers.js";

export function relay(answer: IncomingMessage, response: ServerResponse, closes: boolean): void {
  fixStatusLine(answer);
  const headers = endToEndHeaders(answer);
  headers.push("Connection", closes ? "close" : "keep-alive");
  response.writeHead(answer.statusCode ?? 502, answer.statusMessage || undefined, headers);
  answer.on("error", () => response.destroy());
  // By then the parser has read whatever came with the head.
  process.nextTick(relayBody, answer, response);
}

function relayBody(answer: IncomingMessage, response: ServerResponse): void {
  if (answer.complete) {
    response.end(answer.read());
    return;
  }
  // A stream may be slow to send its first byte, and its client waits for the headers.
  if (answer.readableLength === 0) flushHead(response);
  answer.pipe(response);
}

/** Node's parser lets through a status line that its writer then throws on. */
export function fixStatusLine(answer: IncomingMessage): void {
  if ((answer.statusCode ?? 0) < 200) answer.statusCode = 502;
  if (!/^[ -~]*$/.test(answer.statusMessage ?? "")) answer.statusMessage = "";
}

/** `flushHeaders` would encode non-ASCII bytes as UTF-8 once more. */
export function flushHead(message: OutgoingMessage): void {
  message.write(Buffer.alloc(0));
}
