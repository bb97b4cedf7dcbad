// What callers see of the client: its settings and its errors.

import type { Credentials, ServerVariables } from "./api.js";
import type { Issue, Status } from "./wire.js";

type Awaitable<Value> = Value | Promise<Value>;
type HeaderValues = Record<string, string | undefined>;

/** For one call, or for all of them through `configure`. The rest goes to `fetch`. */
export interface Options extends Omit<RequestInit, "body" | "headers" | "method" | "redirect" | "signal"> {
  /** By default, the first server in the API's document. */
  baseUrl?: string | undefined;
  /** For the placeholders in that server's address. */
  variables?: ServerVariables | undefined;
  /** By security scheme. A function is asked at each call, with the scopes that the operation needs. */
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
  /** A call that it aborts rejects with its reason. */
  signal?: AbortSignal | null | undefined;
  fetch?: ((url: string, init: RequestInit) => Promise<Response>) | undefined;
}

/** What `configure` has set. */
export const defaults: Options = {};

/** Sets defaults for all calls. Those that it does not name stay. */
export function configure(options: Options): void {
  Object.assign(defaults, options);
}

/**
 * - `status`: the server answered with a status other than 2XX.
 * - `graphql`: it answered with `errors`.
 * - `request`: nothing was sent, because the input or the options are at fault.
 * - `response`: the answer cannot be read, or does not fit its schema.
 * - `network`, `timeout`: no whole answer came.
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
  /** 0 unless the kind is `status` or `graphql`. */
  readonly status: Code;
  readonly body: Body;
  /** Where one came. Its body has been read. */
  readonly response: Response | undefined;
  /** What a validator found. */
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
  /** What the server could still resolve. */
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
  /** The body with its response, or else the typed error. It rejects only when the call is aborted. */
  settled(): Promise<Settled<Data, Failed>>;
};
