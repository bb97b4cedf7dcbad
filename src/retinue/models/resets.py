"""Finding out from a refusal how long to wait. Each vendor says it in its own way."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any

from retinue.models.limits import RETRY_AFTER_SECONDS

_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_PART = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[smhd])")
_IN_PROSE = re.compile(rf"(?:retry|try again|reset) (?:in|after) ((?:{_PART.pattern})+)", re.IGNORECASE)


def wait_named_in(headers: Mapping[str, str], error: Mapping[str, Any], message: str) -> float | None:
    """Return the seconds to wait by the most exact source, or None if the refusal names none."""
    sources: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: _until(_http_date(headers["retry-after"])),
        lambda: _subscription_reset(headers),
        lambda: _until(float(error["resets_at"])),
        lambda: float(error["resets_in_seconds"]),
        lambda: max(_duration(each["retryDelay"]) for each in error["details"] if "retryDelay" in each),
        lambda: _duration(_IN_PROSE.findall(message)[0][0]),
        lambda: _exhausted_limits(headers),
    ]
    for source in sources:
        with suppress(LookupError, TypeError, ValueError, OverflowError):
            if (seconds := source()) >= 0:
                return min(seconds, RETRY_AFTER_SECONDS)
    return None


def _subscription_reset(headers: Mapping[str, str]) -> float:
    """Anthropic names a subscription's next reset in every reply, whatever has failed."""
    if headers.get("anthropic-ratelimit-unified-status", "rejected") != "rejected":
        raise ValueError
    return _until(float(headers["anthropic-ratelimit-unified-reset"]))


def _exhausted_limits(headers: Mapping[str, str]) -> float:
    """Return the latest reset among the rate limits that have nothing remaining."""
    exhausted = [name for name in headers if re.search("ratelimit.*remaining", name) and headers[name] == "0"]
    return max(_reset(headers[name.replace("remaining", "reset")]) for name in exhausted)


def _reset(text: str) -> float:
    """Read a moment, a duration, or a Unix time in seconds or milliseconds."""
    if "T" in text:
        return _until(datetime.fromisoformat(text).timestamp())
    if _PART.search(text):
        return _duration(text)
    number = float(text)
    return number if number < 1e9 else _until(number / 1000 if number > 1e11 else number)


def _duration(text: str) -> float:
    if not (parts := _PART.findall(text.lower())):
        raise ValueError
    return sum(float(amount) * _UNITS[unit] for amount, unit in parts)


def _http_date(text: str) -> float:
    from email.utils import mktime_tz, parsedate_tz

    if not (date := parsedate_tz(text)):
        raise ValueError
    return mktime_tz(date)


def _until(moment: float) -> float:
    return max(0.0, moment - time.time())
