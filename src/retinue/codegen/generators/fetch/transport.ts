// Performs a call: its address, credentials, redirects and time limit, and the reading of its answer.

import { schemes, server as usualServer } from "./api.js";
import { ApiError, defaults, GraphQLError, type Call, type GraphQLIssue, type Options } from "./client.js";
import * as encoding from "./encoding.js";
import { essence, forStatus, forType, masked, own, textOf } from "./wire.js";
import type { Group, Payload, Slots, Validator } from "./wire.js";

const TIMEOUT_MILLISECONDS = 30_000;
/** The longest that a timer can wait. */
const MAX_MILLISECONDS = 2 ** 31 - 1;
const MAX_REDIRECTS = 20;
const JSON_BODY: Payload = { type: "application/json", medium: "json" };

interface Reply extends Payload {
  /** Set only for a response that is a form, so that other bundles leave the decoder out. */
  decode?: (payload: Payload, bytes: ArrayBuffer, type: string) => Promise<unknown>;
}

interface Operation {
  method: string;
  path: string;
  /** A query that is always sent. */
  search?: string;
  server?: { url: string; variables?: Record<string, string> };
  /** Alternatives, each with the scopes by scheme. */
  security?: Record<string, string[]>[];
  /** The parameters that are not encoded in the default way. */
  parameters?: Partial<Record<Group, Slots>>;
  schemas?: Partial<Record<Group, Validator>>;
  /** The request's media types, the default first. If absent, the body is JSON. */
  bodies?: Payload[];
  needsBody?: boolean;
  accept?: string;
  /** The responses by status. If absent, every documented response is JSON. */
  replies?: Record<string, Reply[]>;
}

type Input = Partial<Record<Group, object | undefined>> & { body?: unknown; contentType?: string | undefined };
type Choices = Options & { accept?: string };
type Answer = { data: unknown; response: Response };

interface Outgoing {
  url: URL;
  method: string;
  headers: Headers;
  body: string | Blob | null;
  /** The headers with credentials that `fetch` would take to another origin. */
  secrets: string[];
}

function reasonOf(error: unknown): string {
  if (!(error instanceof Error)) return String(error);
  return error.cause instanceof Error && error.cause.message ? error.cause.message : error.message;
}

function validate(schema: Validator | undefined, value: unknown, place: string, label: string, response?: Response) {
  const result = schema?.safeParse(value);
  if (!result || result.success) return;
  const issues = result.error.issues.map((issue) => ({ ...issue, path: [place, ...issue.path] }));
  const first = issues.slice(0, 3).map((issue) => `${issue.path.map(String).join(".")}: ${issue.message}`);
  const message = `${label}: the ${response ? "response" : "request"} does not fit its schema. ${first.join("; ")}`;
  throw new ApiError(response ? "response" : "request", message, { issues, ...(response && { response, body: value }) });
}

function address(operation: Operation, input: Input, options: Options): URL {
  const server: NonNullable<Operation["server"]> = operation.server ?? usualServer;
  const given: Record<string, string | undefined> = { ...defaults.variables, ...options.variables };
  const filled = (whole: string, name: string) => own(given, name) ?? own(server.variables, name) ?? whole;
  const base = options.baseUrl ?? defaults.baseUrl ?? server.url.replace(/\{([^{}]+)\}/g, filled);
  const page = (globalThis as { location?: { href: string } }).location?.href;
  let url: URL;
  try {
    url = new URL(base || "/", page);
  } catch {
    throw new TypeError(`The server's address "${base}" is no whole URL. Give one with \`configure({ baseUrl })\`.`);
  }
  const path = encoding.path(operation.path, input.path, operation.parameters?.path);
  if (path) url.pathname = url.pathname.replace(/\/$/, "") + path;
  return url;
}

/** Returns the credentials of the first alternative that has them all. */
async function credentials(operation: Operation, options: Options): Promise<[string, unknown][]> {
  const given: Record<string, unknown> = { ...defaults.auth, ...options.auth };
  for (const alternative of operation.security ?? []) {
    if (!Object.keys(alternative).every((name) => own(given, name))) continue;
    const found = await Promise.all(
      Object.entries(alternative).map(async ([name, scopes]): Promise<[string, unknown]> => {
        const source = given[name];
        return [name, typeof source === "function" ? await source(scopes) : source];
      }),
    );
    if (found.every(([, secret]) => secret)) return found;
  }
  return [];
}

function basic({ username, password }: { username: string; password: string }): string {
  if (username.includes(":")) throw new TypeError("The user name of basic authentication cannot hold a colon.");
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`${username}:${password}`)))}`;
}

function content(operation: Operation, input: Input, label: string): [string | Blob, string] | undefined {
  if (input.body === undefined) {
    if (operation.needsBody) throw new TypeError("The body is missing.");
    return undefined;
  }
  const payloads = operation.bodies ?? [JSON_BODY];
  const payload = input.contentType ? forType(payloads, input.contentType) : payloads[0];
  if (!payload) throw new TypeError(`\`contentType\` must be one of: ${payloads.map((one) => one.type).join(", ")}.`);
  const body = masked(payload, input.body);
  validate(payload.schema, body, "body", label);
  return encoding.body(payload, body, input.contentType);
}

