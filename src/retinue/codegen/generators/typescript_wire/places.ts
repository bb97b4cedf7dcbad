// Converts the values at given places in what was read from JSON.

/** Where a value has scalars to convert. `true` is one, and a function stands for a model. */
export type Places = boolean | (() => Places) | Inside;

interface Inside {
  /** The places of a list's first items, and of its others. */
  prefix?: Places[];
  items?: Places;
  properties?: Record<string, Places>;
  others?: Places;
  /** Places that apply as well, such as those of a base or of a union's members. */
  also?: Places[];
  /** The property that selects a union's member, and each member's places with the values that select it. */
  tag?: string;
  cases?: [values: string[], places: Places][];
}

export type Key = string | number;
export type Parent = Record<Key, unknown>;

/** Replaces each scalar at `places` with what `scalar` returns for it, in place. */
export function convert(whole: unknown, places: Places, scalar: (value: unknown, path: Key[]) => unknown): unknown {
  const path: Key[] = [];
  // Members of a union may lead to the same model, which would otherwise be visited more often at each level.
  const visited = new Map<unknown, Set<unknown>>();

  function below(parent: Parent, key: Key, inner: Places | undefined): void {
    if (!inner) return;
    path.push(key);
    const value = visit(parent[key], inner);
    if (value !== parent[key]) parent[key] = value;
    path.pop();
  }

  function visit(value: unknown, at: Places): unknown {
    if (typeof at === "boolean") return at ? scalar(value, path) : value;
    if (typeof at === "function") {
      if (typeof value !== "object") return visit(value, at());
      const seen = visited.get(at) ?? new Set();
      if (seen.has(value)) return value;
      visited.set(at, seen.add(value));
      return visit(value, at());
    }
    const { prefix, items, properties = {}, others, also = [], tag = "", cases } = at;
    const parent = value as Parent;
    if (Array.isArray(value)) {
      value.forEach((_, index) => below(parent, index, prefix?.[index] ?? items));
    } else if (value && typeof value === "object") {
      for (const key of Object.keys(value)) {
        below(parent, key, {}.hasOwnProperty.call(properties, key) ? properties[key] : others);
      }
      const selected = cases?.find(([values]) => values.includes(parent[tag] as string));
      if (selected) return visit(value, selected[1]);
    }
    return [...also, ...(cases ?? []).map(([, member]) => member)].reduce(visit, value);
  }

  return visit(whole, places);
}
