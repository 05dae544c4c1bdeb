// Selectors as they appear in a query. What cannot be read here is left to the API server.
import { isLabelKey, isLabelValue, type KubeObject, type LabelSelector } from "../../routing/index.js";

type Requirement = NonNullable<LabelSelector["matchExpressions"]>[number];

const KEY = String.raw`([\w./-]+)`;
const VALUE = String.raw`[\w.-]*`;
const EXISTENCE = new RegExp(`^(?:(!) *)?${KEY}$`);
const EQUALITY = new RegExp(`^${KEY} *(!=|==|=) *(${VALUE})$`);
const MEMBERSHIP = new RegExp(`^${KEY} +(in|notin) *\\(([\\w., -]*)\\)$`);

export function parseLabelSelector(text: string): LabelSelector | undefined {
  // JavaScript counts more characters as white space than the API server does.
  if (/[^ -~]/.test(text)) return undefined;
  if (text.trim() === "") return {};
  const terms = text.match(/(?:[^,(]|\([^()]*\))+/g) ?? [];
  const requirements = terms.flatMap((term) => parseRequirement(term.trim()) ?? []);
  return terms.join() === text && requirements.length === terms.length && requirements.every(isValid)
    ? { matchExpressions: requirements }
    : undefined;
}

function isValid({ key, values = [] }: Requirement): boolean {
  return isLabelKey(key) && values.every(isLabelValue);
}

function parseRequirement(term: string): Requirement | undefined {
  const [, negation, lone] = EXISTENCE.exec(term) ?? [];
  if (lone !== undefined) return { key: lone, operator: negation ? "DoesNotExist" : "Exists" };
  const [, key, operator, list = ""] = EQUALITY.exec(term) ?? MEMBERSHIP.exec(term) ?? [];
  const values = list.split(",").map((value) => value.trim());
  // The API server takes some runs of commas and refuses others.
  if (key === undefined || /, *,/.test(list)) return undefined;
  return { key, operator: operator === "!=" || operator === "notin" ? "NotIn" : "In", values };
}

/** Only these two fields can be selected on for slices and Endpoints. */
export function parseFieldSelector(text: string): ((object: KubeObject) => boolean) | undefined {
  const tests: ((object: KubeObject) => boolean)[] = [];
  for (const term of text.split(",").filter(Boolean)) {
    const [, field, operator, value] = /^metadata\.(name|namespace)(!=|==|=)([\w.-]*)$/.exec(term) ?? [];
    if (field !== "name" && field !== "namespace") return undefined;
    tests.push(({ metadata }) => (metadata[field] === value) === (operator !== "!="));
  }
  return (object) => tests.every((test) => test(object));
}
