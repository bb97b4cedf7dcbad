// Checks requests and responses against their schemas.

import { ApiError } from "./client.js";
import { uuid } from "./request.js";
import type { Exchange, Step } from "./transport.js";
import { forType, masked, type Group, type Payload, type Validator } from "./wire.js";

/** Throws if `value` does not fit. It is part of the `response` if one is given, and else of the request. */
function check({ label }: Exchange, schema: Validator, value: unknown, place: string, response?: Response): void {
  const result = schema.safeParse(value);
  if (result.success) return;
  const kind = response ? "response" : "request";
  const issues = result.error.issues.map((issue) => ({ ...issue, path: [place, ...issue.path] }));
  const first = issues.slice(0, 3).map((issue) => `${issue.path.map(String).join(".")}: ${issue.message}`);
  const message = `${label}: the ${kind} does not fit its schema. ${first.join("; ")}`;
  throw new ApiError(kind, message, { issues, ...(response && { response, body: value }) });
}

/** Checks the parameters. `key` names a required header that the client fills in with a UUID. */
export const parameters =
  (schemas: Partial<Record<Group, Validator>>, key?: string): Step =>
  (exchange) => {
    for (const [group, schema] of Object.entries(schemas)) {
      const values: Record<string, unknown> = { ...exchange.input[group as Group] };
      if (key && group === "headers") values[key] ??= uuid();
      check(exchange, schema, values, group);
    }
  };

export const body =
  (isRequired: boolean, ...payloads: Payload[]): Step =>
  (exchange) => {
    const { body: given, contentType } = exchange.input;
    if (given === undefined && isRequired) throw new TypeError("The body is missing.");
    const payload = contentType ? forType(payloads, contentType) : payloads[0];
    if (given !== undefined && payload?.schema) check(exchange, payload.schema, masked(payload, given), "body");
  };

/** Returns a check of a response's body. Spring and NestJS send null as an empty one. */
export const reply =
  (schema: Validator, place = "body") =>
  (exchange: Exchange, response: Response, value: unknown) =>
    check(exchange, schema, value ?? null, place, response);

/** Checks the variables of a GraphQL query. */
export const variables =
  (schema: Validator): Step =>
  (exchange) =>
    check(exchange, schema, exchange.input.body, "variables");
