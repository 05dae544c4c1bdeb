import { actionFor, docsAnchorFor, type Reason } from "../../../routing/index.js";

export interface ReportedReason extends Reason {
  docs: string;
}

export function reportedReason({ code, message, action, command }: Reason): ReportedReason {
  return { code, message, action: action ?? actionFor(code), command, docs: docsAnchorFor(code) };
}

export function sentenceOf({ code, message, action }: Reason): string {
  return `${message}${action ? ` ${action}` : ""} [${code}]`;
}
