// Takes `readOnly` or `writeOnly` properties out of a value, and leaves the original alone.

type Mask = (value: unknown) => unknown;
type Masks = Record<string, Mask>;

export const keep: Mask = (value) => value;

const among = (masks: Masks, name: string, usual: Mask): Mask =>
  ({}.hasOwnProperty.call(masks, name) && masks[name]) || usual;

/** Applies a value's `toJSON` method if it has one, as a database row may. */
function plain(value: unknown): unknown {
  const { toJSON } = Object(value) as { toJSON?: unknown };
  return typeof toJSON === "function" ? toJSON.call(value) : value;
}

const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Blob);

export function record(hidden: readonly string[], inside: Masks, others: Mask = keep): Mask {
  return (given) => {
    const value = plain(given);
    if (!isRecord(value)) return value;
    const shown = Object.entries(value).filter(([name]) => !hidden.includes(name));
    return Object.fromEntries(shown.map(([name, member]) => [name, among(inside, name, others)(member)]));
  };
}

export function each(item: Mask): Mask {
  return (given) => {
    const value = plain(given);
    return Array.isArray(value) ? value.map((one) => item(one)) : value;
  };
}

export function every(...masks: Mask[]): Mask {
  return (value) => masks.reduce((masked, mask) => mask(masked), value);
}

export function byTag(tag: string, masks: Masks, others: Mask = keep): Mask {
  return (given) => {
    const value = plain(given);
    const label = isRecord(value) && value[tag];
    return (typeof label === "string" ? among(masks, label, others) : others)(value);
  };
}
