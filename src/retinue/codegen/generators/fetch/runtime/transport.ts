// Performs a call: its address, redirects, retries and time limit, and the reading of JSON.
// All else is a step that an operation lists, so that a bundle has only what its operations use.

import { server, USER_AGENT } from "./api.js";
import { ApiError, defaults as configured, type Call, type Details, type ErrorKind, type Options } from "./client.js";
import type { Group, Parse } from "./wire.js";

export type Input = Partial<Record<Group, object | undefined>> & { body?: unknown; contentType?: string | undefined };
export type Step = (exchange: Exchange) => unknown;
export type Read = (exchange: Exchange, response: Response) => Promise<unknown>;
/** The options of one call. `last` is for the client's own use. */
export type Choices = Options & { accept?: string | undefined; last?: Step };

export interface Operation {
  method: string;
  path: string;
  /** What errors call the operation, if not its method and path. */
  label?: string;
  accept?: string;
  /** Whether the request may be sent again when its outcome is unknown. */
  repeatable?: boolean;
  /** The steps that write the parameters and credentials. */
  write?: Step[];
  /** The steps that follow the call's own headers, such as the one that writes the body. */
  finish?: Step[];
  /** Reads the body of a response with any status. By default it is JSON, which `parse` reads. */
  read?: Read;
  parse?: Parse;
  /** Reads the response headers that the document describes. */
  declared?: (response: Response) => unknown;
}

/** A call in progress. Its steps may change any of this. */
export interface Exchange extends Operation {
  input: Input;
  /** The call's options, filled in from `defaults`. */
  options: Choices;
  defaults: Options;
  query: string[];
  cookies?: string[];
  /** The pairs of `query` that are credentials. */
  keys?: string[];
  /** It is set before the `finish` steps. */
  url: URL;
  headers: Headers;
  body?: string | Blob | ReadableStream | undefined;
  /** Set if a credential is in a header that a browser would take to another origin. */
  redirect?: "error";
  raw?: boolean;
  response: Response;
  /** The current try's signal, the controller that ends it, and the timer of its current wait. */
  signal: AbortSignal;
  controller: AbortController;
  timer?: ReturnType<typeof setTimeout>;
}

/** The address of the page or worker, if this is a browser. */
export const page = (): string | undefined => (globalThis as { location?: { href: string } }).location?.href;

const headerOf = (response: Response | undefined, name: string) => response?.headers.get(name) ?? "";

/** Returns the words of an error, or the server's own from a body. HTML is no message. */
function explanation(value: any): string | undefined {
  // FastAPI lists each problem with its location.
  if (value?.[0]?.loc) value = value.map((one: any) => `${[one.loc].flat().join(".")}: ${one.msg}`).join("; ");
  if (typeof value === "string") return value.replace(/^\s*<.*|\p{C}+/gsu, " ").trim().slice(0, 300);
  return ["cause", "message", "error_description", "detail", "msg", "error", "title", "errors", "body", 0]
    .map((key) => value?.[key] && explanation(value[key]))
    .find(Boolean);
}

/** Returns an error whose message ends with what its cause or else its body says. */
export const failure = ({ label }: Exchange, kind: ErrorKind, summary: string | number, details?: Details) =>
  new ApiError(kind, [label, summary, explanation(details)].filter(Boolean).join(": "), details);

/** Waits for `work`, which need not heed the signal, until the try is aborted or runs out of time. */
export const wait = <Value>(exchange: Exchange, work: Promise<Value>, limit = exchange.options.timeout ?? 30_000) =>
  new Promise<Value>((resolve, reject) => {
    const { signal } = exchange;
    const expire = () => exchange.controller.abort(failure(exchange, "timeout", `no answer in ${limit} ms`));
    work.then(resolve, reject);
    signal.throwIfAborted();
    signal.onabort = () => reject(signal.reason);
    // No timer can wait 2^31 milliseconds.
    if (limit > 0 && limit < 2 ** 31) exchange.timer = setTimeout(expire, limit);
  }).finally(() => clearTimeout(exchange.timer));

/** Sets or removes a header. The error omits the text, since it may be a secret. */
export function setHeader({ headers }: Exchange, name: string, text: string | undefined): void {
  if (text === undefined) return headers.delete(name);
  if (/[^ -~]/.test(text)) throw new Error(`\`${name}\` is not printable ASCII.`);
  headers.set(name, text);
}

const withHeaders =
  (source: Options["headers"]): Step =>
  async (exchange) => {
    const headers = await resolved(source);
    for (const name in headers) setHeader(exchange, name, headers[name]);
  };

/** Returns a setting, which may be given as a function. */
export const resolved = (source: unknown, scopes?: string[]) => (typeof source === "function" ? source(scopes) : source);

const address: Step = (exchange) => {
  const url = (exchange.url = new URL((exchange.options.baseUrl ?? server) || "/", page()));
  if (exchange.path) url.pathname = url.pathname.replace(/\/$/, "") + exchange.path;
  url.search = [url.search, ...exchange.query].filter(Boolean).join("&");
};

