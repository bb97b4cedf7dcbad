// Serves routes: it matches the path, checks the caller, reads and validates the input, and writes the reply.

import { Hono, type Context, type Env } from "hono";
import { basePath } from "hono/route";
import type { StatusCode } from "hono/utils/http-status";
import * as decoding from "./decoding.js";
import * as encoding from "./encoding.js";
import { isSelected, pathReader, type Selector } from "./routing.js";
import { trimmed, type Outline } from "./trimming.js";
import { forStatus, forType, masked, own, textOf } from "./wire.js";
import type { Group, Payload, Scheme, Slots, Validator } from "./wire.js";

export type { Context, Env };
export type { Bytes, Status } from "./wire.js";

const BODY_BYTES = 10 * 1024 * 1024;
/** The most issues that one refusal lists. */
const MAX_ISSUES = 100;

type Awaitable<Value> = Value | Promise<Value>;
type ReplyHeaders = Headers | Record<string, string | number | readonly string[] | undefined>;

/** What a handler returns: a reply that the document declares, or a `Response` of its own. */
export type Answer<Reply> = Awaitable<(Reply & { headers?: ReplyHeaders }) | Response>;

/** One alternative of an operation's `security`, which a request presents in full. */
export interface Attempt<Credentials> {
  /** The name of the service's method. */
  operation: string;
  /** The credentials of this alternative only, by scheme. */
  credentials: Partial<Credentials>;
  /** The scopes that the operation needs, by scheme. */
  scopes: Partial<Record<string, readonly string[]>>;
}

/** Returns the caller. A falsy result refuses the attempt. */
export type Authenticate<Credentials, Caller, E extends Env> = (
  attempt: Attempt<Credentials>,
  c: Context<E>,
) => Awaitable<Caller | false | null | undefined>;

export interface Problem {
  /** Where the problem is, such as `["query", "limit"]`. */
  path: (string | number)[];
  message: string;
}

/** The reason why a request was refused before it reached a handler. */
export class Refusal extends Error {
  readonly status: 400 | 401 | 413 | 415 | 422;
  readonly issues: Problem[];

  constructor(status: Refusal["status"], message: string, issues: Problem[] = []) {
    super(message);
    this.status = status;
    this.issues = issues;
  }
}

export interface Settings<E extends Env> {
  /** The most bytes in a request's body. 10 MiB by default. */
  bodyLimit?: number;
  /** Answers in place of the usual `{ message, issues }`. */
  onRefusal?: (refusal: Refusal, c: Context<E>) => Awaitable<Response>;
}

export interface Route {
  service: string;
  operation: string;
  method: string;
  path: string;
  selectors?: Selector[];
  /** Alternatives, each with the scopes by scheme. An empty one allows anonymous callers. */
  security?: Record<string, string[]>[];
  parameters?: Partial<Record<Group, { slots: Slots; schema: Validator }>>;
  /** Names in the query or cookies that belong to no parameter. */
  reserved?: string[];
  bodies?: Payload[];
  needsBody?: boolean;
  /** The media types by status, the default first. If absent, every body is JSON. */
  replies?: Record<string, ReplyPayload[]>;
  /** The keys of the input that asks for the sequence, and the value that does. */
  switch?: [keys: string[], value: unknown];
}

interface ReplyPayload extends Payload {
  outline?: Outline;
  /** Sends a body that is a generator or a stream. */
  sender?: {
    takes(body: unknown): boolean;
    headers: Record<string, string>;
    send(source: never, type: string, write: (item: unknown) => unknown): ReadableStream<Uint8Array>;
  };
}

interface Application<E extends Env> extends Settings<E> {
  services: object;
  authenticate?: Authenticate<never, unknown, E>;
}

type Reply = { status: number; body?: unknown; contentType?: string; headers?: ReplyHeaders };
type Handlers = Record<string, (input: unknown, c: unknown) => Answer<Reply>>;

function unreadable(part: string, error: unknown): Refusal {
  return new Refusal(400, `The ${part} cannot be read: ${error instanceof Error ? error.message : error}`);
}

/** Splits the query or the cookies. Another application's cookie may be in any encoding, and must not throw. */
function fieldsIn(group: "query" | "cookies", request: Request): decoding.Fields {
  if (group === "query") return decoding.fieldsOf(new URL(request.url).search.slice(1), /&+/, decoding.unplus);
  const fields = decoding.fieldsOf(request.headers.get("Cookie") ?? "", /;[; ]*/, (name) => {
    try {
      return decoding.unpercent(name);
    } catch {
      return name;
    }
  });
  return new Map([...fields].map(([name, all]) => [name, all.map((one) => String(one).replace(/^"(.*)"$/, "$1"))]));
}