async function prepare(operation: Operation, input: Input, options: Choices, label: string): Promise<Outgoing> {
  for (const [group, schema] of Object.entries(operation.schemas ?? {})) {
    validate(schema, input[group as Group] ?? {}, group, label);
  }
  const { parameters: slots, method } = operation;
  const url = address(operation, input, options);
  const query = [url.search.slice(1), operation.search, ...encoding.pairs(input.query, slots?.query)];
  const cookies = encoding.pairs(input.cookies, slots?.cookies);
  const [body = null, type] = content(operation, input, label) ?? [];
  const headers = new Headers();
  const set = (name: string, text: string | undefined) =>
    text === undefined ? headers.delete(name) : headers.set(name, encoding.headerText(name, text));
  const setAll = async (source: Options["headers"]) => {
    const given = typeof source === "function" ? await source() : source;
    for (const [name, text] of Object.entries(given ?? {})) set(name, text);
  };

  set("Accept", operation.accept);
  await setAll(defaults.headers);
  for (const [name, text] of encoding.headers(input.headers, slots?.headers)) set(name, text);
  const secrets: string[] = [];
  for (const [name, secret] of await credentials(operation, options)) {
    const scheme = own(schemes, name);
    if (scheme?.kind !== "key") {
      set("Authorization", scheme?.kind === "basic" ? basic(secret as never) : `Bearer ${secret}`);
    } else if (scheme.in === "headers") {
      set(scheme.name, String(secret));
      if (scheme.name.toLowerCase() !== "authorization") secrets.push(scheme.name);
    } else {
      (scheme.in === "query" ? query : cookies).push(...encoding.pairs({ [scheme.name]: secret }));
    }
  }
  await setAll(options.headers);
  if (options.accept) set("Accept", options.accept);
  if (type) set("Content-Type", type);
  if (cookies.length) set("Cookie", [headers.get("Cookie"), ...cookies].filter(Boolean).join("; "));
  url.search = query.filter(Boolean).join("&");
  return { url, method, headers, body, secrets };
}

/** `fetch` drops only `Authorization` and `Cookie` across origins, so with other keys redirects are followed here. */
async function deliver(request: Outgoing, options: Choices, signal: AbortSignal): Promise<Response> {
  const { baseUrl, variables, auth, timeout, accept, fetch: given, ...init } = { ...defaults, ...options };
  const perform = given ?? defaults.fetch ?? fetch;
  let { url, method, body, secrets } = request;
  for (let count = 0; count <= MAX_REDIRECTS; count++) {
    const { headers } = request;
    const redirect = secrets.length ? "manual" : "follow";
    const response = await perform(url.href, { ...init, method, headers, body, signal, redirect });
    if (response.type === "opaqueredirect") {
      throw new TypeError("The server redirects, and a browser does not say whether the API key would leave it.");
    }
    const location = [301, 302, 303, 307, 308].includes(response.status) && response.headers.get("Location");
    if (!secrets.length || !location) return response;
    await response.body?.cancel();
    const next = new URL(location, url);
    if (!/^https?:$/.test(next.protocol)) throw new TypeError("The server redirects to what is not HTTP.");
    if (next.origin !== url.origin) {
      for (const name of [...secrets, "Authorization", "Proxy-Authorization", "Cookie"]) headers.delete(name);
      secrets = [];
    }
    if (response.status === 303 ? method !== "HEAD" : response.status < 303 && method === "POST") {
      [method, body] = ["GET", null];
      headers.delete("Content-Type");
    }
    url = next;
  }
  throw new TypeError(`The server redirects more than ${MAX_REDIRECTS} times.`);
}

/** Guesses how to read a body that the document does not describe. */
function guessed(type: string): Reply {
  const isText = /^$|^text\/|[/+](xml|ya?ml)$|urlencoded$/.test(essence(type));
  return { type, medium: /[/+]json$/.test(essence(type)) ? "json" : isText ? "text" : "binary" };
}

async function decoded(reply: Reply, bytes: ArrayBuffer, type: string): Promise<unknown> {
  if (reply.decode) return reply.decode(reply, bytes, type);
  if (reply.medium === "binary") return new Blob([bytes], { type });
  if (reply.framing) return reply.framing.read(bytes, type);
  const text = textOf(bytes, type);
  if (reply.medium === "json") return text ? JSON.parse(text) : undefined;
  try {
    // Spring writes a UUID, a date or an enum as JSON, but no other string.
    return reply.type.includes("*") && essence(type).endsWith("json") && text[0] === '"' ? JSON.parse(text) : text;
  } catch {
    return text;
  }
}

