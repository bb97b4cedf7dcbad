"""Whether a request is sent again, and when."""

import random
import re
import time

import httpx2

from ..python_http.runtime.limits import FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS, RETRY_AFTER_SECONDS

_PASSING_STATUSES = (408, 429, 500, 502, 503, 504)
_PASSING_ERRORS = (httpx2.TimeoutException, httpx2.NetworkError, httpx2.RemoteProtocolError)
_NEVER_SENT = (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.PoolTimeout)
_NUMBER = re.compile(r"[0-9]+(?:\.[0-9]+)?")


def wait_after_error(error: httpx2.TransportError, retries: int, *, is_repeatable: bool) -> float | None:
    """Return the seconds to wait before the next try, or None if there must be none."""
    return _backoff(retries) if isinstance(error, _PASSING_ERRORS if is_repeatable else _NEVER_SENT) else None


def wait_after_response(response: httpx2.Response, retries: int, *, is_repeatable: bool) -> float | None:
    """Return the seconds to wait before the next try, or None if there must be none."""
    if response.status_code not in (_PASSING_STATUSES if is_repeatable else (429,)):
        return None
    asked = _asked_wait(response.headers)
    if asked is None:
        return _backoff(retries)
    return asked if asked <= RETRY_AFTER_SECONDS else None


def _backoff(retries: int) -> float:
    return min(FIRST_WAIT_SECONDS * 2.0 ** min(retries, 32), LONGEST_WAIT_SECONDS) * random.uniform(0.75, 1)


def _asked_wait(headers: httpx2.Headers) -> float | None:
    if _NUMBER.fullmatch(milliseconds := headers.get("retry-after-ms", "")):
        return float(milliseconds) / 1000
    if _NUMBER.fullmatch(text := headers.get("retry-after", "")):
        return float(text)
    from email.utils import mktime_tz, parsedate_tz

    try:
        date = parsedate_tz(text)
        return max(0, mktime_tz(date) - time.time()) if date else None
    except (ValueError, OverflowError):
        return None