/** Returns the request's credential for a scheme, or undefined if it is absent or malformed. */
function credential(scheme: Scheme, request: Request): unknown {
  try {
    if (scheme.kind === "key") {
      if (scheme.in === "headers") return request.headers.get(scheme.name) || undefined;
      const sent = fieldsIn(scheme.in, request).get(scheme.name)?.[0] ?? "";
      return (scheme.in === "query" ? decoding.unplus : decoding.unpercent)(String(sent)) || undefined;
    }
    const [, kind, token] = /^(\S+) +(\S.*)$/.exec(request.headers.get("Authorization") ?? "") ?? [];
    if (!token || kind?.toLowerCase() !== scheme.kind) return undefined;
    if (scheme.kind === "bearer") return token;
    const pair = textOf(Uint8Array.from(atob(token), (byte) => byte.charCodeAt(0)).buffer, "");
    const colon = pair.indexOf(":");
    return colon < 0 ? undefined : { username: pair.slice(0, colon), password: pair.slice(colon + 1) };
  } catch {
    return undefined;
  }
}

async function callerOf<E extends Env>(
  { security = [], operation }: Route,
  schemes: Record<string, Scheme>,
  { authenticate }: Application<E>,
  c: Context<E>,
): Promise<unknown> {
  const demanding = security.filter((scopes) => Object.keys(scopes).length);
  for (const scopes of demanding) {
    // A scheme such as mutual TLS puts nothing into the request, and is left to `authenticate`.
    const presented = Object.keys(scopes).flatMap((name) => {
      const scheme = own(schemes, name);
      return scheme ? [[name, credential(scheme, c.req.raw)] as const] : [];
    });
    if (presented.some(([, secret]) => secret === undefined)) continue;
    const caller = await authenticate?.({ operation, credentials: Object.fromEntries(presented) as never, scopes }, c);
    if (caller) return caller;
  }
  if (!security.length || demanding.length < security.length) return undefined;
  const kinds = new Set(demanding.flatMap(Object.keys).map((name) => own(schemes, name)?.kind));
  const challenges = [kinds.has("bearer") && "Bearer", kinds.has("basic") && 'Basic realm="api", charset="UTF-8"'];
  if (challenges.some(Boolean)) c.header("WWW-Authenticate", challenges.filter(Boolean).join(", "));
  throw new Refusal(401, "The credentials are missing or wrong.");
}

function parameters(route: Route, group: Group, slots: Slots, request: Request, texts: Map<string, string>): unknown {
  try {
    if (group === "path") return decoding.path(slots, texts);
    if (group === "headers") return decoding.headers(slots, request.headers);
    const fields = fieldsIn(group, request);
    for (const name of route.reserved ?? []) if (!own(slots, name)) fields.delete(name);
    return decoding.values(slots, fields, group === "query" ? decoding.unplus : decoding.unpercent);
  } catch (error) {
    throw unreadable(group, error);
  }
}

async function bytesOf(c: Context, limit: number): Promise<ArrayBuffer> {
  const within = (size: number) => {
    if (size > limit) throw new Refusal(413, `The body is larger than ${limit} bytes.`);
  };
  within(Number(c.req.header("Content-Length")));
  // Where a middleware has read the body, Hono has kept it.
  const stream = c.req.raw.bodyUsed ? new Blob([await c.req.arrayBuffer()]).stream() : c.req.raw.body;
  const reader = stream?.getReader();
  const chunks = [];
  for (let size = 0; reader; ) {
    const { done, value } = await reader.read().catch((error: unknown) => Promise.reject(unreadable("body", error)));
    if (done) break;
    within((size += value.byteLength));
    chunks.push(value);
  }
  return new Blob(chunks).arrayBuffer();
}

/** Returns the request's payload and decoded body, or undefined if it has no body. */
async function bodyOf(payloads: Payload[], c: Context, limit: number): Promise<[Payload, unknown] | undefined> {
  const [bytes, type] = [await bytesOf(c, limit), c.req.header("Content-Type") ?? ""];
  const payload = forType(payloads, type || "application/octet-stream");
  if (!bytes.byteLength && (!type || !payload || (payload.medium === "json" && !payload.framing))) return undefined;
  if (!payload) throw new Refusal(415, `The body must be ${payloads.map((one) => one.type).join(" or ")}.`);
  try {
    if (payload.medium === "binary") return [payload, new Blob([bytes], { type })];
    if (payload.medium === "text") return [payload, textOf(bytes, type)];
    if (payload.framing) return [payload, payload.framing.read(bytes, type, payload.parse)];
    if (payload.medium === "json") return [payload, (payload.parse ?? JSON.parse)(textOf(bytes, type))];
    return [payload, await decoding.form(payload, bytes, type)];
  } catch (error) {
    throw unreadable("body", error);
  }
}

