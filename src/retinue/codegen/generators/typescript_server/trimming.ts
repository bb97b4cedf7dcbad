// Takes out of a reply the fields that its schema does not declare, and leaves the original alone.

/** A value that may have any fields. */
export const anything = Symbol();

/**
 * Which fields a value may have. Null is a scalar, and a function refers to a model.
 * An array holds alternatives, so a field with an empty one is never sent.
 */
export type Outline = null | typeof anything | Nested | readonly Outline[] | (() => Outline);

interface Nested {
  fields?: Record<string, Outline>;
  base?: () => Outline;
  patterns?: readonly (readonly [names: RegExp, outline: Outline])[];
  others?: Outline;
  items?: Outline;
  /** The field that selects one of a union's `members`, or of an object's `subtypes`. */
  tag?: string;
  members?: Cases;
  subtypes?: Cases;
}

type Cases = readonly (readonly [values: readonly string[], outline: Outline])[];

const isList = (outline: Outline): outline is readonly Outline[] => Array.isArray(outline);

/** Returns the object and array outlines that `value` may have, or undefined if it may be anything. */
function alternatives(outlines: readonly Outline[], value: Record<string, unknown>): Nested[] | undefined {
  const found: Nested[] = [];
  const pending = new Set(outlines); // it grows during the loop
  for (const one of pending) {
    if (one === anything) return undefined;
    if (one === null) continue;
    if (typeof one === "function") pending.add(one());
    else if (isList(one)) for (const member of one) pending.add(member);
    else {
      const named = (one.members ?? one.subtypes)?.find(([values]) => values.includes(value[one.tag ?? ""] as string));
      for (const [, member] of named ? [named] : (one.members ?? [])) pending.add(member);
      if (!(named && one.subtypes)) found.push(one); // a subtype replaces its parent, which may allow more
    }
  }
  return found;
}

function fieldOf(outline: Outline, name: string): Outline | undefined {
  if (typeof outline === "function") return fieldOf(outline(), name);
  if (outline === null || outline === anything || isList(outline)) return undefined;
  if (outline.fields && {}.hasOwnProperty.call(outline.fields, name)) return outline.fields[name];
  return name === outline.tag ? null : outline.base && fieldOf(outline.base, name);
}

/** Returns the outlines that a field may have. There are none if it is to be left out. */
function outlinesOf(owner: Nested, name: string): readonly Outline[] {
  const field = fieldOf(owner, name);
  if (field !== undefined) return isList(field) ? field : [field];
  const matching = (owner.patterns ?? []).filter(([names]) => names.test(name)).map(([, outline]) => outline);
  return matching.length || owner.others === undefined ? matching : [owner.others];
}

/** A field stays if any of the outlines has it. All are followed at once, so nested unions take linear time. */
export function trimmed(given: unknown, outlines: readonly Outline[]): unknown {
  if (typeof given !== "object" || given === null || given instanceof Blob) return given;
  const { toJSON } = given as { toJSON?: unknown };
  const value: unknown = typeof toJSON === "function" ? toJSON.call(given) : given;
  if (typeof value !== "object" || value === null) return value;
  const nested = alternatives(outlines, value as Record<string, unknown>);
  if (Array.isArray(value)) {
    const items = nested?.flatMap((one): Outline[] => (one.items === undefined ? [] : [one.items]));
    return items?.length ? value.map((item) => trimmed(item, items)) : value;
  }
  if (!nested?.some((one) => one.fields)) return value;
  return Object.fromEntries(
    Object.entries(value).flatMap(([name, member]) => {
      const inside = nested.flatMap((one) => outlinesOf(one, name));
      return inside.length ? [[name, trimmed(member, inside)]] : [];
    }),
  );
}
