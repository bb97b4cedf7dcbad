"""Taking a snapshot, without letting a server that is shutting down wear its last one away."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from retinue.core.errors import ConflictError, StorageError
from retinue.core.team.members import TeamMember
from retinue.ledger import team
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import AppContext
from retinue.services.team.recovery import limits, store
from retinue.services.team.recovery.markers import relaunch_in
from retinue.services.team.recovery.store import LayoutSnapshot, Occupant, Shrink
from retinue.system.locks import Lock
from retinue.system.process_info import is_alive
from retinue.system.tmux.windows import ServerLayout, read_layout


def take(
    app: AppContext, server: str, *, as_it_is: bool = False, withdrawn: str | None = None
) -> LayoutSnapshot | None:
    """What is kept, or None where the server is gone. `withdrawn` is a pane whose marker was taken back."""
    with locked(app, "capture", limits.CAPTURE_LOCK_SECONDS):
        if not (found := read_layout(app.environ, server)):
            return None
        members = team.members(app.reader)
        kept = fresh = _snapshot(app, server, found, members)
        if (former := _former(app, fresh)) and not as_it_is:
            known = {member.id for member in members}
            still_wanted = replace(
                former,
                members={pane: one for pane, one in former.members.items() if one.id in known},
                relaunches={pane: one for pane, one in former.relaunches.items() if pane != withdrawn},
            )
            kept = _successor(still_wanted, fresh)
        if as_it_is or not former or replace(kept, taken=former.taken) != former:
            with storage_errors(store.folder_of(app)):
                store.write(app, kept)
        return kept


@contextmanager
def locked(app: AppContext, act: str, patience: float) -> Iterator[None]:
    app.make_state_folder()
    with storage_errors(folder := store.folder_of(app)):
        folder.mkdir(mode=0o700, exist_ok=True)
        lock = Lock.acquire(folder / f"{act}.lock", patience)
    if not lock:
        raise ConflictError("busy", f"Another {act} has not finished in {patience:g} s.", "Try again.")
    try:
        yield
    finally:
        lock.release()


def _snapshot(app: AppContext, server: str, found: ServerLayout, members: list[TeamMember]) -> LayoutSnapshot:
    occupants = {}
    for member in members:
        if not (seat := member.seat) or (seat.place.server, seat.incarnation) != (server, found.incarnation):
            continue
        marks = found.marks.get(seat.place.pane)
        if marks and marks.member == seat.marker and is_alive(seat.process) is not False:
            conversation = member.id if app.ledger.binding(member.id) else None
            occupants[seat.place.pane] = Occupant(member.id, member.name, member.provider, conversation)
    return LayoutSnapshot(
        server=server,
        incarnation=found.incarnation,
        taken=datetime.now(UTC),
        windows=found.windows,
        members=occupants,
        relaunches={pane: one for pane, marks in found.marks.items() if (one := relaunch_in(marks.relaunch))},
    )


def _former(app: AppContext, fresh: LayoutSnapshot) -> LayoutSnapshot | None:
    try:
        return store.read(store.path_of(app, fresh))
    except StorageError:
        return None


def _successor(former: LayoutSnapshot, fresh: LayoutSnapshot) -> LayoutSnapshot:
    """A loss counts once the server has outlived it, or something has joined, as nothing does at shutdown."""
    lost = sorted((_panes(former) | _programs(former)) - (_panes(fresh) | _programs(fresh)))
    if not lost or _programs(fresh) - _programs(former):
        return fresh
    if not former.shrink or lost != former.shrink.lost:
        return replace(former, shrink=Shrink(fresh.taken, lost))
    has_lasted = fresh.taken - former.shrink.since > timedelta(seconds=limits.SHRINK_SECONDS)
    return fresh if has_lasted else former


def _panes(snapshot: LayoutSnapshot) -> set[str]:
    return {cell.pane for window in snapshot.windows for cell in window.cells}


def _programs(snapshot: LayoutSnapshot) -> set[str]:
    members = {f"{pane} {one.id}" for pane, one in snapshot.members.items()}
    return members | {f"{pane} {one.command!a}" for pane, one in snapshot.relaunches.items()}
