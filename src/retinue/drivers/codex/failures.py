"""What Codex's errors mean, and when its quota resets."""

import re
from contextlib import suppress
from datetime import datetime, timedelta

from retinue.core.ports.turns import ProviderFailure
from retinue.drivers.external.session import SessionContext
from retinue.models.amounts import count_of
from retinue.system.jsonrpc import Message

_STATUSES = {"unauthorized": 401, "internalServerError": 500}
_STATUSES |= dict.fromkeys(["serverOverloaded", "flexUnavailable", "policyCapacityUnavailable"], 503)
_STATUSES |= dict.fromkeys(["rateLimitExceeded", "usageLimitExceeded"], 429)
_STATUSES |= {f"{owner}SpendLimitExceeded": 402 for owner in ("apiKey", "project", "organization")}
# Codex has one code for a quota that resets and for one that does not.
_NO_CREDIT = re.compile(r"^Quota exceeded|out of credits|spend cap|^To use Codex with your ChatGPT plan")
_UNREACHABLE = re.compile(r"error sending request|stream disconnected|request timed out|Connection failed")
_RESET = re.compile(r"try again at (?:(\w{3} \d+)\w\w(, \d{4}) )?(\d+):(\d\d) ([AP])M", re.IGNORECASE)


class Failures:
    def __init__(self, context: SessionContext) -> None:
        self._context = context
        self._resets: dict[str, int] = {}
        """When each of the account's limits that is used up resets."""

    def note_limits(self, snapshot: Message) -> None:
        for name in ("primary", "secondary"):
            if window := snapshot.get(name):
                is_used_up = window["usedPercent"] >= 100
                key = f"{snapshot.get('limitId')} {name}"
                self._resets[key] = count_of(window.get("resetsAt")) if is_used_up else 0

    def of_turn(self, error: Message) -> ProviderFailure:
        info, message = error.get("codexErrorInfo"), error["message"]
        if message.startswith("Reconnecting"):
            message = error.get("additionalDetails") or message
        if isinstance(info, dict):
            statuses = (each.get("httpStatusCode") for each in info.values() if isinstance(each, dict))
            return self._context.turn_error(message, next(statuses, None) or 503)
        if info == "other" and _UNREACHABLE.match(message):
            return self._context.turn_error(message, 503)
        if info != "usageLimitExceeded":
            return self._context.turn_error(message, _STATUSES.get(str(info)))
        resets_at = max(self._resets.values(), default=0) or _reset_in(message)
        is_for_good = not resets_at and _NO_CREDIT.search(message)
        return self._context.turn_error(message, 402 if is_for_good else 429, resets_at)

    def of_request(self, message: str) -> ProviderFailure:
        """Return the failure of a request to Codex, which on a login first asks its vendor for a route."""
        if re.search(r"routing discovery (failed|timed out|unauthorized)", message):
            return self._context.turn_error(message, 401 if "unauthorized" in message else 503)
        return self._context.turn_error(message)


def _reset_in(message: str) -> float | None:
    """Return the end of the minute that a message names in local time, with a date unless it is today's."""
    if found := _RESET.search(message):
        with suppress(ValueError):
            day = datetime.strptime(found[1] + found[2], "%b %d, %Y") if found[1] else datetime.now()
            hour = int(found[3]) % 12 + (12 if found[5].upper() == "P" else 0)
            minute = day.replace(hour=hour, minute=int(found[4]), second=0, microsecond=0)
            return (minute + timedelta(minutes=1)).timestamp()
    return None
