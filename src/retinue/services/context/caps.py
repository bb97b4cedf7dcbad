"""The caps on a run's tokens and cost: its own, its ancestors', and those that it shares with other runs."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import NamedTuple

from retinue.config.user import UserConfig
from retinue.core.errors import RetinueError
from retinue.core.limits import DEFAULT_DAILY_COST, UNPRICED_TOKENS_PER_DOLLAR
from retinue.core.ports.drivers import WorkerAttendant
from retinue.core.runs.budget import Pool
from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.run import AGENT, Reason, Stop
from retinue.core.runs.usage import Payer, Usage
from retinue.ledger import spending
from retinue.ledger.reader import LedgerReader
from retinue.ledger.spending import Reservation
from retinue.services.context.journal import Journal


class Cap(NamedTuple):
    scope: str
    """The id of the run or the pool whose spending it bounds."""
    left: float
    measure: Callable[[Usage], float]
    stop: Callable[[], Stop]
    """Returns how a run stops at this cap."""


def pools_of(journal: Journal) -> list[str]:
    """Return the ids of the pools that a run's spending counts for."""
    return [_today(), *(pool.id for pool in (*_shared_pools(journal), _worker_pool(journal)) if pool)]


def caps_of(journal: Journal, payer: Payer) -> Iterator[Cap]:
    """Yield the caps on a request, those that end the run first."""
    ledger = journal.app.ledger
    for each in journal.ancestry:
        budget = each.spec.budget
        for name in filter(each.has_limit, ("tokens", "cost")):
            measure = partial(budget.spent, name)
            left = budget.limit(name) - measure(each.usage)
            yield Cap(each.run.id, left, measure, partial(budget.stop, name, each.usage))
    for shared in _shared_pools(journal):
        detail = f"The budget of --max-cost {shared.cost:.15g}, which it shares with other runs, is spent."
        yield Cap(shared.id, left_in(ledger, shared), _listed, partial(Stop, Reason.MAX_COST, detail))
    if own := _worker_pool(journal):
        detail = f"Its worker has spent its --max-cost {own.cost:.15g}."
        stop = partial(Stop, Reason.INTERRUPTED, detail, hold=Hold(HoldKind.WORKER_COST))
        yield Cap(own.id, left_in(ledger, own), _listed, stop)
    if payer != "login" and (daily := _daily_cost(journal, journal.app.config)):
        billed = _billed(spending.of_pool(ledger, _today()))
        if allowed := daily if billed < daily else current_daily_cost(journal):
            yield Cap(_today(), allowed - billed, _billed, partial(_daily_stop, allowed))


def current_daily_cost(journal: Journal) -> float | None:
    """Return the daily cap as it is set now, since the user may have raised it while the run worked."""
    config = journal.app.config
    with suppress(RetinueError):
        config = journal.app.at(journal.workspace, afresh=True).config
    return _daily_cost(journal, config)


def left_in(ledger: LedgerReader, pool: Pool) -> float:
    return pool.cost - _listed(spending.of_pool(ledger, pool.id))


def has_room(cap: Cap, under_way: Sequence[Reservation], is_alive: Callable[[str], bool]) -> bool:
    """Return whether these requests can pass a cap by at most one for each run. Stop if none ever can."""
    by_run: dict[str, list[Reservation]] = {}
    for reservation in under_way:
        if cap.scope in reservation.scopes:
            by_run.setdefault(reservation.run, []).append(reservation)
    lost = held = 0.0
    for run, requests in by_run.items():
        if len(requests) > 1 and is_alive(run):
            held += sum(sorted(cap.measure(each.most) for each in requests)[:-1])
        elif len(requests) > 1:
            lost += sum(cap.measure(each.estimate.usage) for each in requests)
    if lost >= cap.left:
        raise cap.stop()
    return lost + held < cap.left


def _billed(usage: Usage) -> float:
    return (usage.cost or 0.0) + usage.unpriced_tokens / UNPRICED_TOKENS_PER_DOLLAR


def _listed(usage: Usage) -> float:
    return _billed(usage) + usage.login_cost


def _shared_pools(journal: Journal) -> list[Pool]:
    return list(dict.fromkeys(each.spec.pool for each in journal.ancestry if each.spec.pool))


def _worker_pool(journal: Journal) -> Pool | None:
    return journal.attendant.pool if isinstance(journal.attendant, WorkerAttendant) else None


def _daily_cost(journal: Journal, config: UserConfig) -> float | None:
    root = journal.ancestry[-1]
    is_attended = root.attendant.approve and root.run.kind == AGENT and not root.spec.unattended
    return config.budget.daily_cost or (None if is_attended else DEFAULT_DAILY_COST)


def _today() -> str:
    return time.strftime("%Y-%m-%d", time.localtime(time.time()))


def _daily_stop(allowed: float) -> Stop:
    midnight = (datetime.fromisoformat(_today()) + timedelta(days=1)).astimezone(UTC)
    detail = (
        f"Today's runs have spent the daily cap of ${allowed:.15g}."
        " To go on before midnight, raise `daily_cost` under [budget] in config.toml."
    )
    return Stop(Reason.INTERRUPTED, detail, hold=Hold(HoldKind.DAILY_COST, midnight, HoldKind.DAILY_COST))
