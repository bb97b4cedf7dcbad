"""Why a run cannot go on for now, although nothing is wrong with its work."""

import re
from datetime import UTC, datetime
from enum import StrEnum

from msgspec import Struct


class HoldKind(StrEnum):
    QUOTA = "quota"
    """The vendor's rate limit or quota is used up."""
    OVERLOAD = "overload"
    OUTAGE = "outage"
    """The vendor is failing or out of reach. The request itself may be the cause."""
    ACCOUNT = "account"
    """The key or login is missing or refused, or the account has no credit."""
    SETUP = "setup"
    """The worker lacks something else that the run needs, such as a program or a folder."""
    DAILY_COST = "daily_cost"
    WORKER_COST = "worker_cost"

    def refined_by(self, message: str) -> "HoldKind":
        """Return `OVERLOAD` for an outage whose message says so. No status tells the two apart everywhere."""
        is_overload = re.search(r"overload|at capacity|high demand|\b529\b", message, re.IGNORECASE)
        return HoldKind.OVERLOAD if self is HoldKind.OUTAGE and is_overload else self


class Hold(Struct, frozen=True):
    """What a run waits for."""

    kind: HoldKind
    until: datetime | None = None
    """When it is worth trying again, if that is known."""
    scope: str = ""
    """What the runs that wait for the same thing share, such as an account and a model."""

    @property
    def needs_person(self) -> bool:
        return self.kind in (HoldKind.ACCOUNT, HoldKind.SETUP)

    @property
    def is_vendors(self) -> bool:
        """Whether another model or agent might not meet it."""
        return self.kind in (HoldKind.QUOTA, HoldKind.OVERLOAD, HoldKind.OUTAGE, HoldKind.ACCOUNT)


def soonest_first(hold: Hold | None) -> tuple[bool, bool, datetime]:
    """Return a key that puts what passes by itself first, and what is no hold last."""
    return (
        not hold,
        bool(hold and hold.needs_person),
        (hold and hold.until) or datetime.max.replace(tzinfo=UTC),
    )
