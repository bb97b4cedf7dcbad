// What servers and mocks share in telling operations apart.

/** A query field or header that a request must have, with that value if one is given. */
export type Selector = readonly [place: "query" | "header", name: string, value?: string];

/** A request without its body. */
export type Head = Pick<Request, "url" | "headers">;

export function isSelected(request: Head, selectors: readonly Selector[] = []): boolean {
  return selectors.every(([place, name, value]) => {
    const sent = place === "query" ? new URL(request.url).searchParams.getAll(name) : [request.headers.get(name) ?? []].flat();
    return value === undefined ? sent.length > 0 : sent.includes(value);
  });
}

/**
 * Returns a function that gives the still escaped text of each placeholder, if a path fits the template.
 * `patternOf` gives the pattern of a placeholder that spans segments.
 */
export function pathReader(template: string, patternOf: (name: string) => string | undefined) {
  const pieces = template.split(/\{([^{}]+)\}/);
  const source = pieces.map((piece, index) =>
    index % 2 ? `(${patternOf(piece) ?? "[^/]+"})` : piece.replace(/[$()*+.]/g, "\\$&"),
  );
  const pattern = new RegExp(`^${source.join("")}$`);
  return (path: string): Map<string, string> | undefined => {
    const texts = pattern.exec(path)?.slice(1);
    return texts && new Map(texts.map((text, index) => [pieces[2 * index + 1] ?? "", text]));
  };
}
