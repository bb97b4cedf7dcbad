"""The functions that verify and parse the webhooks that an API sends."""

from typing import Any

from retinue.codegen.authoring import Api, Member, NotSupported, Operation, Projection, Snippet, indented
from retinue.codegen.generators.pydantic import has_decimal_numbers
from retinue.codegen.generators.python_client.constants import INFO, optional
from retinue.codegen.generators.python_http.annotations import choices_of, typing
from retinue.codegen.generators.python_http.publishing import runtime
from retinue.codegen.lang.python import INDENT, LANGUAGE

_FUNCTIONS = '''\
"""The body of any of the API's webhooks."""


def parse_webhook(
    payload: bytes | str,
    headers: Mapping[str, str],
    secret: str | Sequence[str],
    *,
    tolerance: float = WEBHOOK_SECONDS,
    strict: bool = False,
) -> WebhookEvent:
    """Verify a request as `verify_webhook` does, and return its event."""
    verify_webhook(payload, headers, secret, tolerance=tolerance)
    return parse_unverified_webhook(payload, strict=strict)


def parse_unverified_webhook(payload: bytes | str, *, strict: bool = False) -> WebhookEvent:
    """Return the event in a body, whoever sent it. Raises `ValueError` if it is not JSON."""
    event: WebhookEvent = reader(WebhookEvent, strict=strict)({parse}(payload))
    return event'''


class WebhookBody(Member):
    """The types of one webhook's body. They are built apart from the others', so that it fails alone."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Operation) -> str:
        return subject.name.pascal

    def render(self, subject: Operation) -> Snippet:
        return " | ".join(_choices(self, subject))


class Webhooks(Projection[Api]):
    """The union `WebhookEvent`, and the functions that return one."""

    generator, language = INFO, LANGUAGE

    @staticmethod
    def identifier(subject: Api) -> str:
        return "WebhookEvent"

    @staticmethod
    def export_path(subject: Api) -> str:
        return "client/_webhooks.py"

    def render(self, subject: Api) -> Snippet:
        self.export(self.export_path(subject), "parse_webhook", "parse_unverified_webhook")
        optional(self, "_signatures", "verify_webhook")
        runtime(self, "limits", "WEBHOOK_SECONDS")
        runtime(self, "reading", "reader")
        parse = runtime(
            self, "bodies", "parse_precise_json" if has_decimal_numbers(self.document) else "parse_json"
        )
        self.register("collections.abc", "Mapping")
        self.register("collections.abc", "Sequence")
        choices = dict.fromkeys(
            choice for one in subject.operations if one.webhook for choice in _choices(self, one)
        )
        union = indented("\n| ".join(sorted(choices, key="None".__eq__)), INDENT)
        return f"WebhookEvent: {typing(self, 'TypeAlias')} = (\n{union}\n)\n{_FUNCTIONS.format(parse=parse)}"


def _choices(projection: Projection[Any], operation: Operation) -> list[Snippet]:
    for payload in projection.document.wire(operation).bodies:
        if payload.medium == "json" and not payload.framing:
            model = payload.model
            return choices_of(projection, model, model.schema) if model else [typing(projection, "Any")]
    raise NotSupported("The webhook has no JSON body.")
