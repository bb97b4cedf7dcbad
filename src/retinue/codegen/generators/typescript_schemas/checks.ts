type Json = null | boolean | number | string | Json[] | [Json, ...Json[]] | { [key: string]: Json };
type Members = { [key: string]: unknown };

const fits = (schema: Schema, value: unknown) => accepts(schema, value);
const count = (schemas: Schema[], value: unknown) => schemas.filter((one) => fits(one, value)).length;
const isObject = (value: unknown): value is Members =>
  typeof value === "object" && value !== null && !Array.isArray(value) && !(value instanceof Date);
const between = (size: number, least: number, most: number) => least <= size && size <= most;

/** Returns a key that is equal for equal JSON values, whatever the order of their keys. */
function identity(value: unknown): string {
  if (Array.isArray(value)) return `[${value.map(identity).join()}]`;
  if (typeof value === "bigint") return `${value}`;
  if (!isObject(value)) return JSON.stringify(value);
  const members = Object.keys(value).sort().map((key) => `${JSON.stringify(key)}:${identity(value[key])}`);
  return `{${members.join()}}`;
}

export const allOf = (...schemas: Schema[]) =>
  rule((value) => count(schemas, value) === schemas.length, "Must fit every schema of allOf");

export const anyOf = (...schemas: Schema[]) =>
  rule((value) => count(schemas, value) > 0, "Must fit a schema of anyOf");

export const oneOf = (...schemas: Schema[]) =>
  rule((value) => count(schemas, value) === 1, NOT_ONE);

/** A member of a union, with the values of a property that select it. */
type Case = [Schema, string[]];

/** Returns the member that a value's property `name` selects. `fallback` is the position of the case for other objects. */
function selected(value: unknown, name: string, cases: Case[], fallback: number): Schema | undefined {
  if (!isObject(value)) return undefined;
  return (cases.find(([, tags]) => tags.some((tag) => tag === value[name])) ?? cases[fallback])?.[0];
}

const NOT_ONE = "Must fit exactly one schema of oneOf";

export const not = (schema: Schema) => rule((value) => !fits(schema, value), "Must not fit the schema of not");

export const when = (test: Schema, then: Schema, otherwise: Schema) =>
  rule((value) => fits(fits(test, value) ? then : otherwise, value), "Must fit a conditional schema");

/** Accepts an object with these keys, and any value that is not an object. */
export const has = (...keys: string[]) =>
  custom((value) => !isObject(value) || keys.every((key) => Object.keys(value).includes(key)));

/** Accepts exactly this array or object. */
export const equal = <const T extends Json | []>(expected: T) =>
  custom<T>((value) => identity(value) === identity(expected), `Must be ${JSON.stringify(expected)}`);

/** Converts a number that cannot have been rounded. */
const toBigint = (value: unknown) => (Number.isSafeInteger(value) ? BigInt(value as number) : value);

export const unique = () =>
  rule<unknown[]>((items) => new Set(items.map(identity)).size === items.length, "Items must be unique");

export const contains = (schema: Schema, least: number, most = Infinity) =>
  rule<unknown[]>(
    (items) => between(items.filter((item) => fits(schema, item)).length, least, most),
    `Between ${least} and ${most} items must fit the schema of contains`,
  );

export const itemCount = (least: number, most = Infinity) =>
  rule<unknown[]>((items) => between(items.length, least, most), `Must have ${least} to ${most} items`);

export const propertyCount = (least: number, most = Infinity) =>
  rule<object>(
    (value) => between(Object.keys(value).length, least, most),
    `Must have ${least} to ${most} properties`,
  );

export const propertyNames = (schema: Schema) =>
  rule<object>((value) => Object.keys(value).every((key) => fits(schema, key)), "A key is not allowed");

/** Checks properties by their keys. `others` applies to keys that match no pattern and are not `declared`. */
export const patternProperties = (patterns: [RegExp, Schema][], others?: Schema, declared: string[] = []) =>
  rule<object>(
    (value) =>
      Object.entries(value).every(([key, member]) => {
        const schemas = patterns.filter(([pattern]) => pattern.test(key)).map(([, schema]) => schema);
        if (others && !schemas.length && !declared.includes(key)) schemas.push(others);
        return count(schemas, member) === schemas.length;
      }),
    "A property does not fit the schema for its key",
  );
