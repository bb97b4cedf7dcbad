"""Tries delivery to a member. Any process may do so at any time: a worker starts only if it has work."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.core.errors import RetinueError
from retinue.core.runs.run import Run
from retinue.core.team.members import Activity, DeliveryStep, TeamMember
from retinue.drivers.pane import limits
from retinue.ledger import team
from retinue.ledger.reader import LedgerReader
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import AppContext
from retinue.services.team.delivery.mail import hold_all, next_message
from retinue.system.locks import Lock
from retinue.system.process_info import is_alive

if TYPE_CHECKING:
    from retinue.services.team.presence import PresenceCheck


def try_deliver(app: AppContext, identifier: str) -> bool:
    """Start a delivery worker for a member if it needs one, or record why its requests are held back.

    Return False if the delivery is left to a worker that was already running.
    """
    member = team.member(app.ledger, identifier)
    if not member or member.has_left:
        return True
    if not (member.seat and is_alive(member.seat.process)):
        from retinue.services.team.presence import check_presence

        handle_absence(app, member, check_presence(app, member))
    elif needs_worker(app.ledger, member):
        return _start_worker(app, member)
    elif why := busy_reason(member):
        hold_all(app.ledger, member, why)
    return True


def retry_delivery(app: AppContext, requests: Iterable[Run]) -> bool:
    """Try delivery to the recipients of open requests, which also detects those that have left.

    Errors are ignored, so that a caller with a read-only ledger can go on.
    """
    outcomes = []
    for recipient in {run.member for run in requests if run.member and not run.state.ended}:
        with suppress(RetinueError):
            outcomes.append(try_deliver(app, recipient))
    return all(outcomes)


def handle_absence(app: AppContext, member: TeamMember, check: "PresenceCheck") -> TeamMember:
    """Record that a member is absent, notify the senders of its failed requests, and return the member."""
    from retinue.services.team.delivery.absence import record_absence

    member, senders = record_absence(app, member, check)
    for sender in senders:
        try_deliver(app, sender)
    return member


def needs_worker(ledger: LedgerReader, member: TeamMember) -> bool:
    return awaits_confirmation(member) or (
        not busy_reason(member) and next_message(ledger, member) is not None
    )


def awaits_confirmation(member: TeamMember) -> bool:
    """Return whether a paste has begun that a hook has yet to confirm."""
    step = member.turn.step if member.turn else None
    return step is DeliveryStep.PASTING or (step is DeliveryStep.ENTERED and member.reports_prompts)


def busy_reason(member: TeamMember) -> str | None:
    """Return why a member cannot take a message now, as far as the ledger knows."""
    name = member.name
    match member.activity:
        case Activity.WORKING:
            return f"{name} is working. If it was interrupted instead, run `retinue team mark-idle {name}`."
        case Activity.DIALOG:
            return f"{name} is at a dialog, and waits for a person."
        case Activity.UNKNOWN if member.reports_prompts:
            return f"The session of {name} has ended."
    return None


def seconds_since(moment: datetime) -> float:
    return (datetime.now(UTC) - moment).total_seconds()


def is_stale(member: TeamMember) -> bool:
    """Return whether a member has seemed busy for too long. Some interrupts fire no hook."""
    is_busy = member.activity in (Activity.WORKING, Activity.DIALOG)
    return is_busy and seconds_since(max(member.since, member.heard or member.since)) > limits.STALE_SECONDS


def pane_lock(app: AppContext, identifier: str) -> Lock | None:
    """Try to take the lock that a process must hold to type into the member's pane."""
    path: Path = app.reader.lock_path(f"pane-{identifier}")
    with storage_errors(path):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        return Lock.acquire(path, 0)


def _start_worker(app: AppContext, member: TeamMember) -> bool:
    """Start a delivery worker, and return False if one is already running.

    It is a separate process, so that no Ctrl-C or hook deadline comes between a paste and its Enter.
    """
    if lock := pane_lock(app, member.id):
        from retinue.system.detached import spawn_with_lock

        spawn_with_lock(lock, app.folders.anchored(app.environ), f"{__package__}.worker", member.id)
    return lock is not None
