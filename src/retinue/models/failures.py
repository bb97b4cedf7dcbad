"""Turns a server's refusal into a failure that says whether to try again and what to do."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from retinue.core.ports.models import FailureKind, ModelFailure
from retinue.core.runs.transcript import ToolCall
from retinue.models.endpoint import Endpoint
from retinue.models.json_text import decode, encode, fix_surrogates
from retinue.models.limits import QUOTED_CHARACTERS
from retinue.models.resets import wait_named_in

# Servers agree on neither statuses nor codes, so these match the codes and the message together.
_CREDIT = (
    r"insufficient[_ ](quota|credit|balance)|credit balance|billing_|spend(ing)?[_ ](limit|cap)|usage limits"
)
_QUOTA = r"rate_limit|usage_limit_reached|resource_exhausted"
# No wait lets a request through that is larger than a whole minute's allowance.
_ABOVE_RATE = r"request too large for"
# The server has checked the model's call itself.
_BAD_CALL = r"tool_use_failed|output_parse_failed|tool call validation failed"
_CONTEXT = (
    r"context[_ ](length|window|size|limit)|(prompt|input) is too long|request_too_large"
    r"|maximum (prompt length|number of tokens)|reduce the length"
)
_KEY = r"authentication_error|(invalid|incorrect|valid)[_ ]api[_ ]key|api[_ ]key[_ ](not valid|invalid)"
_MODEL = r"model_not_found|not_found_error.* model:|model.{0,200}(not found|not exist)|(unknown|valid) model"
_ECHO = (
    r"invalid .?signature.? in .?thinking|invalid .?data.? in .?redacted_thinking|invalid_encrypted_content"
    r"|(corrupted|invalid) thought.signature"
)
_REQUEST = r"invalid_(request|prompt|argument)|permission_error|not_found_error|_policy|data_residency"


class Refusal(Exception):
    """An error from the server, sent either with an HTTP error status or inside a successful response."""

    def __init__(
        self, body: Any, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        if isinstance(body, bytes):
            try:
                body = decode(body)
            except ValueError:
                body = excerpt(body)
        if isinstance(body, list) and body:  # Gemini
            body = body[0]
        if isinstance(body, dict):
            body = body.get("error") or body
        fields = body if isinstance(body, dict) else {"message": body}
        code = fields.get("code")
        self.status = status or (code if isinstance(code, int) and 400 <= code < 600 else None)
        self.headers = headers or {}
        self._fields = fields
        self.codes = [
            fields[name] for name in ("type", "code", "status") if isinstance(fields.get(name), str)
        ]
        self.text = str(
            fields.get("message") or fields.get("Message") or fields.get("detail") or " ".join(self.codes)
        )
        if isinstance(upstream := fields.get("metadata"), dict) and upstream.get("raw"):  # OpenRouter
            self.text += f": {upstream['raw']}"

    @property
    def concerns_echo(self) -> bool:
        """Whether the server no longer accepts reasoning that it once signed."""
        return self._matches(_ECHO)

    @property
    def bad_call(self) -> ToolCall | None:
        """The call that the model wrote, if the server has refused it as malformed."""
        if not self._matches(_BAD_CALL):
            return None
        written = fix_surrogates(str(self._fields.get("failed_generation") or self.text))
        with suppress(ValueError, LookupError, TypeError):
            call = decode(written.encode())
            return ToolCall("", str(call["name"]), encode(call["arguments"]).decode())
        name = re.search(r'(?:"name": ?"|<function=)([\w.-]{1,64})', written)
        return ToolCall("", name[1] if name else "unknown", written)

    @property
    def kind(self) -> FailureKind:
        status = self.status
        if status and status < 400:
            return "rejected"
        if status == 402 or self._matches(_CREDIT):
            return "credit"
        is_too_long = status not in (401, 429) and (status == 413 or self._matches(_CONTEXT))
        if is_too_long or self._matches(_ABOVE_RATE):
            return "context"
        if status == 429 or (not status and self._matches(_QUOTA)):
            return "quota"
        if status in (408, 409) or (status and status >= 500) or _should_retry(self.headers):
            return "transient"
        if status in (401, 403) or self._matches(_KEY):
            return "auth"
        return "rejected" if status or self._matches(f"{_MODEL}|{_REQUEST}") else "transient"

    @property
    def retry_after(self) -> float | None:
        """The seconds that the server asks to wait, if it does.

        They are infinite if it wants no retry and names no time, which leaves the decision to the user.
        """
        named = wait_named_in(self.headers, self._fields, self.text[:QUOTED_CHARACTERS])
        return math.inf if named is None and _should_retry(self.headers) is False else named

    def failure(self, endpoint: Endpoint) -> ModelFailure:
        cause, hint = self._diagnosis(endpoint)
        status = f" (HTTP {self.status})" if self.status else ""
        text = quoted(self.text, endpoint).rstrip(".")
        detail = f": {text}" if text else ""
        message = f"{endpoint.server} {cause}{status}{detail}. {hint}"
        will_pass = self.kind in ("quota", "transient")
        return ModelFailure(self.kind, message, retry_after=self.retry_after if will_pass else None)

    def _diagnosis(self, endpoint: Endpoint) -> tuple[str, str]:
        """Return the failure's cause and the next step."""
        status = self.status
        match self.kind:
            case "credit":
                return "says that the account has no credit left", "Add credit, or choose another model."
            case "context":
                return "found the request too long", "Start afresh, or choose a model with more context."
            case "quota":
                return "says that a rate limit or quota is reached", "Try again later."
            case "transient":
                return "is busy or failing" if status else "failed during its reply", "Try again later."
            case "auth" if endpoint.key:
                return "refused the key", f"Check {endpoint.key_variable} and what it may use."
            case "auth":
                return "wants a key", f"Set {endpoint.key_variable or 'api_key_env for this model'}."
        if status and status < 400:
            return "answered with a redirect", f"Set {endpoint.url_setting} to the final address."
        if status == 407:
            return "needs a password for the proxy", "Put it in the proxy's URL."
        if self._matches(_MODEL):
            kind, _, model = endpoint.model.partition(":")
            hint = f"Run `ollama pull {model}`." if kind == "ollama" else "Check the model's name."
            return f"does not know the model `{model}`", hint
        if status in (404, 405):
            hint = f"Check the model's name and {endpoint.url_setting}, which usually ends in /v1."
            return f"has no such API under {endpoint.url.path or '/'}", hint
        return "refused the request", f"Check the settings of {endpoint.model}."

    def _matches(self, pattern: str) -> bool:
        return re.search(pattern, " ".join([*self.codes, self.text[:QUOTED_CHARACTERS]]).lower()) is not None


def excerpt(content: bytes) -> str:
    """Return what is worth quoting from a body that is not JSON."""
    text = content.decode(errors="replace").strip()
    if not text.startswith("<"):
        return text
    title = re.search(r"<title>([^<]*)", text, re.IGNORECASE)
    return f"an HTML page titled {title[1].strip()}" if title else "an HTML page"


def quoted(text: str, endpoint: Endpoint) -> str:
    """Return a server's message as one short line, without the key, which some servers echo."""
    if endpoint.key:
        text = re.sub(rf"(?<![a-zA-Z]){re.escape(endpoint.key)}(?![a-zA-Z])", "[key]", text)
    line = " ".join(fix_surrogates(text[:QUOTED_CHARACTERS]).split())
    return "".join(filter(str.isprintable, line)) + ("…" if len(text) > QUOTED_CHARACTERS else "")


def _should_retry(headers: Mapping[str, str]) -> bool | None:
    """Return the `x-should-retry` header, with which Anthropic and OpenAI may overrule the status."""
    return {"true": True, "false": False}.get(headers.get("x-should-retry", ""))