async function inputOf(route: Route, texts: Map<string, string>, c: Context, limit: number): Promise<object> {
  const input: Record<string, unknown> = {};
  const issues: Problem[] = [];
  const accept = (part: string, given: unknown, schema: Validator | undefined, payload?: Payload) => {
    try {
      const value = payload ? masked(payload, given) : given;
      const result = schema?.safeParse(value) ?? { success: true, data: value };
      if (result.success) input[part] = result.data;
      for (const { path, message } of result.success ? [] : result.error.issues.slice(0, MAX_ISSUES)) {
        issues.push({ path: [part, ...(path as Problem["path"])], message });
      }
    } catch (error) {
      throw error instanceof RangeError ? unreadable(part, "It is nested too deeply.") : error;
    }
  };
  for (const [group, { slots, schema }] of Object.entries(route.parameters ?? {})) {
    accept(group, parameters(route, group as Group, slots, c.req.raw, texts), schema);
  }
  const [payload, body] = (route.bodies && (await bodyOf(route.bodies, c, limit))) ?? [];
  if (payload) accept("body", body, payload.schema, payload);
  else if (route.needsBody) issues.push({ path: ["body"], message: "A body is required." });
  if (payload && route.bodies?.[1]) input["contentType"] = payload.type;
  if (issues.length) throw new Refusal(422, "The request does not fit its schema.", issues.slice(0, MAX_ISSUES));
  return input;
}

/** Returns the reply's media type: the one it names, the one that its stream is for, or the default. */
function payloadOf(route: Route, reply: Reply, input: object): ReplyPayload | undefined {
  const payloads: ReplyPayload[] = forStatus(route.replies, reply.status) ?? [{ type: "application/json", medium: "json" }];
  if (reply.contentType) return forType(payloads, reply.contentType);
  const streamed = payloads.filter((one) => one.sender?.takes(reply.body));
  const asked = route.switch?.[0].reduce<unknown>((inner, name) => Object(inner)[name], input);
  const switched = route.switch && streamed.find((one) => !!one.framing === (asked === route.switch?.[1]));
  const whole = payloads.find((one) => !one.framing || Array.isArray(reply.body));
  return switched ?? streamed[0] ?? whole ?? payloads[0];
}

function respond(route: Route, reply: Reply, input: object, c: Context): Response {
  const given: [string, unknown][] = [];
  if (reply.headers instanceof Headers) reply.headers.forEach((text, name) => given.push([name, text]));
  else given.push(...Object.entries(reply.headers ?? {}));
  for (const [name, value] of given) {
    const append = Array.isArray(value) || name.toLowerCase() === "set-cookie";
    for (const one of [value ?? []].flat()) c.header(name, String(one), { append });
  }
  const status = reply.status as StatusCode;
  if (reply.body === undefined || [204, 205, 304].includes(status)) return c.newResponse(null, status);
  const payload = payloadOf(route, reply, input);
  if (!payload) throw new TypeError(`${route.operation} declares no such body for the status ${status}.`);
  const written = (body: unknown) => {
    const shown = masked(payload, body);
    return encoding.body(payload, payload.outline ? trimmed(shown, [payload.outline]) : shown, reply.contentType);
  };
  if (payload.sender?.takes(reply.body)) {
    const [, type] = written([]);
    const stream = payload.sender.send(reply.body as never, type, (item) => written([item])[0]);
    for (const [name, value] of Object.entries(payload.sender.headers)) if (!c.res.headers.has(name)) c.header(name, value);
    c.header("Content-Type", type);
    if (c.req.method === "HEAD") stream.cancel().catch(() => {}); // Hono drops the body
    return c.newResponse(stream, status);
  }
  if (payload.framing && !Array.isArray(reply.body)) {
    throw new TypeError(`${route.operation} must answer with the items of its ${payload.type}.`);
  }
  const [content, type] = written(reply.body);
  const charset = (payload.medium === "text" || type === "text/plain") && !/charset=/i.test(type) ? "; charset=utf-8" : "";
  if (typeof content !== "string") c.header("Content-Length", String(content.size));
  c.header("Content-Type", type + charset);
  return c.newResponse(typeof content === "string" ? content : content.stream(), status);
}

