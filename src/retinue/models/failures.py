"""Turns a server's refusal into a failure that says whether to try again and what to do."""

import math
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from retinue.core.ports.models import FailureKind, ModelFailure
from retinue.models.endpoint import Endpoint
from retinue.models.json_text import decode, fix_surrogates
from retinue.models.limits import QUOTED_CHARACTERS, RETRY_AFTER_SECONDS

# Servers agree on neither statuses nor codes, so these match the codes and the message together.
_QUOTA = r"insufficient[_ ](quota|credit|balance)|credit balance|billing_|spend(ing)?[_ ]limit|usage limits"
_CONTEXT = (
    r"context[_ ](length|window|size|limit)|(prompt|input) is too long|request_too_large"
    r"|maximum (prompt length|number of tokens)|reduce the length"
)
_KEY = r"authentication_error|(invalid|incorrect|valid)[_ ]api[_ ]key|api[_ ]key[_ ](not valid|invalid)"
_MODEL = r"model_not_found|not_found_error.* model:|model.{0,200}(not found|not exist)|(unknown|valid) model"
_ECHO = (
    r"invalid .?signature.? in .?thinking|invalid .?data.? in .?redacted_thinking|invalid_encrypted_content"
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
        self.codes = [
            fields[name] for name in ("type", "code", "status") if isinstance(fields.get(name), str)
        ]
        self.text = str(fields.get("message") or fields.get("detail") or " ".join(self.codes))
        if isinstance(upstream := fields.get("metadata"), dict) and upstream.get("raw"):  # OpenRouter
            self.text += f": {upstream['raw']}"

    @property
    def concerns_echo(self) -> bool:
        """Whether the server no longer accepts reasoning that it once signed."""
        return self._matches(_ECHO)

    def failure(self, endpoint: Endpoint) -> ModelFailure:
        kind, cause, hint = self._diagnosis(endpoint)
        status = f" (HTTP {self.status})" if self.status else ""
        text = quoted(self.text, endpoint).rstrip(".")
        detail = f": {text}" if text else ""
        message = f"{endpoint.server} {cause}{status}{detail}. {hint}"
        return ModelFailure(
            kind, message, retry_after=_retry_after(self.headers) if kind == "transient" else None
        )

    def _diagnosis(self, endpoint: Endpoint) -> tuple[FailureKind, str, str]:
        """Return the kind of failure, its cause and the next step."""
        status = self.status
        if status and status < 400:
            return "rejected", "answered with a redirect", f"Set {endpoint.url_setting} to the final address."
        if status == 402 or self._matches(_QUOTA):
            return "rejected", "says that the quota is used up", "Add credit, or choose another model."
        if status not in (401, 429) and (status == 413 or self._matches(_CONTEXT)):
            return (
                "context",
                "found the request too long",
                "Start afresh, or choose a model with more context.",
            )
        if status in (408, 409, 429) or (status and status >= 500) or _should_retry(self.headers):
            return "transient", "is busy or failing", "Try again later."
        if status == 407:
            return "rejected", "needs a password for the proxy", "Put it in the proxy's URL."
        if status in (401, 403) or self._matches(_KEY):
            if endpoint.key:
                return "auth", "refused the key", f"Check {endpoint.key_variable} and what it may use."
            return "auth", "wants a key", f"Set {endpoint.key_variable or 'api_key_env for this model'}."
        if self._matches(_MODEL):
            kind, _, model = endpoint.model.partition(":")
            hint = f"Run `ollama pull {model}`." if kind == "ollama" else "Check the model's name."
            return "rejected", f"does not know the model `{model}`", hint
        if status in (404, 405):
            hint = f"Check the model's name and {endpoint.url_setting}, which usually ends in /v1."
            return "rejected", f"has no such API under {endpoint.url.path or '/'}", hint
        if status or self._matches(_REQUEST):
            return "rejected", "refused the request", f"Check the settings of {endpoint.model}."
        return "transient", "failed during its reply", "Try again later."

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


def _retry_after(headers: Mapping[str, str]) -> float | None:
    """Return the seconds that the server asks to wait, if it does.

    The wait is infinite if the server wants no retry, which leaves the decision to the user.
    """
    from email.utils import mktime_tz, parsedate_tz

    if _should_retry(headers) is False:
        return math.inf
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if (seconds := float(headers[name]) * unit) >= 0:
                return min(seconds, RETRY_AFTER_SECONDS)
    with suppress(ValueError, OverflowError):
        if date := parsedate_tz(headers.get("retry-after", "")):
            return min(max(0.0, mktime_tz(date) - time.time()), RETRY_AFTER_SECONDS)
    return None
