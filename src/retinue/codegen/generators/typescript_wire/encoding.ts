// Writes parameters and bodies. A value that would arrive as something else throws.

import { stringify } from "./json.js";
import { covers, formOf, own, type Payload, type Slot, type Slots } from "./wire.js";

type Escape = (text: string) => string;
type Field = [name: string, value: string | Blob, type?: string | undefined];

const verbatim: Escape = (text) => text;

export const percent: Escape = (text) =>
  encodeURIComponent(text).replace(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

const sparingReserved: Escape = (text) => percent(text).replace(/%(2[14789ACF]|3[ABDF]|40)/g, decodeURIComponent);

const isPresent = (value: unknown) => value !== undefined && value !== null;

const isNested = (value: unknown): value is object =>
  typeof value === "object" && value !== null && !(value instanceof Blob) && !(value instanceof Date);

const entriesOf = (value: object): [string, unknown][] => Object.entries(value).filter(([, one]) => isPresent(one));

/** Throws for files and non-finite numbers, which `JSON.stringify` would write as `{}` and `null`. */
function writable(value: unknown): unknown {
  if (value instanceof Blob) throw new TypeError("A file can only be a field of a multipart body.");
  if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`${value} is no JSON number.`);
  return value;
}

export const json = (value: unknown): string => stringify(value, writable);

function text(value: unknown): string {
  if (value instanceof Date) return value.toISOString();
  return isNested(value) ? json(value) : String(writable(value));
}

function without(delimiter: string, item: string, name: string): string {
  if (!item.includes(delimiter)) return item;
  throw new TypeError(`An item of \`${name}\` holds its delimiter "${decodeURIComponent(delimiter)}".`);
}

/** The items of a list, or the names and values of an object, between delimiters. */
function joined(name: string, value: unknown, delimiter: string, escape: Escape, assigned = false): string {
  if (!isNested(value)) return escape(text(value));
  const item = (one: unknown) => without(delimiter, escape(text(one)), name);
  const pieces = entriesOf(value).map(([key, one]) => {
    if (Array.isArray(value)) return item(one);
    return assigned ? `${without("=", item(key), name)}=${item(one)}` : item(key) + delimiter + item(one);
  });
  return pieces.join(delimiter);
}

const isLeftOut = (value: unknown, slot: Slot) =>
  !isPresent(value) || (!slot.json && isNested(value) && !entriesOf(value).length);

function* deepFields(name: string, value: unknown): Generator<[string, unknown]> {
  if (!isNested(value)) return yield [name, value];
  for (const [key, one] of entriesOf(value)) {
    if (!/^[^[\]]+$/.test(key)) throw new TypeError(`A key of \`${name}\` is empty or holds a bracket.`);
    yield* deepFields(`${name}[${key}]`, one);
  }
}

/** Returns the fields for one value. Their values are escaped, and their names are not yet. */
function fieldsOf(name: string, value: unknown, slot: Slot, escape: Escape): Field[] {
  if (isLeftOut(value, slot)) return [];
  if (slot.json) {
    const items: unknown[] = slot.json === "items" && Array.isArray(value) ? value : [value];
    return items.map((one) => [name, escape(json(one)), slot.type ?? "application/json"]);
  }
  const field = ([key, one]: [string, unknown]): Field => [
    key,
    one instanceof Blob ? one : escape(text(one)),
    slot.type,
  ];
  if (slot.style === "deepObject" || !isNested(value)) return [...deepFields(name, value)].map(field);
  if (slot.explode ?? true) {
    const members: [string, unknown][] = Array.isArray(value) ? [[name, value]] : entriesOf(value);
    return members.flatMap(([key, one]) => [one].flat().filter(isPresent).map((item) => field([key, item])));
  }
  if (entriesOf(value).some(([, one]) => one instanceof Blob)) {
    return fieldsOf(name, value, { ...slot, explode: true }, escape);
  }
  const delimiter = slot.style === "spaceDelimited" ? escape(" ") : slot.style === "pipeDelimited" ? escape("|") : ",";
  return [[name, joined(name, value, delimiter, escape)]];
}

/** Each `name=value` of a query, a form or the cookies. */
export function pairs(values: object | undefined, slots?: Slots): string[] {
  return Object.entries(values ?? {}).flatMap(([name, value]) => {
    const slot = own(slots, name) ?? {};
    if (slot.style === "querystring") return isPresent(value) ? [percent(slot.json ? json(value) : text(value))] : [];
    if (slot.fields) return isNested(value) ? pairs(value, slot.fields) : [];
    if (slot.style === "cookie") {
      const raw: Escape = (one) => without(";", headerText(name, one), name);
      return fieldsOf(name, value, slot, raw).map(([key, one]) => {
        if (/^".*"$/.test(text(one))) throw new TypeError(`\`${name}\` is between quotes, which a server removes.`);
        return `${without("=", raw(key), name)}=${text(one)}`;
      });
    }
    const fields = fieldsOf(name, value, slot, slot.allowReserved ? sparingReserved : percent);
    return fields.map(([key, one]) => `${percent(key)}=${text(one)}`);
  });
}

