// Reads the response headers that the document describes.

type Scalar = "string" | "integer" | "number" | "boolean";

function scalar(kind: Scalar, text: string): unknown {
  if (kind === "string") return text;
  if (kind === "boolean") return /^(true|false)$/i.test(text) ? text.toLowerCase() === "true" : undefined;
  const value = text ? Number(text) : NaN;
  return (kind === "integer" ? Number.isSafeInteger(value) : isFinite(value)) ? value : undefined;
}

/** Returns a reader for headers of these kinds. A list is in brackets. A header that does not fit is left out. */
export const read = (kinds: Record<string, Scalar | [Scalar]>) => ({ headers }: Response) =>
  Object.fromEntries(
    Object.entries(kinds).flatMap(([name, kind]) => {
      const text = headers.get(name);
      if (text === null) return [];
      const value = Array.isArray(kind) ? text.split(",").map((one) => scalar(kind[0], one.trim())) : scalar(kind, text);
      return [value].flat().includes(undefined) ? [] : [[name, value]];
    }),
  );
