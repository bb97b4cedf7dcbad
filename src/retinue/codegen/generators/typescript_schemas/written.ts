
/** Turns each `Date` back into text, since a condition sees what a schema gives, but describes JSON. */
function written(value: unknown): unknown {
  if (value instanceof Date) return value.toJSON();
  if (Array.isArray(value)) return value.map(written);
  if (!isObject(value) || value instanceof Blob) return value;
  return Object.fromEntries(Object.entries(value).map(([key, member]) => [key, written(member)]));
}
