// Gets a request's body, which a parser such as `express.json()` may have read already.

import type { Request } from "express";
import { Refusal, unreadable, type Body } from "./serving.js";
import { forType, type Payload, type Shape, type Slot } from "./wire.js";

const kept = new WeakMap<object, Uint8Array>();
const ADVICE = "Mount the router before the body's parser, or give that parser `{ verify: keepBody }`.";

/** Keeps a body as it was sent. Use it as in `express.json({ verify: keepBody })`. */
export function keepBody(req: object, _res: unknown, bytes: Uint8Array): void {
  kept.set(req, bytes);
}

function whole(content: Uint8Array | string, type: string): Body {
  const isText = typeof content === "string";
  const chunks = [isText ? new TextEncoder().encode(content) : content];
  return {
    type: isText ? type.replace(/(;\s*charset=)[^;]*/i, "$1utf-8") : type,
    read: async () => ({ done: !chunks.length, value: chunks.pop()! }),
  };
}

/** Writes parsed JSON again. Throws if a number is no longer the one that was sent. */
function jsonOf(value: unknown, { parse }: Payload): string {
  let text: string;
  try {
    text = JSON.stringify(value, (_, one: unknown) => {
      if (one === Infinity || one === -Infinity) throw new RangeError("A number is too large.");
      return one;
    });
    value = /\d{16}|e\+/.test(text) ? parse?.(text) : null;
  } catch (error) {
    throw unreadable("body", error);
  }
  JSON.stringify(value, (_, one: unknown) => {
    if (typeof one !== "bigint") return one;
    if (Number.isSafeInteger(Number(one))) return null;
    throw new Error(`A parser has rounded an integer in the body. ${ADVICE}`);
  });
  return text;
}

/** Returns the fields that a parsed value came from. The `extended` parser has nested those with brackets. */
function fieldsOf(name: string, value: unknown): [string, string][] {
  if (typeof value !== "object" || value === null) return [[name, String(value)]];
  const isRepeated = Array.isArray(value) && value.every((one) => typeof one !== "object");
  return Object.entries(value).flatMap(([key, one]) => fieldsOf(isRepeated ? name : `${name}[${key}]`, one));
}

/** Whether a comma in a value of this shape may be either a delimiter or text. */
function isAmbiguous(shape: Shape): boolean {
  if (typeof shape === "string") return false;
  if ("options" in shape) return shape.options.some(isAmbiguous);
  return !("items" in shape && ["integer", "number", "boolean"].includes(shape.items as string));
}

/** Writes a parsed form again. Throws if it can no longer be told which commas were escaped. */
function formOf(value: object, payload: Payload): string {
  const fields = Object.entries(value).flatMap(([name, one]) => fieldsOf(name, one));
  const isDelimited = (slot: Slot) => slot.explode === false && !slot.style && !slot.json && isAmbiguous(slot.shape ?? "string");
  const slots = [payload, ...(payload.cases ?? [])].flatMap((form) => Object.entries(form.fields ?? {}));
  const delimited = new Set(slots.filter(([, slot]) => isDelimited(slot)).map(([name]) => name));
  const lost = fields.find(([name, text]) => delimited.has(name) && text.includes(","));
  if (lost) throw new Error(`A parser has unescaped the commas in \`${lost[0]}\`. ${ADVICE}`);
  return new URLSearchParams(fields).toString();
}

export function bodyOf(req: Request, payloads: Payload[]): Body {
  const [type, length] = [req.headers["content-type"] ?? "", req.headers["content-length"]];
  // `express.json()` makes `{}` of an empty body.
  if (length === "0") return whole("", type);
  // Hosts such as Cloud Functions parse every body, and keep it as `rawBody`.
  const bytes = [kept.get(req), (req as { rawBody?: unknown }).rawBody].find((one) => one instanceof Uint8Array);
  if (bytes) return whole(bytes as Uint8Array, type);
  if (!req.readableDidRead) {
    const chunks = req.iterator({ destroyOnReturn: false });
    req.res?.on("finish", () => void chunks.return?.().then(() => req.resume())); // drops what was refused halfway
    return { type, read: () => chunks.next() };
  }
  const [payload, parsed] = [forType(payloads, type || "application/octet-stream"), req.body as unknown];
  if (!payload) throw new Refusal(415, `The body must be ${payloads.map((one) => one.type).join(" or ")}.`);
  if (parsed instanceof Uint8Array) return whole(parsed, type);
  const isJson = payload.medium === "json" && !payload.framing;
  // A JSON string has lost its quotes, so it is shorter than the body.
  const isUnquoted = (text: string) => isJson && new TextEncoder().encode(text).length < Number(length);
  if (typeof parsed === "string" && payload.medium !== "binary" && !isUnquoted(parsed)) return whole(parsed, type);
  if (isJson && parsed !== undefined) return whole(jsonOf(parsed, payload), type);
  if (payload.medium === "form" && parsed) return whole(formOf(parsed, payload), type);
  throw new Error(`A middleware has read the ${type} body. ${ADVICE}`);
}
