// Reads 64-bit integers as `bigint`, exactly.

/** Where a value has 64-bit integers. `true` is one, and a function stands for a model. */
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

type Key = string | number;
type Parent = Record<Key, unknown>;

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"|(-?\d[\d.eE+-]*)/g;

/** Converts the integers at `places`, in place. `digitsAt` gives the text of one that a `number` has rounded. */
function convert(whole: unknown, places: Places, digitsAt: (path: Key[]) => string): unknown {
  const path: Key[] = [];
  // Members of a union may lead to the same model, which would otherwise be visited more often at each level.
  const visited = new Map<unknown, Set<unknown>>();

  function below(parent: Parent, key: Key, inner: Places | undefined): void {
    if (!inner) return;
    path.push(key);
    const value = visit(parent[key], inner);
    if (typeof value === "bigint") parent[key] = value;
    path.pop();
  }

  function visit(value: unknown, at: Places): unknown {
    if (typeof at === "boolean") {
      if (!at || typeof value !== "number" || !Number.isInteger(value)) return value;
      return BigInt(Number.isSafeInteger(value) ? value : digitsAt(path));
    }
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

/** Returns a function that reads JSON. Its `key` is given if the text is only that property of the value. */
export const parser =
  (places: Places) =>
  (text: string, key?: string): unknown => {
    const wrapped = (value: unknown) => (key ? { [key]: value } : value);
    let texts: unknown;
    function digitsAt(path: Key[]): string {
      texts ??= wrapped(JSON.parse(text.replace(TOKEN, (token, number?: string) => (number ? `"${token}"` : token))));
      const written = path.reduce((inner, step) => (inner as Parent)[step], texts) as string;
      const digits = /^(-?\d+)(?:\.0*)?$/.exec(written)?.[1];
      if (!digits) throw new RangeError(`${written} is too large to be read exactly, unless it is written in digits.`);
      return digits;
    }
    const value = convert(wrapped(JSON.parse(text)), places, digitsAt);
    return key ? (value as Parent)[key] : value;
  };

/** Converts the integers of a value that was not read from JSON, such as a sample. */
export const revived = (value: unknown, places: Places): unknown =>
  convert(value, places, (path) => `${BigInt(path.reduce((inner, step) => (inner as Parent)[step], value) as number)}`);
