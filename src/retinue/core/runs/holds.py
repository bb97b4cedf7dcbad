"""Why a run cannot go on for now, although nothing is wrong with its work."""

from datetime import datetime
from enum import StrEnum

from msgspec import Struct


class HoldKind(StrEnum):
    QUOTA = "quota"
    """The vendor's rate limit or quota is used up."""
    OUTAGE = "outage"
    """The vendor is overloaded, failing or out of reach."""
    ACCOUNT = "account"
    """The key or login is missing or refused, or the account has no credit."""
    SETUP = "setup"
    """The worker lacks something else that the run needs, such as a program or a folder."""
    DAILY_COST = "daily_cost"
    WORKER_COST = "worker_cost"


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
        return self.kind in (HoldKind.QUOTA, HoldKind.OUTAGE, HoldKind.ACCOUNT)
