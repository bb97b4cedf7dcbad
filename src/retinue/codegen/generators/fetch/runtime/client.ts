// What callers see of the client: its settings and its errors.

import type { Credentials, ServerVariables } from "./api.js";
import type { Bytes, Issue, Status } from "./wire.js";

type Awaitable<Value> = Value | Promise<Value>;
type HeaderValues = Record<string, string | undefined>;

/** Options for one call, or for all calls through `configure`. Any others are passed to `fetch`. */
export interface Options extends Omit<RequestInit, "body" | "headers" | "method" | "redirect" | "signal"> {
  /** By default, the first server in the API's document. */
  baseUrl?: string | undefined;
  /** Values for the placeholders in that server's address. */
  variables?: ServerVariables | undefined;
  /** Credentials by security scheme. A function is called for each call, with the operation's scopes. */
  auth?: {
    [Name in keyof Credentials]?:
      | Credentials[Name]
      | ((scopes: readonly string[]) => Awaitable<Credentials[Name] | undefined>)
      | undefined;
  };
  /** `undefined` removes a header. */
  headers?: HeaderValues | (() => Awaitable<HeaderValues>) | undefined;
  /** Milliseconds to wait for the response, and then for its body or next chunk: 30,000 by default, 0 for ever. */
  timeout?: number | undefined;
  /** How often a failed request may be sent again, if that is safe. 2 by default. */
  maxRetries?: number | undefined;
  /** Aborts the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | null | undefined;
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
  /** The defaults for this call, in place of those that `configure` has set. */
  defaults?: Options | undefined;
}

/** The defaults that `configure` has set. */
export const defaults: Options = {};

/** Sets defaults for all calls. Options that are not given keep their values. */
export function configure(options: Options): void {
  Object.assign(defaults, options);
}

/**
 * - `status`: the server answered with a status other than 2XX.
 * - `graphql`: it answered with `errors`.
 * - `stream`: it sent an error in place of a stream's next item.
 * - `request`: nothing was sent, because the input or the options are at fault.
 * - `response`: the answer cannot be read, or does not fit its schema.
 * - `network`, `timeout`: no complete response arrived.
 */
export type ErrorKind = "status" | "graphql" | "stream" | "request" | "response" | "network" | "timeout";

export interface Details {
  status?: number;
  response?: Response | undefined;
  body?: unknown;
  issues?: readonly Issue[];
  cause?: unknown;
}

export interface ApiError<Code, Body> {
  cause?: unknown;
}

/** Why a call failed. */
export class ApiError<Code extends number = number, Body = unknown> extends Error {
  declare readonly kind: ErrorKind;
  /** The HTTP status, or 0 unless the kind is `status` or `graphql`. */
  declare readonly status: Code;
  declare readonly body: Body;
  /** The response, if one arrived. Its body has already been read. */
  declare readonly response: Response | undefined;
  /** The problems that a validator found. */
  declare readonly issues: readonly Issue[];

  constructor(kind: ErrorKind, message: string, details?: Details) {
    super(message);
    Object.assign(this, { name: "ApiError", kind, status: 0, issues: [] }, details);
  }
}

type Codes<Key> = Key extends `${infer First extends number}XX` ? Status<First> : Key & number;
type Matched<Key, All> = Key extends number
  ? Key
  : Key extends "default"
    ? Exclude<Status<3 | 4 | 5>, Codes<All>>
    : Exclude<Codes<Key>, All>;
type Unmatched<All> = 0 | ("default" extends All ? never : Matched<"default", All>);

/** The errors of an operation, given its bodies by status. Comparing `status` narrows `body`. */
export type Failure<Bodies> =
  | { [Key in keyof Bodies]: ApiError<Matched<Key, keyof Bodies> & number, Bodies[Key]> }[keyof Bodies]
  | ApiError<Unmatched<keyof Bodies>>;

export type Settled<Data, Failed, Declared = unknown> =
  | { ok: true; data: Data; error?: undefined; response: Response; headers: Declared }
  | { ok: false; data?: undefined; error: Failed; response: Response | undefined; headers?: undefined };

/** A promise of the success body. `Declared` has the response headers that the API's document describes. */
export type Call<Data, Failed = ApiError, Declared = unknown> = Promise<Data> & {
  /** Resolves to the body with its response, or to the typed error. It rejects only when the call is aborted. */
  settled(): Promise<Settled<Data, Failed, Declared>>;
  /** Resolves to a successful response with its body unread. Use it at once, in place of awaiting the call. */
  raw(): Promise<Response>;
};

/** Items that arrive one by one. Leaving the loop early, or calling `return()`, closes the connection. */
export interface Stream<Item> extends AsyncIterableIterator<Item> {
  return(): Promise<IteratorResult<Item>>;
}

/** The items of all pages. A page is fetched when the loop reaches it. */
export interface Items<Item, Page> extends AsyncIterable<Item> {
  pages(): AsyncIterableIterator<Page>;
}

/** What can be sent as bytes. A stream can be sent only once, so its call is not retried. */
export type Upload = Bytes | ReadableStream<Uint8Array>;
