// Gets tokens by OAuth 2's client credentials flow, and keeps each until shortly before it expires.

import { server } from "./api.js";
import { basic, bearer, type Kind } from "./auth.js";
import { ApiError } from "./client.js";
import { percent } from "./encoding.js";
import { failure, page, send, setHeader, type Exchange, type Step } from "./transport.js";

interface ClientCredentials {
  clientId: string;
  clientSecret: string;
  /** By default, the scopes that the operation needs. */
  scopes?: readonly string[] | undefined;
}

const MARGIN_SECONDS = 60;
const MAX_TOKENS = 1000;

interface Entry {
  token: Promise<string>;
  /** When to stop using the token, in milliseconds since 1970. */
  until: number;
}

/** By address, credentials and scopes. An entry is made when its request starts, so that calls share that. */
const entries = /* @__PURE__ */ new Map<string, Entry>();

type Grant = { access_token?: unknown; expires_in?: unknown } | undefined;

/** Asks for a token, with the credentials in a header or else in the form. Neither follows a redirect. */
function request(exchange: Exchange, url: string, client: ClientCredentials, isInForm: boolean): Promise<Grant> {
  const { fetch: perform = fetch, timeout, maxRetries } = exchange.options;
  const write: Step = (own) => {
    const form = new URLSearchParams({ grant_type: "client_credentials" });
    if (client.scopes?.length) form.set("scope", client.scopes.join(" "));
    if (isInForm) {
      form.set("client_id", client.clientId);
      form.set("client_secret", client.clientSecret);
    } else {
      basic(own, { username: percent(client.clientId), password: percent(client.clientSecret) }, []);
    }
    own.body = `${form}`;
    own.options.fetch = async (to, init) => {
      if (to !== own.url.href) throw new ApiError("request", "The token's address redirects.");
      return perform(to, { ...init, redirect: "manual" });
    };
    setHeader(own, "Content-Type", "application/x-www-form-urlencoded");
  };
  const operation = { method: "POST", path: "", label: "OAuth", accept: "application/json", repeatable: true };
  return send({}, { defaults: {}, baseUrl: url, timeout, maxRetries }, { ...operation, write: [write] });
}

async function grant(exchange: Exchange, url: string, client: ClientCredentials): Promise<Grant> {
  try {
    return await request(exchange, url, client, false).catch((error: ApiError) => {
      if (error.status !== 400 && error.status !== 401) throw error;
      return request(exchange, url, client, true);
    });
  } catch (error) {
    // The error has no body or cause, since a server may repeat the secret in any spelling.
    const { kind, status, body, message } = error as ApiError<number, { error?: unknown } | undefined>;
    const code = /^(in|un|access_)[a-z_]{1,30}$/.test(`${body?.error}`) ? ` ${body?.error}` : "";
    const reason = kind === "status" ? `${status}${code}` : kind === "response" ? "The answer is no JSON." : message;
    throw failure(exchange, "request", `no token was granted: ${reason}`);
  }
}

function entryFor(exchange: Exchange, url: string, client: ClientCredentials): Entry {
  const key = JSON.stringify([url, client.clientId, client.clientSecret, [...(client.scopes ?? [])].sort()]);
  const known = entries.get(key);
  if (known && Date.now() < known.until) return known;

  async function fetched(): Promise<string> {
    const { access_token: token, expires_in: given } = (await grant(exchange, url, client)) ?? {};
    if (!token || typeof token !== "string") throw failure(exchange, "request", "the answer has no `access_token`.");
    const seconds = parseFloat(`${given}`);
    if (seconds >= 0) entry.until = Date.now() + 1000 * (seconds - Math.min(MARGIN_SECONDS, seconds / 2));
    return token;
  }

  const entry: Entry = { token: fetched(), until: Infinity };
  entry.token.catch(() => (entry.until = 0));
  entries.delete(key);
  if (entries.size === MAX_TOKENS) entries.delete(entries.keys().next().value!);
  entries.set(key, entry);
  return entry;
}

/** Sends a token as it is, or one that client credentials get from `tokenUrl`. That one is replaced once on a 401. */
export const token =
  (tokenUrl: string): Kind =>
  async (exchange, credential: string | ClientCredentials, scopes) => {
    if (typeof credential === "string") return void bearer(exchange, credential, scopes);
    if (!credential.clientId || !credential.clientSecret) throw new TypeError("`clientId` or `clientSecret` is missing.");
    const client = { ...credential, scopes: credential.scopes ?? scopes };
    const url = new URL(tokenUrl, new URL((exchange.options.baseUrl ?? server) || "/", page())).href;
    const entry = entryFor(exchange, url, client);
    const sent = await entry.token;
    bearer(exchange, sent, scopes);

    const options = { ...exchange.options };
    const { fetch: perform = fetch } = options;
    let isRenewed = false;
    exchange.options.fetch = async (to, init) => {
      const response = await perform(to, init);
      const headers = new Headers(init.headers);
      if (response.status !== 401 || isRenewed || headers.get("Authorization") !== `Bearer ${sent}`) return response;
      isRenewed = true;
      entry.until = 0;
      // Only the next call gains if the body is used up, or if a write has arrived and the browser was redirected.
      if (init.body instanceof ReadableStream || (response.redirected && !exchange.repeatable)) return response;
      await response.body?.cancel();
      bearer(exchange, await entryFor({ ...exchange, options }, url, client).token, scopes);
      headers.set("Authorization", exchange.headers.get("Authorization")!);
      return perform(to, { ...init, headers });
    };
  };