/** Returns the bodies that are documented for a response. An undeclared success is read as the first. */
function repliesFor({ replies, accept }: Operation, { ok, status }: Response): Reply[] {
  if (!replies) return accept && ok ? [JSON_BODY] : [];
  const first = ok && Object.keys(replies).find((key) => key.startsWith("2"));
  return (first ? (replies[status] ?? replies["2XX"] ?? replies[first]) : forStatus(replies, status)) ?? [];
}

async function read(operation: Operation, response: Response, label: string): Promise<Answer> {
  const [bytes, type] = [await response.arrayBuffer(), response.headers.get("Content-Type") ?? ""];
  const described = repliesFor(operation, response);
  // A success with the wrong media type is still read as documented, so that a login page cannot pass for data.
  const reply = forType(described, type) ?? (response.ok ? described[0] : undefined);
  let data: unknown;
  try {
    if (reply || bytes.byteLength) data = await decoded(reply ?? guessed(type), bytes, type);
  } catch (cause) {
    data = new TextDecoder().decode(bytes);
    if (response.ok && reply) {
      const message = `${label}: the response (${type || "no Content-Type"}) cannot be read. ${reasonOf(cause)}`;
      throw new ApiError("response", message, { response, body: data, cause });
    }
  }
  // Spring and NestJS send null as an empty body.
  validate(reply?.schema, data ?? null, "body", label, response);
  if (response.ok) return { data, response };
  throw new ApiError("status", `${label}: ${response.status} ${response.statusText}`.trim(), { response, body: data });
}

async function exchange(operation: Operation, input: Input, options: Choices, label: string): Promise<Answer> {
  const limit = options.timeout ?? defaults.timeout ?? TIMEOUT_MILLISECONDS;
  const outer = options.signal ?? defaults.signal;
  outer?.throwIfAborted();
  const controller = new AbortController();
  const { signal } = controller;
  const abort = () => controller.abort(outer?.reason);
  const expire = () => controller.abort(new ApiError("timeout", `${label}: no answer within ${limit} ms.`));
  const timer = limit > 0 && limit <= MAX_MILLISECONDS ? setTimeout(expire, limit) : undefined;
  outer?.addEventListener("abort", abort);
  // A function that supplies a credential does not get the signal, so it is raced against this promise.
  const aborted = new Promise<never>((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  let stage: "request" | "network" = "request";
  try {
    const request = await Promise.race([prepare(operation, input, options, label), aborted]);
    stage = "network";
    const answer = deliver(request, options, signal).then((response) => read(operation, response, label));
    return await Promise.race([answer, aborted]);
  } catch (cause) {
    signal.throwIfAborted();
    throw cause instanceof ApiError ? cause : new ApiError(stage, `${label}: ${reasonOf(cause)}`, { cause });
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener("abort", abort);
  }
}

function asCall<Data, Failed>(answer: Promise<Answer>): Call<Data, Failed> {
  const body = answer.then(({ data }) => data as Data);
  const settled = async () => {
    try {
      return { ok: true as const, data: await body, response: (await answer).response };
    } catch (error) {
      if (error instanceof ApiError) return { ok: false as const, error: error as Failed, response: error.response };
      throw error;
    }
  };
  return Object.assign(body, { settled });
}

export function send<Data, Failed>(input: Input = {}, options: Choices = {}, operation: Operation): Call<Data, Failed> {
  return asCall(exchange(operation, input, options, `${operation.method} ${operation.path}`));
}

interface Query {
  field: string;
  query: string;
  variables?: Validator;
  result?: Validator;
}

async function ask({ field, query, ...schemas }: Query, variables: object, options: Options): Promise<Answer> {
  validate(schemas.variables, variables, "variables", field);
  const operation = { method: "POST", path: "", accept: "application/graphql-response+json, application/json" };
  const answer = await exchange(operation, { body: { query, variables } }, options, field).catch((error: unknown) => {
    if (!(error instanceof ApiError && error.kind === "status" && error.response)) throw error;
    return { data: error.body as unknown, response: error.response, error };
  });
  const { response } = answer;
  const body = (answer.data ?? {}) as { data?: Record<string, unknown> | null; errors?: GraphQLIssue[] };
  if (Array.isArray(body.errors) && body.errors.length) {
    throw new GraphQLError(`${field}: ${body.errors[0]?.message}`, response, { ...body, errors: body.errors });
  }
  if ("error" in answer) throw answer.error;
  const data = own(body.data ?? {}, field);
  if (data === undefined) throw new ApiError("response", `${field}: the response has no data.`, { response, body });
  validate(schemas.result, data, field, field, response);
  return { data, response };
}

export function graphql<Data, Failed>(variables: object = {}, options: Options = {}, query: Query): Call<Data, Failed> {
  return asCall(ask(query, variables, options));
}
