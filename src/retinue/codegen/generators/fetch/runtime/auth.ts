// Sends credentials. An operation imports only the kinds that it accepts.

import { percent } from "./encoding.js";
import { resolved, setHeader, type Exchange, type Step } from "./transport.js";
import { own } from "./wire.js";

/** Puts a credential into the request. */
export type Kind = (exchange: Exchange, credential: any, scopes: readonly string[]) => unknown;
type Requirement = [scheme: string, kind: Kind, scopes?: string[]];

export const bearer: Kind = (exchange, token) => setHeader(exchange, "Authorization", `Bearer ${token}`);

export const basic: Kind = (exchange, { username, password }: { username: string; password: string }) => {
  if (username.includes(":")) throw new TypeError("The user name of basic authentication cannot hold a colon.");
  const bytes = new TextEncoder().encode(`${username}:${password}`);
  setHeader(exchange, "Authorization", `Basic ${btoa(String.fromCharCode(...bytes))}`);
};

export const header =
  (name: string): Kind =>
  (exchange, key) => {
    setHeader(exchange, name, `${key}`);
    if (name.toLowerCase() !== "authorization") exchange.redirect = "error";
  };

export const query =
  (name: string): Kind =>
  (exchange, key) => {
    const pair = `${percent(name)}=${percent(key)}`;
    exchange.query.push(pair);
    (exchange.keys ??= []).push(pair);
    // An error has its response, whose address would take the key into logs.
    const { fetch: perform = fetch } = exchange.options;
    exchange.options.fetch = async (url, init) => {
      const response = await perform(url, init);
      const value = response.url.replace(/\?([^#]*)/, (_, search: string) => {
        const others = search.split("&").filter((one) => one !== pair);
        return others.length ? `?${others.join("&")}` : "";
      });
      return Object.defineProperty(response, "url", { value, configurable: true });
    };
  };

export const cookie =
  (name: string): Kind =>
  (exchange, key) =>
    (exchange.cookies ??= []).push(`${percent(name)}=${percent(key)}`);

/** Sends the credential of an operation's only scheme, if the caller has it. */
export const only =
  (scheme: string, kind: Kind, scopes: string[] = []): Step =>
  async (exchange) => {
    const credential = await resolved({ ...exchange.defaults.auth, ...exchange.options.auth }[scheme as never], scopes);
    if (credential) await kind(exchange, credential, scopes);
  };

/** Sends the credentials of the first alternative for which the caller has them all. */
export const first =
  (...alternatives: Requirement[][]): Step =>
  async (exchange) => {
    const sources: Record<string, unknown> = { ...exchange.defaults.auth, ...exchange.options.auth };
    for (const requirements of alternatives) {
      if (!requirements.every(([scheme]) => own(sources, scheme))) continue;
      const found = await Promise.all(requirements.map(([scheme, , scopes = []]) => resolved(sources[scheme], scopes)));
      if (!found.every(Boolean)) continue;
      for (const [at, [, kind, scopes = []]] of requirements.entries()) await kind(exchange, found[at], scopes);
      return;
    }
  };
