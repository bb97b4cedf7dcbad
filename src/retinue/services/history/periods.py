"""Reading the start of a period, as `--since` gives it."""

import re
from datetime import UTC, date, datetime, time, timedelta

from retinue.core.errors import UsageError

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}
_DAYS_AGO = {"today": 0, "yesterday": 1}
_EPOCH = datetime.fromtimestamp(0, UTC)


def start_of(since: str | datetime | timedelta) -> datetime:
    """Return the moment that a length of time, a day or a time stands for. Without a zone, it is local."""
    now = datetime.now(UTC)
    try:
        given = _parsed(since.strip()) if isinstance(since, str) else since
        moment = now - min(given, now - _EPOCH) if isinstance(given, timedelta) else given.astimezone(UTC)
    except (ValueError, OverflowError):
        hint = "Give one such as 30m, 12h, 7d, 2w, today, yesterday, 18:00, 2026-03-01 or 2026-03-01T18:00."
        raise UsageError("bad_usage", f"`{since}` is not a length of time or a date.", hint) from None
    if moment > now:
        raise UsageError("bad_usage", f"`{since}` is in the future.")
    return max(moment, _EPOCH)


def _parsed(text: str) -> datetime | timedelta:
    if length := re.fullmatch(r"(\d+(?:\.\d+)?)([smhdw])", text):
        return timedelta(**{_UNITS[length[2]]: float(length[1])})
    if text in _DAYS_AGO:
        return datetime.combine(date.today() - timedelta(_DAYS_AGO[text]), time())
    if clock := re.fullmatch(r"(\d\d?):(\d\d)", text):
        today = datetime.combine(date.today(), time(int(clock[1]), int(clock[2])))
        return today if today <= datetime.now() else today - timedelta(1)
    return datetime.fromisoformat(text)
