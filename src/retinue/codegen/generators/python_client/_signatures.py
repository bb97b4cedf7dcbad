"""Verifies webhooks that are signed as Standard Webhooks specifies."""

import base64
import hmac
import re
import time
from collections.abc import Mapping, Sequence

from ..python_http.runtime.limits import WEBHOOK_SECONDS

_HEADERS = ("webhook-id", "webhook-timestamp", "webhook-signature")


class WebhookVerificationError(ValueError):
    """A webhook was not signed with the secret, or not recently."""


def verify_webhook(
    payload: bytes | str,
    headers: Mapping[str, str],
    secret: str | Sequence[str],
    *,
    tolerance: float = WEBHOOK_SECONDS,
) -> None:
    """Raise `WebhookVerificationError` unless a request was signed with `secret`, or one of several.

    `payload` is the body exactly as it arrived. Its time may be `tolerance` seconds from now.
    """
    if not isinstance(payload, bytes | str):
        raise TypeError("The payload must be the body as it arrived, in bytes, since that is what is signed.")
    keys = list(map(_key, secret if isinstance(secret, list | tuple) else [secret]))
    given = {name.lower(): text.strip() for name, text in headers.items()}
    if missing := [name for name in _HEADERS if not given.get(name)]:
        raise WebhookVerificationError(f"The header `{missing[0]}` is missing.")
    identifier, timestamp, signatures = (given[name] for name in _HEADERS)
    if not re.fullmatch("[0-9]{1,15}", timestamp) or abs(time.time() - int(timestamp)) > tolerance:
        raise WebhookVerificationError(f"The webhook's time is not within {tolerance:g} seconds of now.")
    signed = _bytes(f"{identifier}.{timestamp}.") + _bytes(payload)
    expected = [b"v1," + base64.b64encode(hmac.digest(key, signed, "sha256")) for key in keys]
    if not any(hmac.compare_digest(one, other) for one in _bytes(signatures).split() for other in expected):
        raise WebhookVerificationError("No signature matches the payload and the secret.")


def _bytes(value: bytes | str) -> bytes:
    return value if isinstance(value, bytes) else value.encode(errors="surrogatepass")


def _key(secret: object) -> bytes:
    text = secret.strip().removeprefix("whsec_").rstrip("=") if isinstance(secret, str) else ""
    if not re.fullmatch("[A-Za-z0-9+/]+", text) or len(text) % 4 == 1:
        raise ValueError("A webhook's secret must be base64, which may follow `whsec_`.")
    return base64.b64decode(text + "=" * (-len(text) % 4))
