// Serves routes: it matches the path, checks the caller, reads and validates the input, and writes the reply.
// `server.ts` connects this to the framework.

import * as decoding from "./decoding.js";
import * as encoding from "./encoding.js";
import { isSelected, pathReader, type Head, type Selector } from "./routing.js";
import { trimmed, type Outline } from "./trimming.js";
import { forStatus, forType, masked, own, textOf } from "./wire.js";
import type { Group, Payload, Scheme, Slots, Validator } from "./wire.js";

const BODY_BYTES = 10 * 1024 * 1024;
/** The most issues that one refusal lists. */
const MAX_ISSUES = 100;

export type Awaitable<Value> = Value | Promise<Value>;
type ReplyHeaders = Headers | Record<string, string | number | readonly string[] | undefined>;

/** A reply that the document declares, with any headers. */
export type Declared<Reply> = Reply & { headers?: ReplyHeaders };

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
export type Authenticate<Credentials, Caller, Context extends unknown[]> = (
  attempt: Attempt<Credentials>,
  ...context: Context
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

export interface Settings<Context extends unknown[], Result> {
  /** The most bytes in a request's body. 10 MiB by default. */
  bodyLimit?: number;
  /** Answers in place of the usual `{ message, issues }`. */
  onRefusal?: (refusal: Refusal, ...context: Context) => Awaitable<Result>;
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

export interface Application<Context extends unknown[], Result> extends Settings<Context, Result> {
  services: object;
  authenticate?: Authenticate<never, unknown, Context>;
}

/** A request's body, which has not been read. */
export interface Body {
  type: string;
  read(): Promise<{ done?: boolean; value?: Uint8Array }>;
}

/** One request and its response, as a framework has them. */
export interface Exchange<Context extends unknown[] = unknown[], Result = unknown> {
  /** The arguments that the user's functions get after their first. */
  context: Context;
  request: Head;
  /** The body is to be read as one of `payloads`. */
  body(payloads: Payload[]): Awaitable<Body>;
  hasHeader(name: string): boolean;
  setHeader(name: string, value: string, append?: boolean): void;
  send(status: number, content: string | ReadableStream<Uint8Array> | null): Awaitable<Result>;
  /** Whether a handler has answered in the framework's own way. */
  isOwn(reply: unknown): reply is Result;
}

type Reply = { status: number; body?: unknown; contentType?: string; headers?: ReplyHeaders };
type Handlers = Record<string, (input: unknown, ...context: unknown[]) => unknown>;

export function unreadable(part: string, error: unknown): Refusal {
  return new Refusal(400, `The ${part} cannot be read: ${error instanceof Error ? error.message : error}`);
}

/** Splits the query or the cookies. Another application's cookie may be in any encoding, and must not throw. */
function fieldsIn(group: "query" | "cookies", request: Head): decoding.Fields {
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
function credential(scheme: Scheme, request: Head): unknown {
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

async function callerOf<Context extends unknown[]>(
  { security = [], operation }: Route,
  schemes: Record<string, Scheme>,
  { authenticate }: Application<Context, unknown>,
  exchange: Exchange<Context>,
): Promise<unknown> {
  const demanding = security.filter((scopes) => Object.keys(scopes).length);
  for (const scopes of demanding) {
    // A scheme such as mutual TLS puts nothing into the request, and is left to `authenticate`.
    const presented = Object.keys(scopes).flatMap((name) => {
      const scheme = own(schemes, name);
      return scheme ? [[name, credential(scheme, exchange.request)] as const] : [];
    });
    if (presented.some(([, secret]) => secret === undefined)) continue;
    const attempt = { operation, credentials: Object.fromEntries(presented) as never, scopes };
    const caller = await authenticate?.(attempt, ...exchange.context);
    if (caller) return caller;
  }
  if (!security.length || demanding.length < security.length) return undefined;
  const kinds = new Set(demanding.flatMap(Object.keys).map((name) => own(schemes, name)?.kind));
  const challenges = [kinds.has("bearer") && "Bearer", kinds.has("basic") && 'Basic realm="api", charset="UTF-8"'];
  if (challenges.some(Boolean)) exchange.setHeader("WWW-Authenticate", challenges.filter(Boolean).join(", "));
  throw new Refusal(401, "The credentials are missing or wrong.");
}

function parameters(route: Route, group: Group, slots: Slots, request: Head, texts: Map<string, string>): unknown {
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

async function bytesOf(body: Body, request: Head, limit: number): Promise<ArrayBuffer> {
  const within = (size: number) => {
    if (size > limit) throw new Refusal(413, `The body is larger than ${limit} bytes.`);
  };
  within(Number(request.headers.get("Content-Length")));
  const chunks: ArrayBuffer[] = [];
  for (let size = 0; ; ) {
    const { done, value } = await body.read().catch((error: unknown) => Promise.reject(unreadable("body", error)));
    if (done || !value) break;
    within((size += value.byteLength));
    chunks.push(value as never); // a view will do, but Node's types and the DOM's name it differently
  }
  return new Blob(chunks).arrayBuffer();
}

/** Returns the request's payload and decoded body, or undefined if it has no body. */
async function bodyOf(payloads: Payload[], exchange: Exchange, limit: number): Promise<[Payload, unknown] | undefined> {
  const body = await exchange.body(payloads);
  const [bytes, type] = [await bytesOf(body, exchange.request, limit), body.type];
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

async function inputOf(route: Route, texts: Map<string, string>, exchange: Exchange, limit: number): Promise<object> {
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
    accept(group, parameters(route, group as Group, slots, exchange.request, texts), schema);
  }
  const [payload, body] = (route.bodies && (await bodyOf(route.bodies, exchange, limit))) ?? [];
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

function respond<Result>(route: Route, reply: Reply, input: object, exchange: Exchange<unknown[], Result>): Awaitable<Result> {
  const given: [string, unknown][] = [];
  if (reply.headers instanceof Headers) reply.headers.forEach((text, name) => given.push([name, text]));
  else given.push(...Object.entries(reply.headers ?? {}));
  for (const [name, value] of given) {
    const append = Array.isArray(value) || name.toLowerCase() === "set-cookie";
    for (const one of [value ?? []].flat()) exchange.setHeader(name, String(one), append);
  }
  const { status } = reply;
  if (reply.body === undefined || [204, 205, 304].includes(status)) return exchange.send(status, null);
  const payload = payloadOf(route, reply, input);
  if (!payload) throw new TypeError(`${route.operation} declares no such body for the status ${status}.`);
  const written = (body: unknown) => {
    const shown = masked(payload, body);
    return encoding.body(payload, payload.outline ? trimmed(shown, [payload.outline]) : shown, reply.contentType);
  };
  if (payload.sender?.takes(reply.body)) {
    const [, type] = written([]);
    const stream = payload.sender.send(reply.body as never, type, (item) => written([item])[0]);
    for (const [name, value] of Object.entries(payload.sender.headers)) if (!exchange.hasHeader(name)) exchange.setHeader(name, value);
    exchange.setHeader("Content-Type", type);
    return exchange.send(status, stream);
  }
  if (payload.framing && !Array.isArray(reply.body)) {
    throw new TypeError(`${route.operation} must answer with the items of its ${payload.type}.`);
  }
  const [content, type] = written(reply.body);
  const charset = (payload.medium === "text" || type === "text/plain") && !/charset=/i.test(type) ? "; charset=utf-8" : "";
  if (typeof content !== "string") exchange.setHeader("Content-Length", String(content.size));
  exchange.setHeader("Content-Type", type + charset);
  return exchange.send(status, typeof content === "string" ? content : content.stream());
}

/** Normalizes the escapes in a segment. Delimiters stay escaped, since that changes their meaning. */
export const normal = (text: string) =>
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

/** A route, ready to serve. */
export interface Endpoint<Context extends unknown[], Result> {
  method: string;
  /** The segments of the path. Of a path with a parameter that keeps its slashes, only those before that. */
  segments: string[];
  /** Whether further segments may follow. */
  isOpen: boolean;
  /**
   * Returns the text of each placeholder, if the request is for this route.
   * `path` lies below the mount point, and is still escaped, in upper case.
   */
  match(path: string, request: Head): Map<string, string> | undefined;
  answer(exchange: Exchange<Context, Result>, texts: Map<string, string>): Promise<Result>;
}

/** A framework decodes a parameter before it can be split, so the path is read here as it was sent. */
function matcher({ path, parameters }: Route) {
  const segments = path.slice(1).split(/\/(?![^{]*\})/);
  const pieces = segments.map((one) => one.split(/[{}]/).map((piece, index) => (index % 2 ? piece : normal(piece))));
  const patternOf = (name: string) => own(parameters?.path?.slots, name)?.pattern;
  const spanning = pieces.findIndex((one) => one.some((piece, index) => index % 2 && patternOf(piece)));
  if (spanning >= 0) return { segments: segments.slice(0, spanning), isOpen: true, read: pathReader(normal(path), patternOf) };
  const read = (below: string) => {
    const [sent, texts] = [below.slice(1).split("/"), new Map<string, string>()];
    const matches = (one: string[], index: number) =>
      (one.length === 1 && one[0] === sent[index]) || fits(one, sent[index] ?? "", texts);
    return sent.length === pieces.length && pieces.every(matches) ? texts : undefined;
  };
  return { segments, isOpen: false, read };
}

function json<Result>(exchange: Exchange<unknown[], Result>, status: number, body: object): Awaitable<Result> {
  exchange.setHeader("Content-Type", "application/json");
  return exchange.send(status, JSON.stringify(body));
}

export function endpoint<Context extends unknown[], Result>(
  application: Application<Context, Result>,
  route: Route,
  schemes: Record<string, Scheme>,
): Endpoint<Context, Result> {
  if (route.security && typeof application.authenticate !== "function") {
    throw new TypeError(`\`authenticate\` is missing, and \`${route.operation}\` has security.`);
  }
  const service = (application.services as Record<string, Handlers | undefined>)[route.service];
  const { segments, isOpen, read } = matcher(route);
  return {
    method: route.method,
    segments,
    isOpen,
    match(path, request) {
      const texts = read(path);
      return texts && isSelected(request, route.selectors) ? texts : undefined;
    },
    async answer(exchange, texts) {
      let input: object;
      try {
        const caller = await callerOf(route, schemes, application, exchange);
        input = { ...(await inputOf(route, texts, exchange, application.bodyLimit ?? BODY_BYTES)), caller };
      } catch (error) {
        if (!(error instanceof Refusal)) throw error;
        if (application.onRefusal) return application.onRefusal(error, ...exchange.context);
        return json(exchange, error.status, { message: error.message, issues: error.issues });
      }
      if (!service?.[route.operation]) return json(exchange, 501, { message: `${route.operation} is not implemented.` });
      const reply = await service[route.operation]!(input, ...exchange.context);
      return exchange.isOwn(reply) ? reply : respond(route, reply as Reply, input, exchange);
    },
  };
}
