// Sends GraphQL queries.

import { ApiError, type Call, type ErrorKind, type Options } from "./client.js";
import { json, redirects } from "./request.js";
import { failure, readJson, send, type Exchange, type Operation, type Read, type Step } from "./transport.js";
import { own } from "./wire.js";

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
    super("graphql", message, { status: response.status, response, body });
    this.errors = body.errors;
    this.data = body.data ?? null;
  }
}

/** The errors of a GraphQL operation. Comparing `kind` narrows it. */
export type GraphQLFailure<Data> = GraphQLError<Data> | (ApiError & { kind: Exclude<ErrorKind, "graphql"> });

export interface Query {
  name: string;
  /** The root field whose value is the result. Without one, the result is all of `data`. */
  field?: string;
  query: string;
  repeatable?: boolean;
  /** Steps that see the variables as the input's `body`. */
  write?: Step[];
  check?: (exchange: Exchange, response: Response, value: unknown) => void;
}

export function raiseErrors(exchange: Exchange, response: Response, body: unknown): void {
  const { errors } = Object(body) as { errors?: GraphQLIssue[] };
  if (!Array.isArray(errors) || !errors.length) return;
  const { message } = failure(exchange, "graphql", "", { body: errors });
  throw new GraphQLError(message, response, { ...(body as object), errors });
}

/** Returns the result that an answer holds, or throws its errors. */
export function resultOf(exchange: Exchange, response: Response, body: unknown, { field, check }: Query): unknown {
  raiseErrors(exchange, response, body);
  if (!response.ok) return body;
  const { data } = Object(body) as { data?: Record<string, unknown> | null };
  const value = data && typeof data === "object" ? (field ? own(data, field) : data) : undefined;
  if (value === undefined) throw failure(exchange, "response", "the response has no data", { response, body });
  check?.(exchange, response, value);
  return value;
}

export function post<Data, Failed>(
  variables: object,
  options: Options,
  { name, field, query, check, ...rest }: Query,
  reading: Pick<Operation, "accept" | "read" | "parse">,
): Call<Data, Failed> {
  const wrap: Step = (exchange) => (exchange.input = { body: { query, operationName: name, variables } });
  const operation = { method: "POST", path: "", label: field ?? name, finish: [wrap, json, redirects()] };
  return send({ body: variables }, options, { ...operation, ...reading, ...rest });
}

export function ask<Data, Failed>(variables: object = {}, options: Options = {}, query: Query): Call<Data, Failed> {
  const read: Read = async (exchange, response) =>
    resultOf(exchange, response, await readJson(exchange, response), query);
  return post(variables, options, query, { accept: "application/graphql-response+json, application/json", read });
}
