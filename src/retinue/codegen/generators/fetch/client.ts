// What callers see of the client: its settings and its errors.

import type { Credentials, ServerVariables } from "./api.js";
import type { Issue, Status } from "./wire.js";

type Awaitable<Value> = Value | Promise<Value>;
type HeaderValues = Record<string, string | undefined>;

/** Options for one call, or for all calls through `configure`. Any others are passed to `fetch`. */
export interface Options extends Omit<RequestInit, "body" | "headers" | "method" | "redirect" | "signal"> {
  /** By default, the first server in the API's document. */
  baseUrl?: string | undefined;
  /** Values for the placeholders in that server's address. */
  variables?: ServerVariables | undefined;
  /** Credentials by security scheme. A function is called for each request, with the operation's scopes. */
  auth?: {
    [Name in keyof Credentials]?:
      | Credentials[Name]
      | ((scopes: readonly string[]) => Awaitable<Credentials[Name] | undefined>)
      | undefined;
  };
  /** `undefined` removes a header. */
  headers?: HeaderValues | (() => Awaitable<HeaderValues>) | undefined;
  /** Milliseconds for the whole call, reading included. 30,000 by default, and 0 for no limit. */
  timeout?: number | undefined;
  /** Aborts the call, which then rejects with the signal's reason. */
  signal?: AbortSignal | null | undefined;
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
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
 * - `request`: nothing was sent, because the input or the options are at fault.
 * - `response`: the answer cannot be read, or does not fit its schema.
 * - `network`, `timeout`: no complete response arrived.
 */
export type ErrorKind = "status" | "graphql" | "request" | "response" | "network" | "timeout";

interface Details {
  response?: Response;
  body?: unknown;
  issues?: readonly Issue[];
  cause?: unknown;
}

/** Why a call failed. */
export class ApiError<Code extends number = number, Body = unknown> extends Error {
  override readonly name: string = "ApiError";
  readonly kind: ErrorKind;
  /** The HTTP status, or 0 unless the kind is `status` or `graphql`. */
  readonly status: Code;
  readonly body: Body;
  /** The response, if one arrived. Its body has already been read. */
  readonly response: Response | undefined;
  /** The problems that a validator found. */
  readonly issues: readonly Issue[];

  constructor(kind: ErrorKind, message: string, { response, body, issues = [], cause }: Details = {}) {
    super(message, cause === undefined ? {} : { cause });
    this.kind = kind;
    this.status = (response && (kind === "status" || kind === "graphql") ? response.status : 0) as Code;
    this.body = body as Body;
    this.response = response;
    this.issues = issues;
  }
}

export interface GraphQLIssue {
  message: string;
  path?: (string | number)[];
  locations?: { line: number; column: number }[];
  extensions?: Record<string, unknown>;
}

/** A GraphQL server answered with `errors`. */
export class GraphQLError<Data = unknown> extends ApiError {
  override readonly name: string = "GraphQLError";
  declare readonly kind: "graphql";
  readonly errors: GraphQLIssue[];
  /** The partial data that the server could still resolve. */
  readonly data: Data | null;

  constructor(message: string, response: Response, body: { errors: GraphQLIssue[]; data?: Data | null }) {
    super("graphql", message, { response, body });
    this.errors = body.errors;
    this.data = body.data ?? null;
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

/** The errors of a GraphQL operation. Comparing `kind` narrows it. */
export type GraphQLFailure<Data> = GraphQLError<Data> | (ApiError & { kind: Exclude<ErrorKind, "graphql"> });

export type Settled<Data, Failed> =
  | { ok: true; data: Data; error?: undefined; response: Response }
  | { ok: false; data?: undefined; error: Failed; response: Response | undefined };

/** A promise of the success body. */
export type Call<Data, Failed = ApiError> = Promise<Data> & {
  /** Resolves to the body with its response, or to the typed error. It rejects only when the call is aborted. */
  settled(): Promise<Settled<Data, Failed>>;
};
