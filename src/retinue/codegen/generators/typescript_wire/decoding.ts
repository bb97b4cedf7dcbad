// Reads parameters and forms. Text that does not fit its shape stays text, for the validator to refuse.
// Names are kept in maps until the end, so that none reaches a prototype.

import { formOf, own, textOf, type Payload, type Shape, type Slot, type Slots } from "./wire.js";

/** The most levels of brackets in the name of one `deepObject` field. */
const MAX_DEPTH = 32;
/** The most fields in one query or form. */
const MAX_FIELDS = 10_000;

type Unescape = (text: string) => string;
type Value = string | Blob;
/** Values by field name. The names are unescaped, and the values are not yet. */
export type Fields = Map<string, Value[]>;
type Tree = { values: Value[]; branches: Map<string, Tree> };

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?([eE][+-]?\d+)?$/;

const verbatim: Unescape = (text) => text;
/** A percent sign that starts no escape stands for itself. Bytes that are not UTF-8 throw. */
export const unpercent: Unescape = (text) => text.replace(/(?:%[\da-f]{2})+/gi, (run) => decodeURIComponent(run));
export const unplus: Unescape = (text) => unpercent(text.replace(/\+/g, " "));

const itemsOf = (shape: Shape) => (typeof shape === "object" && "items" in shape ? shape.items : undefined);
const recordOf = (shape: Shape) => (typeof shape === "object" && "properties" in shape ? shape : undefined);
const optionsOf = (shape: Shape) => (typeof shape === "object" && "options" in shape ? shape.options : [shape]);
const memberOf = (shape: Shape, name: string) =>
  own(recordOf(shape)?.properties, name) ?? recordOf(shape)?.others ?? "any";

const objectOf = (entries: [string, unknown][]): Record<string, unknown> =>
  Object.fromEntries(entries.filter(([name, value]) => name !== "__proto__" && value !== undefined));

function fits(value: unknown, shape: Shape): boolean {
  if (value === undefined) return false;
  if (shape === "any") return true;
  if (shape === "file") return value instanceof Blob;
  if (shape === "integer") return Number.isInteger(value) || typeof value === "bigint";
  if (typeof shape === "string") return typeof value === shape;
  if ("options" in shape) return shape.options.some((option) => fits(value, option));
  if ("items" in shape) return Array.isArray(value) && value.every((item) => fits(item, shape.items));
  if (typeof value !== "object" || value === null || Array.isArray(value)) return false;
  return Object.entries(value).every(([name, one]) => one === null || fits(one, memberOf(shape, name)));
}

/** Reads a value as each option of a union, and returns the first result that fits its option. */
function either(shape: Shape, read: (option: Shape) => unknown): unknown {
  const options = optionsOf(shape);
  if (options.length === 1) return read(shape);
  let misfit: unknown;
  for (const option of options) {
    const value = read(option);
    if (fits(value, option)) return value;
    misfit ??= value;
  }
  return misfit;
}

