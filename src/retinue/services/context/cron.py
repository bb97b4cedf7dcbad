"""The occurrences of a cron expression."""

from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import pairwise
from typing import TypeAlias
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from retinue.core.errors import UsageError

_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
CRON_HINT = 'It has minute, hour, day, month and weekday, as in "30 2 * * 1-5".'
Spans: TypeAlias = tuple[tuple[datetime, datetime], ...]
_MOST_SPANS = 16


def next_after(cron: str, timezone: str, moment: datetime) -> datetime | None:
    """Return the first occurrence after `moment`, or None if there is none.

    A fixed time that daylight saving skips occurs just after the change, and a repeated one occurs once.
    """
    try:
        occurrences = CronSim(_NICKNAMES.get(cron.strip(), cron), moment.astimezone(_zone(timezone)))
        return next((utc for each in occurrences if (utc := each.astimezone(UTC)) > moment), None)
    except CronSimError as error:
        raise UsageError(
            "bad_cron", f"`{cron}` is not a cron expression: {str(error).lower()}.", CRON_HINT
        ) from None


class Timetable:
    """Remembers which occurrences were handled, so that none fires twice however the clock jumps.

    An occurrence lasts until the next, so one that fires late is the last of those that were missed.
    """

    def __init__(self, cron: str, timezone: str, handled: Spans) -> None:
        self._next = partial(next_after, cron, timezone)
        self.handled = handled

    def due_after(self, now: datetime) -> datetime | None:
        """Return the first occurrence after `now` that has not been handled."""
        due = self._next(now)
        while due and (end := self._end_of_span(due)):
            due = end
        return due

    def take(self, due: datetime, now: datetime) -> bool:
        """Mark the last occurrence up to `now` as handled. Return False if it already was."""
        if self._end_of_span(now):
            return False
        if end := self._next(now):
            self.handled = _joined([*self.handled, (due if self._next(due) == end else now, end)])
        return True

    def _end_of_span(self, moment: datetime) -> datetime | None:
        """Return the end of the span that holds the last occurrence up to `moment`, if one does."""
        until = self._next(moment)
        return next((end for start, end in self.handled if until and start < until <= end), None)


def _joined(spans: list[tuple[datetime, datetime]]) -> Spans:
    """Join the spans that touch. If too many are left, the shortest gap counts as handled too."""
    spans.sort()
    while gaps := [(later[0] - earlier[1], at) for at, (earlier, later) in enumerate(pairwise(spans))]:
        gap, at = min(gaps)
        if gap > timedelta() and len(spans) <= _MOST_SPANS:
            break
        spans[at : at + 2] = [(spans[at][0], max(spans[at][1], spans[at + 1][1]))]
    return tuple(spans)


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        place = name.rpartition("/")[2].replace(" ", "_").casefold()
        near = sorted(zone for zone in available_timezones() if zone.rpartition("/")[2].casefold() == place)
        hint = f"Did you mean `{near[0]}`?" if near else "Give one such as Europe/Paris or UTC."
        raise UsageError("bad_timezone", f"There is no time zone {name!a}.", hint) from None
