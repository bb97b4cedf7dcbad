"""The implementation of `Spending`: each request to a model is reserved before it is sent, then charged."""

import asyncio
import math
import os
import time
from datetime import UTC, datetime

from retinue.core import limits
from retinue.core.digests import digest_of
from retinue.core.errors import RetinueError
from retinue.core.ports.drivers import WorkerAttendant
from retinue.core.runs.events import Fact, ModelReplied, StateChanged, UsageReported
from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.run import Reason, State, Stop
from retinue.core.runs.usage import Account, Charge, Usage
from retinue.ledger import holds, spending
from retinue.ledger.spending import Reservation
from retinue.services.context import caps
from retinue.services.context.journal import Journal


class RunSpending:
    """The `Spending` of a run that this process executes. The protocol describes its methods."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._ledger = journal.app.ledger
        self._answered: tuple[Account, str, str] | None = None

    @property
    def patience(self) -> float:
        has_better_use = self._is_in_worker or self._journal.spec.fallback
        return limits.WORKER_PATIENCE_SECONDS if has_better_use else limits.PATIENCE_SECONDS

    def is_stated(self, limit: str) -> bool:
        return any(limit in each.spec.budget.stated for each in self._journal.ancestry)

    def require_available(self, account: Account, model: str) -> None:
        # A person who starts a run may know better, and finding out costs nothing.
        if self._is_in_worker and (other := holds.sleeper(self._ledger, _scope(account, model))):
            raise Stop(Reason.INTERRUPTED, holds.cause_of(self._ledger, other), hold=other.hold)

    def require_room(self, account: Account) -> None:
        self._journal.enforce("tokens", "cost")
        for cap in caps.caps_of(self._journal, account.payer) if account.payer != "free" else ():
            if cap.left <= 0:
                raise cap.stop()

    async def reserve(self, estimate: Charge, most: Usage) -> str:
        journal, ledger = self._journal, self._ledger
        if estimate.cost is None and self.is_stated("cost"):
            hint = "Give it a `price` in a [models.NAME] table of config.toml, or budget tokens instead."
            detail = f"No price is known for `{estimate.model}`, so the cost budget cannot be kept. {hint}"
            raise Stop(Reason.USAGE_UNKNOWN, detail)
        scopes = (*(each.run.id for each in journal.ancestry), *caps.pools_of(journal))
        request = Reservation(os.urandom(8).hex(), journal.run.id, scopes, estimate, most)
        while True:
            under_way = spending.parallel_reservations(ledger, request.run)
            # Only a run's further requests take up room, so only those can race with another process.
            is_further = any(each.run == request.run for each in under_way)
            if self._fits(request, under_way):
                with ledger.change(durable=False, exclusive=is_further):
                    if not is_further or self._fits(
                        request, spending.parallel_reservations(ledger, request.run)
                    ):
                        spending.reserve(ledger, request)
                        return request.id
            await asyncio.sleep(limits.CHANGE_POLL_SECONDS)

    def charge(self, charge: Charge | None, *facts: Fact, settles: str | None = None, turns: int = 0) -> None:
        journal = self._journal

        def account() -> None:
            if settles:
                spending.release(self._ledger, settles)
            if charge:
                spending.add(self._ledger, journal.run.id, charge, caps.pools_of(journal))

        journal.record(*facts, usage=(charge.usage if charge else Usage()) + Usage(turns=turns), also=account)

    def charge_lost(self) -> None:
        """Charge the requests that were under way when an earlier process died."""
        for lost in spending.reservations_of(self._ledger, self._journal.run.id):
            self.charge(lost.estimate, UsageReported.of(lost.estimate), settles=lost.id)

    def note_reply(self, account: Account, model: str, real_model: str) -> None:
        if self._answered != (account, model, real_model):
            self._answered = account, model, real_model
            scope = _scope(account, model)
            # Waking touches the rows of other trees.
            with self._ledger.change(durable=False, exclusive=holds.has_sleepers(self._ledger, scope)):
                spending.set_payer(self._ledger, self._journal.run.id, account.payer, real_model)
                holds.wake(self._ledger, scope)

    def hold(self, kind: HoldKind, account: Account, model: str, seconds: float | None) -> Hold:
        earlier = self._holds_in_a_row(kind)
        if kind is HoldKind.OUTAGE:
            if earlier + 1 >= limits.QUEUE_ATTEMPTS:
                return Hold(kind)
            return Hold(kind, _after(max(seconds or 0, limits.QUEUE_RETRY_SECONDS * 4**earlier)))
        backoff = min(limits.QUEUE_RETRY_SECONDS * 2 ** min(earlier, 16), limits.PROBE_SECONDS)
        # Some vendors name a minute for a quota that lasts all day.
        wait = max(seconds, backoff if earlier else 1) if seconds is not None else backoff
        return Hold(kind, _after(wait), _scope(account, model))

    @property
    def _is_in_worker(self) -> bool:
        return isinstance(self._journal.attendant, WorkerAttendant)

    def _fits(self, request: Reservation, under_way: list[Reservation]) -> bool:
        self._journal.enforce("tokens", "cost")
        is_free = request.estimate.payer == "free" and not request.most.cost
        for cap in caps.caps_of(self._journal, request.estimate.payer):
            applies = cap.measure(request.most) or not is_free
            if applies and not caps.has_room(cap, [*under_way, request], self._ledger.is_owned):
                return False
        return True

    def _holds_in_a_row(self, kind: HoldKind) -> int:
        """Return how often the run has had such a hold since a model last answered it."""
        count = 0
        for event in () if self._answered else self._ledger.events(self._journal.run.id):
            match event.fact:
                case StateChanged(State.WAITING, hold=Hold() as hold) if hold.kind is kind:
                    count += 1
                case ModelReplied():
                    count = 0
        return count


def _scope(account: Account, model: str) -> str:
    """Vendors limit each model by itself as often as the whole account, and a key may lack one model."""
    return digest_of([account.id, model])[:16]


def hold_for_missing(error: RetinueError) -> Hold | None:
    """Return the hold for an error that says that this process lacks a key or a program."""
    if error.code.endswith("_model_key"):
        return Hold(HoldKind.ACCOUNT, _after(limits.PROBE_SECONDS), digest_of(ascii(str(error)))[:16])
    return Hold(HoldKind.SETUP) if error.code in ("provider_missing", "provider_unavailable") else None


def _after(seconds: float) -> datetime:
    return datetime.fromtimestamp(math.ceil(time.time() + seconds), UTC)
