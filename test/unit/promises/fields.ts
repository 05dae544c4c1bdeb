/** Every leaf of a JSON value as "path: type". The keys of an annotation map are data, not fields. */
export function fieldsOf(value: unknown, path = ""): string[] {
  if (Array.isArray(value)) return [...new Set(value.flatMap((item) => fieldsOf(item, `${path}[]`)))];
  if (value === null || typeof value !== "object" || path.endsWith(".annotations"))
    return [`${path}: ${value === null ? "null" : typeof value}`];
  return Object.entries(value).flatMap(([key, item]) => fieldsOf(item, `${path}.${key}`));
}
