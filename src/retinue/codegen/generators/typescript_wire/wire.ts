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

/** Reads a JSON text. `key` is given if the text is only that property of the value. */
export type Parse = (text: string, key?: string) => unknown;
type Stringify = (value: unknown) => string;

/** The most characters or bytes in one item of a sequence. */
export const MAX_ITEM_LENGTH = 64 * 1024 * 1024;

/** Reads one sequence as its bytes arrive. Iterating throws if they cannot be read. */
export interface Reader {
  /** Yields the items that a chunk completes. */
  feed(chunk: Uint8Array): Iterable<unknown>;
  /** Yields the items that the end of the body completes. */
  finish(): Iterable<unknown>;
  /** Whether the sequence has said that it is over. */
  isDone?: boolean;
}

/** Writes one sequence, an item at a time. */
export interface Writer {
  /** The `Content-Type` to send. */
  type: string;
  item(value: unknown): string | Blob;
  /** What follows the last item. */
  end: string;
}

export interface Framing {
  reader(type: string, parse: Parse): Reader;
  /** `first` is the first item, if it is known. `multipart/related` names its type in its own. */
  writer(type: string, json: Stringify, first?: unknown): Writer;
  /** Reads a whole body. Throws if it cannot be read. */
  read(bytes: ArrayBuffer, type: string, parse?: Parse): unknown[];
  /** Returns the whole content and its `Content-Type`. */
  write(items: readonly unknown[], type: string, json: Stringify): [string | Blob, string];
}

/** Returns the framing with this reader and writer. A body that is read whole may have `most` items. */
export function framing(reader: Framing["reader"], writer: Framing["writer"], most = Infinity): Framing {
  return {
    reader,
    writer,
    read(bytes, type, parse = (text) => JSON.parse(text)) {
      const [{ feed, finish }, items] = [reader(type, parse), [] as unknown[]];
      for (const item of feed(new Uint8Array(bytes))) {
        if (items.push(item) > most) throw new TypeError(`It may have ${most} parts.`);
      }
      return [...items, ...finish()];
    },
    write(items, declared, json) {
      const { type, item, end } = writer(declared, json, items[0]);
      const pieces = [...items.map((one) => item(one)), end];
      return [pieces.every((piece) => typeof piece === "string") ? pieces.join("") : new Blob(pieces), type];
    },
  };
}

/** The server sent an error in place of a sequence's next item. */
export class ReportedError extends Error {
  readonly body: unknown;

  constructor(body: unknown) {
    super("The sequence reports an error.");
    this.body = body;
  }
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
  /** Reads JSON whose integers need more care than `JSON.parse` takes. For a sequence it reads one item. */
  parse?: Parse;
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
  return table && {}.hasOwnProperty.call(table, name) ? table[name] : undefined;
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
