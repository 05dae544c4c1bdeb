// A small checker of untrusted values. Schema libraries take longer to load than a small audit takes to run.

import { isRecord } from "../util/json.js";
import type { Path } from "./positions.js";
import { TEMPLATE_ADVICE } from "./problems.js";

export interface Mismatch {
  path: Path;
  /** Completes a sentence that starts with the path. */
  complaint: string;
}

/** Checks that a value is a `T`. `path` is a shared stack, copied only for a mismatch. */
export interface Shape<T> {
  check(value: unknown, path: (string | number)[], mismatches: Mismatch[]): void;
  required?: true;
  /** Never set: it lets the compiler hold a table to its type. */
  type?: T;
}

/** A shape for every field of `T`, so that a field added to the type does not compile until it is checked. */
export type Table<T> = {
  [K in keyof T]-?: Shape<NonNullable<T[K]>> & (undefined extends T[K] ? unknown : { required: true });
};

const PLACEHOLDER = /\{\{|\$[{(]/;

function describe(value: unknown): string {
  if (typeof value === "number" || typeof value === "boolean") return `the ${typeof value} ${String(value)}`;
  if (typeof value === "string") return "a string";
  if (value === null) return "empty";
  return Array.isArray(value) ? "a list" : "a mapping";
}

function complaintAbout(value: unknown, expected: string): string {
  if (typeof value === "string" && PLACEHOLDER.test(value)) {
    return `is an unrendered template; ${TEMPLATE_ADVICE}`;
  }
  if (expected === "a string" && typeof value !== "object") {
    return `must be a string, but unquoted it is read as ${describe(value)}; put it in quotes`;
  }
  return `must be ${expected}, but is ${describe(value)}`;
}

function scalar<T>(expected: string, fits: (value: unknown) => boolean): Shape<T> {
  return {
    check(value, path, mismatches) {
      if (!fits(value)) mismatches.push({ path: [...path], complaint: complaintAbout(value, expected) });
    },
  };
}

const isName = (value: unknown): boolean => typeof value === "string" && !PLACEHOLDER.test(value);

export const string = scalar<string>("a string", (value) => typeof value === "string");
/** A string by which objects find each other, so that a placeholder in it would mislead. */
export const name = scalar<string>("a string", isName);
export const boolean = scalar<boolean>("true or false", (value) => typeof value === "boolean");
export const integer = scalar<number>("a whole number", Number.isInteger);
export const integerOrName = scalar<number | string>(
  "a whole number or a name",
  (value) => Number.isInteger(value) || isName(value),
);
export const anyMapping = scalar<Record<string, unknown>>("a mapping", isRecord);
const anyList = scalar<unknown[]>("a list", Array.isArray);

export function required<T>(shape: Shape<T>): Shape<T> & { required: true } {
  return { ...shape, required: true };
}

/** A field that must not be there. */
export function refused(complaint: string): Shape<never> {
  return { check: (_value, path, mismatches) => void mismatches.push({ path: [...path], complaint }) };
}

export function listOf<T>(item: Shape<T>): Shape<T[]> {
  return {
    check(value, path, mismatches) {
      anyList.check(value, path, mismatches);
      if (!Array.isArray(value)) return;
      value.forEach((element, index) => {
        path.push(index);
        item.check(element, path, mismatches);
        path.pop();
      });
    },
  };
}

export function mapOf<T>(item: Shape<T>): Shape<Record<string, T>> {
  return {
    check(value, path, mismatches) {
      anyMapping.check(value, path, mismatches);
      if (!isRecord(value)) return;
      for (const key in value) {
        path.push(key);
        item.check(value[key], path, mismatches);
        path.pop();
      }
    },
  };
}

/** A mapping with these fields. Others pass unchecked, except those in `beyondType`. */
export function fields<T>(
  table: NoInfer<Table<T>>,
  beyondType: Record<string, Shape<unknown>> = {},
): Shape<T> {
  const entries = Object.entries<Shape<unknown>>({ ...table, ...beyondType });
  return {
    check(value, path, mismatches) {
      anyMapping.check(value, path, mismatches);
      if (!isRecord(value)) return;
      for (const [key, shape] of entries) {
        path.push(key);
        if (value[key] !== undefined) shape.check(value[key], path, mismatches);
        else if (shape.required) mismatches.push({ path: [...path], complaint: "is missing" });
        path.pop();
      }
    },
  };
}

export function mismatchesOf(shape: Shape<unknown>, value: unknown): Mismatch[] {
  const mismatches: Mismatch[] = [];
  shape.check(value, [], mismatches);
  return mismatches;
}

/** As in `spec.rules[0].host` or `metadata.labels["a.b/c"]`. */
export function formatPath(path: Path): string {
  const steps = path.map((step) =>
    typeof step === "string" && /^[a-z]\w*$/i.test(step) ? `.${step}` : `[${JSON.stringify(step)}]`,
  );
  return steps.join("").replace(/^\./, "");
}
