"""The occurrences of a cron expression."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from retinue.core.errors import UsageError

_NICKNAMES = {"@hourly": "0 * * * *", "@daily": "0 0 * * *", "@weekly": "0 0 * * 0", "@monthly": "0 0 1 * *"}
CRON_HINT = 'It has minute, hour, day, month and weekday, as in "30 2 * * 1-5".'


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


def _zone(name: str) -> ZoneInfo:
    try:
        return ZoneInfo(name)
    except (LookupError, ValueError, OSError):
        place = name.rpartition("/")[2].replace(" ", "_").casefold()
        near = sorted(zone for zone in available_timezones() if zone.rpartition("/")[2].casefold() == place)
        hint = f"Did you mean `{near[0]}`?" if near else "Give one such as Europe/Paris or UTC."
        raise UsageError("bad_timezone", f"There is no time zone {name!a}.", hint) from None
