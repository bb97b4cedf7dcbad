"""Takes a snapshot, without letting a server that is shutting down empty its last one."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from retinue.core.errors import ConflictError, StorageError
from retinue.core.team.members import TeamMember
from retinue.ledger import team
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import AppContext
from retinue.services.team.recovery import store
from retinue.services.team.recovery.markers import parse_marker
from retinue.services.team.recovery.store import LayoutSnapshot, Occupant, Shrink
from retinue.system.locks import Lock
from retinue.system.process_info import is_alive
from retinue.system.tmux.windows import ServerLayout, read_layout

SHRINK_SECONDS = 120
"""How long a server must outlive a pane or an agent before its snapshot drops it."""
CAPTURE_LOCK_SECONDS = 5.0
"""How long a snapshot waits for that of another process. Then it fails as `busy`."""


def take(
    app: AppContext, server: str, *, force: bool = False, withdrawn: str | None = None
) -> LayoutSnapshot | None:
    """Take a snapshot of a server, and return the one that is kept, or None if the server is gone.

    `force` accepts any loss of panes at once. `withdrawn` is a pane whose relaunch marker was cleared.
    """
    with locked(app, "capture", CAPTURE_LOCK_SECONDS):
        if not (layout := read_layout(app.environ, server)):
            return None
        members = team.members(app.reader)
        kept = fresh = _snapshot(app, server, layout, members)
        previous = _previous(app, fresh)
        if previous and not force:
            known = {member.id for member in members}
            still_wanted = replace(
                previous,
                members={pane: one for pane, one in previous.members.items() if one.id in known},
                relaunches={pane: one for pane, one in previous.relaunches.items() if pane != withdrawn},
            )
            kept = _successor(still_wanted, fresh)
        if force or not previous or replace(kept, taken=previous.taken) != previous:
            with storage_errors(store.folder_of(app)):
                store.write(app, kept)
        return kept


@contextmanager
def locked(app: AppContext, action: str, timeout: float) -> Iterator[None]:
    app.make_state_folder()
    folder = store.folder_of(app)
    with storage_errors(folder):
        folder.mkdir(mode=0o700, exist_ok=True)
        lock = Lock.acquire(folder / f"{action}.lock", timeout)
    if not lock:
        raise ConflictError("busy", f"Another {action} has not finished in {timeout:g} s.", "Try again.")
    try:
        yield
    finally:
        lock.release()


def _snapshot(
    app: AppContext, server: str, layout: ServerLayout, members: list[TeamMember]
) -> LayoutSnapshot:
    occupants = {}
    for member in members:
        binding = member.seat
        if not binding or (binding.place.server, binding.incarnation) != (server, layout.incarnation):
            continue
        marks = layout.marks.get(binding.place.pane)
        if marks and marks.member == binding.marker and is_alive(binding.process) is not False:
            conversation = member.id if app.ledger.binding(member.id) else None
            occupants[binding.place.pane] = Occupant(member.id, member.name, member.provider, conversation)
    return LayoutSnapshot(
        server=server,
        incarnation=layout.incarnation,
        taken=datetime.now(UTC),
        windows=layout.windows,
        members=occupants,
        relaunches={
            pane: one for pane, marks in layout.marks.items() if (one := parse_marker(marks.relaunch))
        },
    )


def _previous(app: AppContext, fresh: LayoutSnapshot) -> LayoutSnapshot | None:
    try:
        return store.read(store.path_of(app, fresh))
    except StorageError:
        return None


def _successor(previous: LayoutSnapshot, fresh: LayoutSnapshot) -> LayoutSnapshot:
    """Return the snapshot to keep.

    A loss counts once the server has outlived it or a program has joined. Neither happens at shutdown.
    """
    lost = sorted((_panes(previous) | _programs(previous)) - (_panes(fresh) | _programs(fresh)))
    if not lost or _programs(fresh) - _programs(previous):
        return fresh
    if not previous.shrink or lost != previous.shrink.lost:
        return replace(previous, shrink=Shrink(fresh.taken, lost))
    has_lasted = fresh.taken - previous.shrink.since > timedelta(seconds=SHRINK_SECONDS)
    return fresh if has_lasted else previous


def _panes(snapshot: LayoutSnapshot) -> set[str]:
    return {cell.pane for window in snapshot.windows for cell in window.cells}


def _programs(snapshot: LayoutSnapshot) -> set[str]:
    members = {f"{pane} {one.id}" for pane, one in snapshot.members.items()}
    return members | {f"{pane} {one.command!a}" for pane, one in snapshot.relaunches.items()}
