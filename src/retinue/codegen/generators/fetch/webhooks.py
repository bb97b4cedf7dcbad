"""The type of the webhooks' payloads, and the functions that verify and parse them."""

from retinue.codegen.authoring import (
    Api,
    Document,
    Member,
    NotSupported,
    Operation,
    Payload,
    Projection,
    Snippet,
    Union,
    indented,
)
from retinue.codegen.generators.fetch.api import INFO
from retinue.codegen.generators.fetch.publishing import free_name, use
from retinue.codegen.generators.typescript_wire import (
    bigint_places,
    body_type,
    integer_places,
    union,
    use_bigints,
    validation_code,
    with_dates,
)
from retinue.codegen.lang.typescript import INDENT, LANGUAGE, literal

_FUNCTIONS = """\
export { WebhookVerificationError } from "./signatures.js";

/** The payload of any of the API's webhooks. */
export type WebhookEvent =%(type)s;

/**
 * Returns a webhook's payload, if it was signed with `secret` at most `tolerance` seconds (300) from now.
 * Otherwise it rejects with a `WebhookVerificationError`. `body` is the request's, exactly as it arrived.
 */
export async function %(verify)s(
  body: $signatures.RawBody,
  headers: $signatures.ReceivedHeaders,
  secret: string,
  options?: { tolerance?: number | undefined },
): Promise<WebhookEvent> {
  await $signatures.verify(body, headers, secret, options?.tolerance);
  return %(parse)s(body);
}

/** Returns a webhook's payload without checking who sent it. */
export function %(parse)s(body: $signatures.RawBody): WebhookEvent {
%(steps)s
  return event as WebhookEvent;
}"""


def _payload(document: Document, webhook: Operation) -> Payload:
    """Return a webhook's JSON body. Raises `NotSupported` if it has none."""
    for payload in document.wire(webhook).bodies:
        if payload.medium == "json" and not payload.framing:
            return payload
    raise NotSupported("Only a webhook with a JSON body is parsed.")


class FetchWebhook(Member):
    """The type of one webhook's payload."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return subject.name.pascal

    def render(self, subject: Operation) -> Snippet:
        return body_type(self, _payload(self.document, subject))


class FetchWebhooks(Projection[Api]):
    """The file `webhooks.ts`. Its subject has the webhooks alone."""

    generator = INFO
    language = LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "WebhookEvent"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "fetch/webhooks.ts"

    def render(self, subject: Api) -> Snippet:
        payloads = [_payload(self.document, webhook) for webhook in subject.operations]
        models = [payload.model for payload in payloads if payload.model]
        either = Union("", False, None, tuple(model.schema for model in models))
        places = bigint_places(self, either)
        parse = f"{use_bigints(self)}.parser({places})" if places else ""
        if integers := integer_places(self, [either]):
            parse = f"{use(self, 'integers')}.around({', '.join(filter(None, [literal(integers), parse]))})"
        parse = with_dates(self, "parser", either, parse)
        steps = [f"const event: unknown = {parse or 'JSON.parse'}({use(self, 'signatures')}.textOf(body));"]
        if self.options.strict and len(models) == len(payloads):
            steps.append(validation_code(self, models, "event"))
        return _FUNCTIONS % {
            "type": union(list(dict.fromkeys(self.embed(FetchWebhook, one) for one in subject.operations))),
            "verify": free_name(self.document, "verifyWebhook"),
            "parse": free_name(self.document, "parseUnverifiedWebhook"),
            "steps": indented("\n".join(steps), INDENT),
        }
