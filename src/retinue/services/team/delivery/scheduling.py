"""Offering a member its mail. Anybody may, at any time: a courier is started only if it has work."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from retinue.core.errors import RetinueError
from retinue.core.runs.run import Run
from retinue.core.team.members import Activity, DeliveryStep, TeamMember
from retinue.drivers.pane import limits
from retinue.ledger import team
from retinue.ledger.reader import LedgerReader
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import AppContext
from retinue.services.team.delivery.mail import hold_all, next_mail
from retinue.system.locks import Lock
from retinue.system.process_info import is_alive


def try_deliver(app: AppContext, identifier: str) -> bool:
    """False where it is left to a courier that was there already."""
    if not (member := team.member(app.ledger, identifier)) or member.has_left:
        return True
    if not (member.seat and is_alive(member.seat.process)):
        from retinue.services.team.delivery.absence import settle
        from retinue.services.team.presence import check_presence

        settle(app, member, check_presence(app, member))
    elif needs_courier(app.ledger, member):
        return _summon(app, member)
    elif why := occupation(member):
        hold_all(app.ledger, member, why)
    return True


def retry_delivery(app: AppContext, requests: Iterable[Run]) -> bool:
    """Which also finds out who has left. A caller that may only read the ledger goes on."""
    outcomes = []
    for recipient in {run.member for run in requests if run.member and not run.state.ended}:
        with suppress(RetinueError):
            outcomes.append(try_deliver(app, recipient))
    return all(outcomes)


def needs_courier(ledger: LedgerReader, member: TeamMember) -> bool:
    return is_under_way(member) or (not occupation(member) and next_mail(ledger, member) is not None)


def is_under_way(member: TeamMember) -> bool:
    """Whether a paste has begun, and a hook has yet to confirm it."""
    step = member.turn and member.turn.step
    return step is DeliveryStep.PASTING or (step is DeliveryStep.ENTERED and member.reports_prompts)


def occupation(member: TeamMember) -> str | None:
    """Why it can take no letter now, as far as the ledger knows."""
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
    """Some interrupts fire no hook."""
    is_busy = member.activity in (Activity.WORKING, Activity.DIALOG)
    return is_busy and seconds_since(max(member.since, member.heard or member.since)) > limits.STALE_SECONDS


def pane_lock(app: AppContext, identifier: str) -> Lock | None:
    """Only its holder types into the member's pane."""
    path: Path = app.reader.lock_path(f"pane-{identifier}")
    with storage_errors(path):
        path.parent.mkdir(mode=0o700, exist_ok=True)
        return Lock.acquire(path, 0)


def _summon(app: AppContext, member: TeamMember) -> bool:
    """In a process of its own, so that no Ctrl-C or hook's deadline comes between a paste and its Enter."""
    if lock := pane_lock(app, member.id):
        from retinue.system.detached import spawn_with_lock

        spawn_with_lock(lock, app.folders.anchored(app.environ), f"{__package__}.worker", member.id)
    return lock is not None
