"""What one turn of a program spends: by the gateway's count, or else by the program's own."""

import asyncio
import math
import time
from collections.abc import Callable, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import astuple, replace

from retinue.core.limits import ESTIMATED_OUTPUT_TOKENS
from retinue.core.ports.models import Price, cost_of
from retinue.core.ports.spending import Spending
from retinue.core.ports.turns import ProviderFailure, Spent
from retinue.core.runs.events import UsageReported
from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.usage import Charge, Payer, Tokens
from retinue.drivers.external import limits
from retinue.drivers.external.launch import Launch
from retinue.drivers.external.metering import Meter
from retinue.models.failures import Refusal

_HOLDS = {
    "quota": HoldKind.QUOTA,
    "unavailable": HoldKind.OUTAGE,
    "no_credit": HoldKind.ACCOUNT,
    "logged_out": HoldKind.ACCOUNT,
}
_CODES = {"quota": "quota", "transient": "unavailable", "credit": "no_credit", "auth": "logged_out"}


class _Request(Struct):
    """A request that the gateway may send."""

    meter: Meter
    payer: Payer
    prices: Sequence[Price]
    is_price_assumed: bool
    reservation: str | None = None
    """It is None once the request has been charged."""

    def charge(self, tokens: Tokens, *, is_estimate: bool) -> Charge:
        meter = self.meter
        cost = cost_of(tokens, self.prices)
        cost = cost and cost + meter.surcharge(self.prices[0])
        charge = Charge(self.payer, meter.served_by or meter.model, tokens, cost)
        if is_estimate:
            return replace(charge, estimated="tokens")
        if meter.billed is not None:
            return replace(charge, cost=meter.billed)
        return replace(charge, estimated="price") if self.is_price_assumed else charge


class Accounting:
    def __init__(self, spending: Spending, launch: Launch, model: str) -> None:
        """`model` is as it was asked for."""
        self._spending = spending
        self._account = launch.account
        self._model = self._real_model = model
        self._prices = launch.prices_for
        self._assumed_price = launch.assumed_price
        self._is_metered = launch.is_metered
        self._has_assumed_price = False
        self._largest = Tokens(0, 0)
        self._metered_cost = self._reported_cost = 0.0
        self._refusal: Refusal | None = None
        """Why the latest request has failed, if it has."""
        self._retries = 0
        """How often the program has retried since its last reply."""

    def require_open(self) -> None:
        """Stop unless a request could be sent now."""
        self._spending.require_available(self._account, self._model)
        self._spending.require_room(self._account)

    async def admit(self, meter: Meter, upstream: str, *, has_key: bool) -> Callable[[], None]:
        """Wait until a request fits under every cap, and return what charges it. Stop if it never will."""
        self._is_metered = True
        prices = await asyncio.to_thread(self._prices, meter.settings(upstream))
        assumed = [self._assumed_price] if self._assumed_price and not prices else []
        payer: Payer = "key" if has_key else "login" if self._account.payer == "login" else "free"
        request = _Request(meter, payer, prices or assumed, bool(assumed))
        # Dense text has more tokens than the estimate, and all of it may be written to the cache.
        sent = max(meter.input * 2, self._largest.input)
        most = Tokens(sent, max(meter.most_output, self._largest.output), cache_write=sent)
        estimate = request.charge(Tokens(meter.input, ESTIMATED_OUTPUT_TOKENS), is_estimate=True)
        request.reservation = await self._spending.reserve(
            estimate, request.charge(most, is_estimate=True).usage
        )
        self._has_assumed_price |= request.is_price_assumed
        return partial(self._settle, request)

    def _settle(self, request: _Request) -> None:
        """Charge a request that has ended, however it did, unless that is done."""
        meter, reservation = request.meter, request.reservation
        if reservation is None:
            return
        request.reservation, tokens = None, meter.finish()
        self._refusal = meter.refusal
        if tokens is None:
            self._spending.charge(None, settles=reservation)
            return
        charge = request.charge(tokens, is_estimate=not meter.is_complete)
        self._largest = Tokens(*map(max, astuple(tokens), astuple(self._largest)))
        self._metered_cost += charge.cost or 0.0
        self._spending.charge(charge, UsageReported.of(charge), settles=reservation)
        if meter.offers_tools and not meter.refusal and self._real_model == self._model:
            self._spending.note_reply(self._account, self._model, charge.model)

    def take_report(self, spent: Spent) -> None:
        """Charge what the program reports, apart from what the gateway has counted."""
        if spent.tokens and spent.tokens.output:
            self._retries = 0
        if spent.model:
            self._real_model = spent.model
            self._spending.note_reply(self._account, self._model, spent.model)
        if self._is_metered:
            self._reported_cost += spent.cost or 0.0
            self._spending.charge(None, turns=spent.turns)
            return
        charge = Charge(self._account.payer, self._real_model, spent.tokens, spent.cost)
        self._spending.charge(charge, UsageReported.of(charge), turns=spent.turns)

    def require_room_unless_metered(self) -> None:
        """Stop at a shared cap between two calls, if no request can be held back."""
        if not self._is_metered:
            self._spending.require_room(self._account)

    def close(self) -> None:
        """Replace an assumed price with what the program has worked out from its own list."""
        if self._has_assumed_price and self._reported_cost:
            difference = round(self._reported_cost - self._metered_cost, 9)
            charge = Charge(self._account.payer, self._real_model, Tokens(0, 0), difference, "price")
            self._spending.charge(charge, UsageReported.of(charge))

    def allows_retry(self) -> bool:
        """Count a retry of the program's, and return whether it is worth waiting for."""
        self._retries += 1
        # Not every program says how long it waits, so its pauses are taken to double.
        pause = limits.FIRST_RETRY_SECONDS * 2 ** min(self._retries, 16)
        named = _seconds(self._refusal) if self._refusal else None
        return max(pause, named or 0) <= self._spending.patience

    def hold_for(self, failure: ProviderFailure) -> Hold | None:
        """Return what a failed turn waits for. The vendor's own reply says more than a program passes on."""
        code, seconds = failure.code, failure.resets_at and failure.resets_at - time.time()
        if self._refusal and self._refusal.kind in _CODES and code in (*_HOLDS, "rejected"):
            code, seconds = _CODES[self._refusal.kind], _seconds(self._refusal) or seconds
        if code not in _HOLDS:
            return None
        kind = _HOLDS[code].refined_by(f"{failure.message} {self._refusal.text if self._refusal else ''}")
        return self._spending.hold(kind, self._account, self._model, seconds)


def _seconds(refusal: Refusal) -> float | None:
    return None if refusal.retry_after == math.inf else refusal.retry_after
