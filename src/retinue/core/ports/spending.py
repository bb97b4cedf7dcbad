"""The interface through which a driver asks for, and accounts for, requests to a model."""

from typing import Protocol

from retinue.core.runs.events import Fact
from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.usage import Account, Charge, Usage


class Spending(Protocol):
    """A run's caps and accounts. Any method but `charge` may raise `Stop`."""

    @property
    def patience(self) -> float:
        """The longest pause in seconds that is worth sitting out, rather than stopping with a hold."""
        ...

    def is_stated(self, limit: str) -> bool:
        """Return whether someone has set this limit for the run or for an ancestor."""
        ...

    def require_available(self, account: Account, model: str) -> None:
        """Stop if the run can wait, and others are known to wait for this account and model."""
        ...

    def require_room(self, account: Account) -> None:
        """Stop if a cap that applies to this account is reached."""
        ...

    async def reserve(self, estimate: Charge, most: Usage) -> str:
        """Wait until a request fits under every cap, record that it is under way, and return its id.

        `most` is all that it can use. `estimate` is charged if the process dies before it has ended.
        """
        ...

    def charge(self, charge: Charge | None, *facts: Fact, settles: str | None = None, turns: int = 0) -> None:
        """Record events and what a request has cost, and end the reservation that it `settles`."""
        ...

    def note_reply(self, account: Account, model: str, real_model: str) -> None:
        """Record who has answered the run, and wake the runs that wait for that account and model."""
        ...

    def hold(self, kind: HoldKind, account: Account, model: str, seconds: float | None) -> Hold:
        """Return the hold for a vendor's refusal. `seconds` is how long it has asked to wait, if it has."""
        ...