function placeholder(name: string, value: unknown, slot: Slot): string {
  if (isLeftOut(value, slot)) return "";
  if (slot.json) return percent(json(value));
  if (slot.style === "matrix") {
    const fields = fieldsOf(name, value, { explode: slot.explode ?? false }, percent);
    return fields.map(([key, one]) => `;${percent(key)}${one && "="}${text(one)}`).join("");
  }
  if (slot.pattern) {
    const written = joined(name, value, ",", percent, slot.explode).replace(/%2F/g, "/");
    if (new RegExp(`^(?:${slot.pattern})$`).test(written)) return written;
    throw new TypeError(`\`${name}\` must match \`${slot.pattern}\`: any other value would lead to another path.`);
  }
  if (slot.style !== "label") return joined(name, value, ",", percent, slot.explode);
  if (!slot.explode) return `.${joined(name, value, ",", percent)}`;
  return `.${joined(name, value, ".", (one) => percent(one).replace(/\./g, "%2E"), true)}`;
}

export function path(template: string, values: object | undefined, slots?: Slots): string {
  return template.replace(/[^/{]*(?:\{[^}]+\}[^/{]*)+/g, (segment) => {
    const filled = segment.replace(/\{([^}]+)\}/g, (_, name: string) => {
      const written = placeholder(name, own({ ...values }, name), own(slots, name) ?? {});
      if (!written) throw new TypeError(`The path parameter \`${name}\` is missing or empty.`);
      return written;
    });
    const isAstray = (one: string) => /^(\.|%2E){0,2}$/.test(one);
    if (filled.replace(/\/$/, "").split("/").some(isAstray)) {
      throw new TypeError(`\`${segment}\` would lead to another path.`);
    }
    return filled;
  });
}

/** Returns `text` if it is valid in a header. The error omits the text, since it may be a secret. */
export function headerText(name: string, text: string): string {
  if (/^[ -~]*$/.test(text) && text === text.trim()) return text;
  throw new TypeError(`The header \`${name}\` must be printable ASCII, with no space at either end.`);
}

export function headers(values: object | undefined, slots?: Slots): [string, string][] {
  return Object.entries(values ?? {}).flatMap(([name, value]): [string, string][] => {
    const slot = own(slots, name) ?? {};
    if (isLeftOut(value, slot)) return [];
    const whole = slot.json ? json(value) : value;
    return [[name, joined(name, whole, ",", (one) => headerText(name, one), slot.explode)]];
  });
}

/** Encodes a multipart body. `FormData` would change line ends, and gives a media type only to files. */
function multipart(values: object, slots?: Slots): [Blob, string] {
  const boundary = crypto.getRandomValues(new Uint32Array(4)).join("-");
  const quoted = (name: string) => `"${name.replace(/["\r\n]/g, encodeURIComponent)}"`;
  const fields = Object.entries(values).flatMap(([name, one]) => fieldsOf(name, one, own(slots, name) ?? {}, verbatim));
  const parts = fields.flatMap(([name, value, declared]) => {
    const isFile = value instanceof Blob;
    const filename = isFile ? `; filename=${quoted(("name" in value && String(value.name)) || "blob")}` : "";
    const type = isFile ? value.type || declared || "application/octet-stream" : declared;
    const head = `--${boundary}\r\nContent-Disposition: form-data; name=${quoted(name)}${filename}\r\n`;
    return [head, type ? `Content-Type: ${headerText("Content-Type", type)}\r\n\r\n` : "\r\n", value, "\r\n"];
  });
  return [new Blob([...parts, `--${boundary}--\r\n`]), `multipart/form-data; boundary=${boundary}`];
}

/** The content and its `Content-Type`. `chosen` may name one type of a range. */
export function body(payload: Payload, value: unknown, chosen?: string): [string | Blob, string] {
  const given = chosen && !chosen.includes("*") ? chosen : value instanceof Blob ? value.type : "";
  const isWithinRange = given && payload.type.includes("*") && covers(payload.type, given);
  const type = isWithinRange ? given : (payload.sent ?? payload.type);
  const { fields } = formOf(payload, payload.tag && own(value as Record<string, unknown>, payload.tag));
  switch (payload.medium) {
    case "json":
      return payload.framing?.write(value as unknown[], type, json) ?? [json(value), type];
    case "form":
      return [pairs(value as object, fields).join("&"), type];
    case "multipart":
      return multipart(value as object, fields);
    case "text":
      return [String(value), type.replace(/(;\s*charset=)[^;]+/i, "$1utf-8")];
    case "binary":
      return [value instanceof Blob ? value : new Blob([value as ArrayBuffer]), type];
  }
}