async function prepare(exchange: Exchange, given: Choices): Promise<void> {
  const steps = [
    withHeaders({ Accept: exchange.accept, "User-Agent": page() ? undefined : USER_AGENT }),
    withHeaders(exchange.defaults.headers),
    exchange.write,
    withHeaders(given.headers),
    address,
    exchange.finish,
    given.last,
  ];
  for (const step of steps.flat()) await step?.(exchange);
}

/** Returns the headers that cannot be secret, which are all that another origin gets. */
export const publicHeaders = (headers: Headers): Headers =>
  new Headers([...(headers as any)].filter(([name]) => /^(accept|content-type|range|user-agent)$/.test(name)));

/** Sends the request. `fetch` would take most headers to another origin, so only a browser follows redirects. */
async function deliver(exchange: Exchange): Promise<Response> {
  const { auth, defaults, timeout, fetch: perform = fetch, ...init } = exchange.options;
  const redirect = page() ? exchange.redirect : "manual";
  let { url, method, headers, body, signal } = exchange;
  for (let redirects = 0; ; redirects++) {
    const response = await wait(
      exchange,
      perform(url.href, { ...init, method, headers, body, signal, redirect } as RequestInit),
    );
    const location = /30[12378]/.test(`${response.status}`) && headerOf(response, "Location");
    const next = location && new URL(location, url);
    if (!next || redirects === 20 || !/^https?:/.test(next.href)) return response;
    await response.body?.cancel();
    if (next.origin !== url.origin) headers = publicHeaders(headers);
    url = next;
  }
}

/** Reads a success as JSON whatever its type, so that a login page cannot pass for data. An error may stay text. */
export const readJson: Read = async (exchange, response) => {
  const bytes = await wait(exchange, response.arrayBuffer());
  const charset = /charset="?([\w-]+)/i.exec(headerOf(response, "Content-Type"))?.[1];
  let body: string | undefined;
  try {
    body = new TextDecoder(charset, { fatal: response.ok }).decode(bytes);
    return body ? (exchange.parse ?? JSON.parse)(body) : undefined;
  } catch (cause) {
    if (response.ok) throw failure(exchange, "response", "unreadable body", { response, body, cause });
    return body;
  }
};

/** Returns the milliseconds to wait before the next try, or false if there must be none. */
function delay({ repeatable, options }: Exchange, { kind, response }: ApiError, retries: number): number | false {
  const after = headerOf(response, "Retry-After");
  const milliseconds = [
    parseFloat(headerOf(response, "retry-after-ms")),
    parseFloat(after) * 1000,
    Date.parse(after) - Date.now(),
    Math.min(500 * 2 ** retries, 8000) * (1 - Math.random() / 4),
  ].find(isFinite)!;
  const isSafe = (repeatable ? /408|429|50[0234]|network|timeout/ : /429/).test(`${response?.status ?? kind}`);
  return isSafe && retries < (options.maxRetries ?? 2) && milliseconds <= 60_000 && Math.max(milliseconds, 1);
}

async function perform(exchange: Exchange, given: Choices): Promise<unknown> {
  const { signal } = exchange.options;
  const begin = () => {
    signal?.throwIfAborted();
    const own = (exchange.controller = new AbortController()).signal;
    exchange.signal = signal ? AbortSignal.any([signal, own]) : own;
  };
  for (let retries = 0; ; retries++) {
    let stage: ErrorKind = "request";
    begin();
    try {
      if (!retries) await wait(exchange, prepare(exchange, given));
      stage = "network";
      const response = (exchange.response = await deliver(exchange));
      const { ok, status } = response;
      if (ok && exchange.raw) return;
      const body = await (exchange.read ?? readJson)(exchange, response);
      if (ok) return body;
      throw failure(exchange, "status", status, { status, response, body });
    } catch (cause) {
      begin();
      const error = cause instanceof ApiError ? cause : failure(exchange, stage, "", { cause });
      const pause = stage === "network" && delay(exchange, error, retries);
      if (!pause) throw error;
      // A pause is a wait for nothing, which the caller's signal can cut short.
      await wait(exchange, new Promise(() => {}), pause).catch(() => {});
    }
  }
}

export function send<Data, Failed, Declared>(
  input: Input = {},
  given: Choices = {},
  operation: Operation,
): Call<Data, Failed, Declared> {
  const defaults = given.defaults ?? configured;
  const options: Record<string, unknown> = { ...defaults };
  for (const name in given) options[name] = given[name as keyof Choices] ?? options[name];
  const exchange = {
    label: `${operation.method} ${operation.path}`,
    ...operation,
    input,
    options,
    defaults,
    query: [],
    headers: new Headers(),
  } as never as Exchange;
  const call = perform(exchange, given);
  return Object.assign(call, {
    settled: () =>
      call.then(
        (data) => ({ ok: true, data, response: exchange.response, headers: operation.declared?.(exchange.response) }),
        (error) => (error instanceof ApiError ? { ok: false, error, response: error.response } : call),
      ),
    raw() {
      exchange.raw = true;
      return call.then(() => exchange.response);
    },
  }) as Call<Data, Failed, Declared>;
}