/** Normalizes the escapes in a segment. Delimiters stay escaped, since that changes their meaning. */
const normal = (text: string) =>
  text.replace(/%[\da-f]{2}/gi, (escape) => {
    const character = String.fromCharCode(parseInt(escape.slice(1), 16));
    return /[\w~-]/.test(character) ? character : escape.toUpperCase();
  });

/** Matches a segment without backtracking, and fills `texts`. In `{name}.{extension}`, the last takes the least. */
function fits(pieces: string[], segment: string, texts: Map<string, string>): boolean {
  const [first = "", last = ""] = [pieces[0], pieces.at(-1)];
  if (pieces.length === 1) return segment.replace(/%(2[146-9A-E]|3[ABD]|40)/g, decodeURIComponent) === first;
  if (!segment.startsWith(first) || !segment.endsWith(last)) return false;
  let rest = segment.slice(first.length, segment.length - last.length);
  for (let index = pieces.length - 2; index > 0; index -= 2) {
    const before = index > 1 ? (pieces[index - 1] ?? "") : "";
    const at = index > 1 ? rest.lastIndexOf(before, rest.length - before.length - 1) : 0;
    if (at < 0 || at + before.length >= rest.length) return false;
    texts.set(pieces[index] ?? "", rest.slice(at + before.length));
    rest = rest.slice(0, at);
  }
  return true;
}

/**
 * Hono decodes a parameter before it can be split, and has no placeholder for part of a segment.
 * So its pattern only finds candidates, and `match` reads the path as it was sent.
 */
function matcher({ path, parameters }: Route): { pattern: string; match(c: Context): Map<string, string> | undefined } {
  // An app that is mounted at `/api` gets `/api/` only through a wildcard.
  if (path === "/") {
    const isRoot = (c: Context) => c.req.path.replace(/\/$/, "") === basePath(c).replace(/\/$/, "");
    return { pattern: "/*", match: (c) => (isRoot(c) ? new Map() : undefined) };
  }
  const segments = path.slice(1).split(/\/(?![^{]*\})/);
  const pieces = segments.map((one) => one.split(/[{}]/).map((piece, index) => (index % 2 ? piece : normal(piece))));
  const steps = segments.map((one, index) => (/^[\w.~-]*$/.test(one) ? `/${one}` : `/:_${index}`));
  const patternOf = (name: string) => own(parameters?.path?.slots, name)?.pattern;
  const spanning = pieces.findIndex((one) => one.some((piece, index) => index % 2 && patternOf(piece)));
  if (spanning >= 0) {
    const read = pathReader(normal(path), patternOf);
    const below = (c: Context) => new URL(c.req.url).pathname.split("/").slice(basePath(c).replace(/\/$/, "").split("/").length);
    return { pattern: `${steps.slice(0, spanning).join("")}/*`, match: (c) => read(normal(`/${below(c).join("/")}`)) };
  }
  return {
    pattern: steps.join(""),
    match(c) {
      const sent = new URL(c.req.url).pathname.split("/").slice(-segments.length).map(normal);
      const texts = new Map<string, string>();
      const matches = (one: string[], index: number) =>
        (one.length === 1 && one[0] === sent[index]) || fits(one, sent[index] ?? "", texts);
      return pieces.every(matches) ? texts : undefined;
    },
  };
}

/** Returns an app that serves the routes, which are tried in the given order. */
export function serve<E extends Env>(
  application: Application<E>,
  routes: Route[],
  schemes: Record<string, Scheme>,
): Hono<E> {
  const app = new Hono<E>();
  for (const route of routes) {
    if (route.security && typeof application.authenticate !== "function") {
      throw new TypeError(`\`authenticate\` is missing, and \`${route.operation}\` has security.`);
    }
    const service = (application.services as Record<string, Handlers | undefined>)[route.service];
    const { pattern, match } = matcher(route);
    // Hono routes HEAD as GET.
    app.on(route.method === "HEAD" ? "GET" : route.method, pattern, async (c, next) => {
      const texts = route.method === "HEAD" && c.req.method !== "HEAD" ? undefined : match(c);
      if (!texts || !isSelected(c.req.raw, route.selectors)) return next();
      let input: object;
      try {
        const caller = await callerOf(route, schemes, application, c);
        input = { ...(await inputOf(route, texts, c, application.bodyLimit ?? BODY_BYTES)), caller };
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        const { message, issues, status } = error;
        return application.onRefusal?.(error, c) ?? c.json({ message, issues }, status);
      }
      if (!service?.[route.operation]) return c.json({ message: `${route.operation} is not implemented.` }, 501);
      const reply = await service[route.operation]!(input, c);
      return "arrayBuffer" in reply ? reply : respond(route, reply, input, c);
    });
  }
  return app;
}
