// Sends GraphQL queries.

import { ApiError, type Call, type ErrorKind, type Options } from "./client.js";
import { json, redirects } from "./request.js";
import { failure, readJson, send, type Exchange, type Read, type Step } from "./transport.js";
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

interface Query {
  field: string;
  query: string;
  repeatable?: boolean;
  /** Steps that see the variables as the input's `body`. */
  write?: Step[];
  check?: (exchange: Exchange, response: Response, value: unknown) => void;
}

export function ask<Data, Failed>(
  variables: object = {},
  options: Options = {},
  { field, query, check, ...rest }: Query,
): Call<Data, Failed> {
  const wrap: Step = (exchange) => (exchange.input = { body: { query, variables } });
  const read: Read = async (exchange, response) => {
    const body = await readJson(exchange, response);
    const { data, errors } = Object(body) as { data?: Record<string, unknown> | null; errors?: GraphQLIssue[] };
    if (Array.isArray(errors) && errors.length) {
      const { message } = failure(exchange, "graphql", "", { body: errors });
      throw new GraphQLError(message, response, { ...(body as object), errors });
    }
    if (!response.ok) return body;
    const value = own(data ?? {}, field);
    if (value === undefined) throw failure(exchange, "response", "the response has no data", { response, body });
    check?.(exchange, response, value);
    return value;
  };
  const accept = "application/graphql-response+json, application/json";
  const operation = { method: "POST", path: "", label: field, accept, finish: [wrap, json, redirects()], read };
  return send({ body: variables }, options, { ...operation, ...rest });
}
