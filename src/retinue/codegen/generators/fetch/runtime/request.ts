// The steps that write a request. `path`, `query` and `json` are for the usual cases, and need little code.

import * as encoding from "./encoding.js";
import { failure, page, setHeader, type Step } from "./transport.js";
import { own, type Slots } from "./wire.js";

function scalar(name: string, value: unknown): string {
  const plain = value instanceof Date ? value.toJSON() : value;
  if (typeof plain === "object" || (typeof plain === "number" && !isFinite(plain))) {
    throw new Error(`\`${name}\` is no scalar.`);
  }
  return encoding.percent(`${plain}`);
}

/** Fills in path parameters that are scalars. */
export const path: Step = (exchange) =>
  (exchange.path = exchange.path.replace(/\{(.+?)\}/g, (_, name: string) => {
    const written = scalar(name, (exchange.input.path as Record<string, unknown> | undefined)?.[name] ?? "");
    if (/^\.{0,2}$/.test(written)) throw new Error(`\`${name}\` is empty, "." or "..".`);
    return written;
  }));

/** Writes query parameters that are scalars, or lists of them with a field for each. */
export const query: Step = (exchange) => {
  for (const [name, value] of Object.entries(exchange.input.query ?? {})) {
    for (const one of [value].flat()) {
      if (one !== undefined && one !== null) exchange.query.push(`${encoding.percent(name)}=${scalar(name, one)}`);
    }
  }
};

export const json: Step = (exchange) => {
  if (exchange.input.body === undefined) return;
  exchange.body = encoding.json(exchange.input.body);
  setHeader(exchange, "Content-Type", "application/json");
};

/** Removes the body's `readOnly` properties. */
export const mask =
  (masked: (value: unknown) => unknown): Step =>
  (exchange) =>
    (exchange.input = { ...exchange.input, body: masked(exchange.input.body) });

/** Adds the query that the document has in the operation's path. */
export const fixedQuery =
  (text: string): Step =>
  (exchange) =>
    exchange.query.push(text);

export const styledPath =
  (slots?: Slots): Step =>
  (exchange) =>
    (exchange.path = encoding.path(exchange.path, exchange.input.path, slots));

export const styledQuery =
  (slots?: Slots): Step =>
  (exchange) =>
    (exchange.query = exchange.query.concat(encoding.pairs(exchange.input.query, slots)));

export const headers =
  (slots?: Slots): Step =>
  (exchange) => {
    for (const [name, text] of encoding.headers(exchange.input.headers, slots)) setHeader(exchange, name, text);
  };

/** Joins the caller's own `Cookie` header, the parameters and the credentials. */
export const cookies =
  (slots?: Slots): Step =>
  (exchange) => {
    const pairs = [...encoding.pairs(exchange.input.cookies, slots), ...(exchange.cookies ?? [])];
    const given = exchange.headers.get("Cookie");
    if (pairs.length) setHeader(exchange, "Cookie", (given ? [given, ...pairs] : pairs).join("; "));
  };

/** Asks for the media type that the caller chose. */
export const accept: Step = (exchange) =>
  exchange.options.accept && setHeader(exchange, "Accept", exchange.options.accept);

/** Explains what is missing where the document's server is relative, as only a browser can complete it. */
export const needsServer: Step = ({ options }) => {
  if (!page() && !/^\w+:/.test(options.baseUrl ?? "")) {
    throw new TypeError("The server's address is no whole URL. Give one with `configure({ baseUrl })`.");
  }
};

/** Uses a server that is the operation's own, or that has variables, unless the caller gave an address. */
export const server =
  (url: string, usual?: Record<string, string>): Step =>
  (exchange) => {
    const given: Record<string, string | undefined> = { ...exchange.defaults.variables, ...exchange.options.variables };
    const filled = (whole: string, name: string) => own(given, name) ?? own(usual, name) ?? whole;
    exchange.options.baseUrl ??= url.replace(/\{([^{}]+)\}/g, filled);
  };

function asGet(init: RequestInit): RequestInit {
  const headers = new Headers(init.headers);
  headers.delete("Content-Type");
  return { ...init, method: "GET", headers, body: null };
}

/**
 * Handles the redirects of a request that may have an effect. A 303, or a POST's 302 that is declared, leads to a GET.
 * Any redirect shows that the request arrived, so a later 429 is no reason to send it again.
 */
export const redirects =
  (expects302?: boolean): Step =>
  (exchange) => {
    const { options, method } = exchange;
    const { fetch: perform = fetch } = options;
    let tryThatGets: unknown; // each try has a signal of its own
    options.fetch = async (url, init) => {
      const isGet = tryThatGets === init.signal;
      const response = await perform(url, isGet ? asGet(init) : init);
      const { status, redirected } = response;
      const isPost = method === "POST" && !isGet;
      if (status === 303 || (isPost && status === 302 && expects302)) tryThatGets = init.signal;
      else if (isPost && (status === 301 || status === 302)) {
        // The address has moved, and the answer to a GET there would pass for the write's.
        await response.body?.cancel();
        throw failure(exchange, "status", status, { status, response });
      }
      if (!exchange.repeatable && (redirected || (status >= 300 && status < 400))) options.maxRetries = 0;
      return response;
    };
  };

/** Returns a random UUID. `crypto.randomUUID` is missing on pages without HTTPS. */
export function uuid(): string {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  const marked = bytes.map((byte, at) => (at === 6 ? (byte & 0x0f) | 0x40 : at === 8 ? (byte & 0x3f) | 0x80 : byte));
  const hex = Array.from(marked, (byte) => byte.toString(16).padStart(2, "0")).join("");
  return hex.replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

/** Gives the call an idempotency key unless it has one, which makes it safe to repeat. */
export const idempotent =
  (name: string): Step =>
  (exchange) => {
    if (!exchange.headers.get(name)) setHeader(exchange, name, uuid());
    exchange.repeatable = true;
  };
