// How an operation's parameters and bodies are described.

export type Group = "path" | "query" | "headers" | "cookies";

/** What the text of a parameter stands for. */
export type Shape =
  | "string"
  | "integer"
  | "number"
  | "boolean"
  | "file"
  | "any"
  | { items: Shape }
  | { properties: Record<string, Shape>; others?: Shape }
  | { options: readonly Shape[] };

/** A parameter, or a field of a form. */
export interface Slot {
  /** By default `simple` in a path or header, and `form` elsewhere. */
  style?: "label" | "matrix" | "spaceDelimited" | "pipeDelimited" | "deepObject" | "cookie" | "querystring";
  /** By default false in a path or header, and true elsewhere. */
  explode?: boolean;
  allowReserved?: boolean;
  /** Whether the whole value is one JSON text, or each of its items is. */
  json?: "whole" | "items";
  /** The media type of its part in a multipart body. */
  type?: string;
  shape?: Shape;
  /** For a path parameter that keeps its slashes, the regular expression that it must match. */
  pattern?: string;
  /** For a query string that is a form with its own encodings, the fields of that form. */
  fields?: Slots;
}

export type Slots = Record<string, Slot>;

export interface Issue {
  readonly path: readonly PropertyKey[];
  readonly message: string;
}

export interface Validator {
  safeParse(value: unknown): { success: true; data: unknown } | { success: false; error: { issues: Issue[] } };
}

export interface Form {
  fields?: Slots;
  /** The shape of the further fields. */
  others?: Shape;
}

export interface Framing {
  /** Throws if the body cannot be read. */
  read(bytes: ArrayBuffer, type: string): unknown[];
  /** Returns the content and its `Content-Type`. */
  write(items: readonly unknown[], type: string, json: (value: unknown) => string): [string | Blob, string];
}

/** A body in one media type. */
export interface Payload extends Form {
  /** The media type, which may be a range such as `image/*`. */
  type: string;
  /** The `Content-Type` to send, if that is not `type`. */
  sent?: string;
  medium: "json" | "form" | "multipart" | "text" | "binary";
  /** The field of a form that selects one of the `cases`. */
  tag?: string;
  cases?: readonly (Form & { values: readonly unknown[] })[];
  /** How the items are set apart, if the body is a sequence. Its value is then an array. */
  framing?: Framing;
  schema?: Validator;
  /** Removes the `readOnly` or `writeOnly` properties that this direction must not carry. */
  mask?: (value: unknown) => unknown;
}

/** The fields that a form has when its tag is `label`. */
export const formOf = (payload: Payload, label: unknown): Form =>
  payload.cases?.find((one) => one.values.includes(label)) ?? payload;

export const masked = (payload: Payload, value: unknown): unknown => (payload.mask ? payload.mask(value) : value);

export type Scheme = { kind: "bearer" | "basic" } | { kind: "key"; in: Exclude<Group, "path">; name: string };

export type Bytes = Blob | ArrayBuffer | Uint8Array;

type Digit = 0 | 1 | 2 | 3 | 4 | 5 | 6 | 7 | 8 | 9;
type Numbered<Text> = Text extends `${infer Value extends number}` ? Value : never;

/** The statuses that start with a digit. They are spelt out, so that a comparison narrows a union. */
export type Status<First extends number = 2 | 3 | 4 | 5> = Numbered<`${First}${Digit}${Digit}`>;

/** Looks up an own property, so that a name such as `constructor` finds nothing inherited. */
export function own<Value>(table: Readonly<Record<string, Value>> | undefined, name: string): Value | undefined {
  return table && Object.hasOwn(table, name) ? table[name] : undefined;
}

export function forStatus<Value>(table: Record<string, Value> | undefined, status: number): Value | undefined {
  return table?.[status] ?? table?.[`${Math.floor(status / 100)}XX`] ?? table?.["default"];
}

/** A media type without its parameters. */
export const essence = (type: string): string => type.replace(/;.*/s, "").trim().toLowerCase();

export function covers(range: string, type: string): boolean {
  const wanted = essence(range);
  const [before = "", after] = wanted.split("*");
  if (after === undefined) return wanted === essence(type);
  return wanted === "*/*" || (essence(type).startsWith(before) && essence(type).endsWith(after));
}

/** The payload that describes a `Content-Type` most closely. */
export function forType<One extends Payload>(payloads: readonly One[], type: string): One | undefined {
  return (
    payloads.find((one) => one.type === type) ??
    payloads.find((one) => essence(one.type) === essence(type)) ??
    payloads.find((one) => one.type !== "*/*" && covers(one.type, type)) ??
    payloads.find((one) => covers(one.type, type) || one.sent === essence(type))
  );
}

/** Decodes bytes in the type's `charset`. Throws if they are not valid text. */
export function textOf(bytes: ArrayBuffer, type: string): string {
  const charset = /;\s*charset="?([^";\s]+)/i.exec(type)?.[1];
  return new TextDecoder(charset ?? "utf-8", { fatal: true }).decode(bytes);
}