function json(text: Value): unknown {
  try {
    return typeof text === "string" ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

function number(text: string, isInteger: boolean): unknown {
  const value = Number(text);
  if (!NUMBER.test(text) || !Number.isFinite(value)) return text;
  if (Number.isSafeInteger(value) || !/^-?\d+$/.test(text)) return value;
  // A rounded id would name something else. A validator takes the bigint only where its type is one.
  return isInteger || BigInt(text) !== BigInt(value) ? BigInt(text) : value;
}

function single(value: Value, shape: Shape, unescape: Unescape): unknown {
  if (typeof value !== "string") return value;
  const text = unescape(value);
  return either(shape, (option) => {
    if (option === "integer" || option === "number") return number(text, option === "integer");
    if (option === "boolean") return text === "true" ? true : text === "false" ? false : text;
    return typeof option === "object" ? json(text) : text;
  });
}

/** A name that comes twice gives a list, whatever its shape. */
function repeated(values: Value[], shape: Shape, unescape: Unescape): unknown {
  const read = values.map((one) => single(one, shape, unescape));
  return read.length > 1 ? read : read[0];
}

/** Reads a property of an exploded object. A list has a field for each item. */
function property(values: Value[], shape: Shape, unescape: Unescape): unknown {
  return either(shape, (option) => {
    const items = itemsOf(option);
    return items ? values.map((one) => single(one, items, unescape)) : repeated(values, option, unescape);
  });
}

function split(text: string, delimiter: string): [string, string] {
  const at = text.indexOf(delimiter);
  return at < 0 ? [text, ""] : [text.slice(0, at), text.slice(at + 1)];
}

/** Reads a list or an object from one text. With `assigned`, an object is written as `name=value`. */
function delimited(text: string, shape: Shape, delimiter: RegExp, unescape: Unescape, assigned = false): unknown {
  const items = itemsOf(shape);
  const pieces = text.split(delimiter);
  if (items) {
    const hasNoCommas = items === "integer" || items === "number" || items === "boolean";
    const all = hasNoCommas ? pieces.flatMap((piece) => piece.split(/%2C/i)) : pieces;
    return all.map((piece) => single(piece, items, unescape));
  }
  if (!recordOf(shape)) return single(text, shape, unescape);
  if (assigned ? !pieces.every((piece) => piece.includes("=")) : pieces.length % 2) return unescape(text);
  const flat = assigned ? pieces.flatMap((piece) => split(piece, "=")) : pieces;
  const names = flat.filter((_, index) => index % 2 === 0).map(unescape);
  return objectOf(names.map((name, at) => [name, single(flat[2 * at + 1] ?? "", memberOf(shape, name), unescape)]));
}

function treeOf(name: string, fields: Fields): Tree {
  const root: Tree = { values: fields.get(name) ?? [], branches: new Map() };
  for (const [field, values] of fields) {
    if (!field.startsWith(`${name}[`) || !field.endsWith("]")) continue;
    const keys = field.slice(name.length + 1, -1).split("][");
    if (keys.length > MAX_DEPTH) throw new RangeError(`\`${name}\` is nested more than ${MAX_DEPTH} deep.`);
    values.forEach((value, index) => {
      let tree = root;
      for (const key of keys) {
        // `[]` is the next item. No key that was sent holds `][`.
        const step = key || `][${index}`;
        const branch = tree.branches.get(step) ?? { values: [], branches: new Map() };
        tree.branches.set(step, branch);
        tree = branch;
      }
      tree.values.push(value);
    });
  }
  return root;
}

function deep(tree: Tree, shape: Shape, unescape: Unescape): unknown {
  const branches = [...tree.branches];
  const isList = branches.every(([key]) => /^(\]\[)?\d+$/.test(key));
  return either(shape, (option) => {
    const items = itemsOf(option) ?? (option === "any" && branches.length ? option : undefined);
    if (items && isList && (branches.length || tree.values.length)) {
      // An index only orders the items, so a huge one costs nothing.
      const rank = (key: string) => (key.startsWith("]") ? Number.MAX_VALUE : Number(key));
      const listed = branches.sort(([a], [b]) => rank(a) - rank(b)).map(([, one]) => deep(one, items, unescape));
      return [...tree.values.map((one) => single(one, items, unescape)), ...listed];
    }
    if (!branches.length) return repeated(tree.values, option, unescape);
    return objectOf(branches.map(([key, one]) => [key, deep(one, memberOf(option, key), unescape)]));
  });
}

const isExploded = (slot: Slot) => !slot.json && slot.style !== "deepObject" && (slot.explode ?? true);
const recordsOf = (slot: Slot) =>
  isExploded(slot) ? optionsOf(slot.shape ?? "string").flatMap((one) => recordOf(one) ?? []) : [];
const isOpen = (record: { properties: object; others?: Shape }) =>
  record.others !== undefined || !Object.keys(record.properties).length;

function claims(name: string, slot: Slot, field: string): boolean {
  if (slot.style === "querystring") return false;
  if (field === name || field === `${name}[]`) return true;
  if (slot.style === "deepObject") return field.startsWith(`${name}[`);
  return recordsOf(slot).some((record) => own(record.properties, field));
}

function delimiterOf(slot: Slot, unescape: Unescape): RegExp {
  if (slot.style === "spaceDelimited") return unescape === verbatim ? / / : /%20|[+ ]/;
  if (slot.style === "pipeDelimited") return unescape === verbatim ? /\|/ : /%7C|\|/i;
  return /,/;
}

/** Reads a parameter that is the whole query string. */
function whole(slot: Slot, fields: Fields, names: string[], unescape: Unescape): unknown {
  const pair = (name: string) => (one: Value) => (one ? `${name}=${unescape(String(one))}` : name);
  const text = names.flatMap((name) => (fields.get(name) ?? []).map(pair(name))).join("&");
  if (!text) return undefined;
  return slot.json ? json(text) : single(text, slot.shape ?? "string", verbatim);
}

function nestedForm(slots: Slots, shape: Shape, fields: Fields, unescape: Unescape): unknown {
  const read = values(slots, fields, unescape, recordOf(shape)?.others ?? "any");
  return Object.keys(read).length ? read : undefined;
}

function field(name: string, slot: Slot, fields: Fields, unclaimed: string[], usual: Unescape): unknown {
  const unescape = slot.style === "cookie" ? verbatim : usual;
  if (slot.style === "querystring") return whole(slot, fields, unclaimed, unescape);
  if (slot.fields) return nestedForm(slot.fields, slot.shape ?? "any", fields, unescape);
  const values = [...(fields.get(name) ?? []), ...(fields.get(`${name}[]`) ?? [])];
  if (slot.json) {
    const read = values.map((one) => json(typeof one === "string" ? unescape(one) : one));
    return read.length > 1 || (read.length && slot.json === "items") ? read : read[0];
  }
  if (slot.style === "deepObject") return deep(treeOf(name, fields), slot.shape ?? "string", unescape);
  return either(slot.shape ?? "string", (shape) => {
    const [items, record] = [itemsOf(shape), recordOf(shape)];
    if (record && isExploded(slot)) {
      const named = Object.keys(record.properties).filter((key) => fields.has(key));
      const keys = isOpen(record) ? [...named, ...unclaimed] : named;
      const read = (key: string) => property(fields.get(key) ?? [], memberOf(shape, key), unescape);
      return keys.length ? objectOf(keys.map((key) => [key, read(key)])) : repeated(values, shape, unescape);
    }
    const read = values.map((one) =>
      isExploded(slot) || typeof one !== "string"
        ? single(one, items ?? shape, unescape)
        : delimited(one, shape, delimiterOf(slot, unescape), unescape),
    );
    if (!read.length) return undefined;
    return items ? (isExploded(slot) ? read : read.flat()) : read.length > 1 ? read : read[0];
  });
}

function gathered(pairs: [string, Value][]): Fields {
  if (pairs.length > MAX_FIELDS) throw new RangeError(`There are more than ${MAX_FIELDS} fields.`);
  const fields: Fields = new Map();
  for (const [name, value] of pairs) fields.get(name)?.push(value) ?? fields.set(name, [value]);
  return fields;
}

/** Splits a text such as `a=1&b=2`. `separator` matches a whole run, so only a field at either end is empty. */
export function fieldsOf(text: string, separator: RegExp, unescape: Unescape): Fields {
  const pairs = text.split(separator, MAX_FIELDS + 2).filter(Boolean);
  return gathered(pairs.map((pair) => split(pair, "=")).map(([name, value]) => [unescape(name), value]));
}

/** Reads the value of each slot. With `others`, the fields without a slot are kept too. */
export function values(slots: Slots, fields: Fields, unescape: Unescape, others?: Shape): Record<string, unknown> {
  const all = Object.entries(slots);
  const unclaimed = [...fields.keys()].filter((key) => !all.some(([name, slot]) => claims(name, slot, key)));
  const read = all.map(([name, slot]): [string, unknown] => [name, field(name, slot, fields, unclaimed, unescape)]);
  if (others && !all.some(([, slot]) => recordsOf(slot).some(isOpen))) {
    for (const name of unclaimed) {
      const alone: Fields = new Map([[name, fields.get(name) ?? []]]);
      read.push([name, field(name, { shape: others }, alone, [], unescape)]);
    }
  }
  return objectOf(read);
}

function placeholder(name: string, slot: Slot, text: string): unknown {
  if (slot.json) return json(unpercent(text));
  const prefix = slot.style === "matrix" ? ";" : slot.style === "label" ? "." : "";
  if (!text.startsWith(prefix)) return undefined;
  if (slot.style === "matrix") {
    return values({ [name]: { explode: false, ...slot } }, fieldsOf(text, /;+/, unpercent), unpercent)[name];
  }
  const delimiter = prefix && slot.explode ? /\./ : /,/;
  const rest = text.slice(prefix.length);
  return either(slot.shape ?? "string", (shape) => delimited(rest, shape, delimiter, unpercent, slot.explode));
}

/** Reads the path parameters from `texts`, which are still escaped. */
export function path(slots: Slots, texts: Map<string, string>): Record<string, unknown> {
  return objectOf(Object.entries(slots).map(([name, slot]) => [name, placeholder(name, slot, texts.get(name) ?? "")]));
}

export function headers(slots: Slots, sent: Headers): Record<string, unknown> {
  const lines = new Map<string, string>();
  sent.forEach((text, name) => lines.set(name, text));
  const read = (slot: Slot, text: string | undefined) => {
    if (text === undefined || slot.json) return text && json(text);
    return either(slot.shape ?? "string", (shape) => {
      const unescape = typeof shape === "object" ? (item: string) => item.trim() : verbatim;
      return delimited(text, shape, /,/, unescape, slot.explode);
    });
  };
  return objectOf(Object.entries(slots).map(([name, slot]) => [name, read(slot, lines.get(name.toLowerCase()))]));
}

const takesFile = (shape: Shape): boolean =>
  optionsOf(shape).some((one) => one === "file" || one === "any" || (typeof one === "object" && holdsFile(one)));

function holdsFile(shape: Shape): boolean {
  const record = recordOf(shape);
  if (!record) return takesFile(itemsOf(shape) ?? "string");
  return isOpen(record) || Object.values(record.properties).some(takesFile);
}

async function partsOf(bytes: ArrayBuffer, type: string): Promise<Fields> {
  const parts: [string, Value][] = [];
  const data = await new Response(bytes, { headers: { "Content-Type": type } }).formData();
  data.forEach((value, name) => parts.push([name, value]));
  return gathered(parts);
}

/** Reads a form or a multipart body. Throws if it cannot be read. */
export async function form(payload: Payload, bytes: ArrayBuffer, type: string): Promise<unknown> {
  const unescape = payload.medium === "form" ? unplus : verbatim;
  const fields = payload.medium === "form" ? fieldsOf(textOf(bytes, type), /&+/, unplus) : await partsOf(bytes, type);
  const label = (payload.tag && fields.get(payload.tag)?.[0]) ?? "";
  const chosen = formOf(payload, typeof label === "string" ? unescape(label) : await label.text());
  const { fields: slots = {}, others = "any" } = chosen;
  for (const [name, slot] of Object.entries(slots)) {
    const sent = fields.get(name);
    if (!sent || takesFile(slot.shape ?? "string")) continue;
    // A browser can give a field a media type only by sending it as a file.
    const texts = sent.map(async (one) => (typeof one === "string" ? one : textOf(await one.arrayBuffer(), one.type)));
    fields.set(name, await Promise.all(texts));
  }
  return values(slots, fields, unescape, others);
}
