import type { ServerResponse } from "node:http";
import { pipeline, type Transform, type Writable } from "node:stream";
import split from "split2";
import type { WatchEvent } from "../../kube/client/watch-events.js";
import { fieldOf } from "../../util/errors.js";
import { tryJson } from "../../util/json.js";

/** Gives the stream to which a watch's events are to be written, in JSON, in place of the response itself. */
export type Tap = (response: ServerResponse) => Writable;

/** Passes whole lines on as they are, so a line that is pushed to the result falls between two events. */
export function overhear(response: Writable, onEvent: (event: WatchEvent) => void): Transform {
  const lines = split("\n", (line: string) => {
    const event = tryJson(line);
    // An ERROR has none.
    if (fieldOf(fieldOf(fieldOf(event, "object"), "metadata"), "resourceVersion"))
      onEvent(event as WatchEvent);
    return `${line}\n`;
  });
  pipeline(lines, response, () => undefined);
  return lines;
}
