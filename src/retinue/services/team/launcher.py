"""Starting a member's agent. This process becomes it, so the terminal and the exit status are its own."""

import os
import shutil
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.errors import ConflictError, NotFoundError, RetinueError, UsageError
from retinue.core.team.adapter import Launch, Wiring
from retinue.core.team.members import MEMBER_VARIABLE, Member, Presence
from retinue.core.team.panes import Host, Place
from retinue.drivers.pane.limits import LAST_BREATH_SECONDS, SEATING_SECONDS
from retinue.ledger import team
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import Site
from retinue.services.context.callers import require_outsider
from retinue.services.setup.launcher import server_command
from retinue.services.team.adapters import seating_for
from retinue.services.team.binding import applicant, own_spot, require_vacant, storable, take_seat
from retinue.services.team.hosts import host_named
from retinue.services.team.members import Traits, folder_of
from retinue.services.team.presence import sight
from retinue.system.process_info import is_alive
from retinue.system.programs import become, find_program

# What the hook and the server need to find the same ledger, and to know their member in a sandbox
_INHERITED = ("RETINUE_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", MEMBER_VARIABLE)
# A new pane has the server's variables, not the caller's.
CARRIED = (*_INHERITED[:-1], "PATH")


class Order(Struct, frozen=True, kw_only=True):
    name: str
    provider: str
    arguments: Sequence[str] = ()
    traits: Traits = Traits()
    worktree: bool = False


def retinue_command(site: Site) -> tuple[str, ...]:
    return server_command(site.environ)[:-1]


def launch(site: Site, order: Order) -> NoReturn:
    member, former = _reviewed(site, order)
    require_vacant(site, spot := own_spot(site))
    start = _wired(site, member, order.arguments, None)
    if order.worktree:
        member = _with_worktree(site, member, former)
    _become(site, take_seat(site, member, former, spot, is_adopted=False), start)


def resume(site: Site, member: Member) -> NoReturn:
    _require_resumable(site, member)
    require_vacant(site, spot := own_spot(site))
    binding = site.ledger.binding(member.id)
    session = binding.reveal(binding.provider) if binding else None
    if session:
        _require_unopened(site, member, session)
    arguments = [site.secrets.restore_in_file(word.encode()).decode() for word in member.arguments]
    # With no conversation on record, its first prompt may still have been acted on.
    start = _wired(site, member, arguments, session or "")
    _become(site, take_seat(site, member, member, spot, is_adopted=False, resumes=True), start)


def split(site: Site, wanted: Order | Member, words: Sequence[str]) -> Place:
    """Have a new pane run `retinue` with these words, and wait until the member is there.

    A refusal comes here, where it is seen.
    """
    from retinue.system.tmux.host import Tmux

    if isinstance(wanted, Order):
        member, _ = _reviewed(site, wanted)
        _wired(site, member, wanted.arguments, None)
        if not member.seat:
            shutil.rmtree(folder_of(site, member), ignore_errors=True)
    else:
        _require_resumable(site, wanted)
    spot = own_spot(site)
    if not isinstance(host := host_named(site, spot.host), Tmux):
        raise UsageError("unsupported", f"`{spot.host}` cannot open a pane.", "Open one, and run it there.")
    carried = {name: site.environ[name] for name in CARRIED if name in site.environ}
    place = host.split(spot.pane, [*retinue_command(site), *words], os.getcwd(), carried)
    _await_seat(site, host, place, wanted.name)
    return place


def _await_seat(site: Site, host: Host, place: Place, name: str) -> None:
    deadline = time.monotonic() + SEATING_SECONDS
    while pane := next((pane for pane in host.list(place.server) if pane.place == place), None):
        if any(one.seat and one.seat.marker == pane.marker for one in team.members(site.ledger)):
            return
        if time.monotonic() > deadline:
            message = f"`{name}` has not started in pane {pane.label} after {SEATING_SECONDS:g} s."
            raise RetinueError("launch_failed", message, "Look at that pane.")
        time.sleep(0.05)
    raise RetinueError(
        "launch_failed", f"The new pane closed as `{name}` started.", "Run it without --split, to see why."
    )


def _reviewed(site: Site, order: Order) -> tuple[Member, Member | None]:
    seating_for(site, order.provider)
    member, former = applicant(site, order.name, order.traits)
    arguments = tuple(site.secrets.hide(storable(word, "argument")) for word in order.arguments)
    folder = storable(os.getcwd(), "folder")
    return replace(member, provider=order.provider, arguments=arguments, folder=folder, branch=None), former


def _wired(site: Site, member: Member, arguments: Sequence[str], session: str | None) -> Launch:
    assert member.provider
    seating = seating_for(site, member.provider)
    profile, retinue = site.providers[member.provider], retinue_command(site)
    command = profile.settings.pane.command if profile.settings.pane else profile.command
    if not (program := find_program(command[0], site.environ)):
        raise UsageError("provider_missing", f"There is no program `{command[0]}`.", profile.install)
    site.make_state_folder()
    with storage_errors(folder := folder_of(site, member)):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    environ = {**site.environ, MEMBER_VARIABLE: member.id}
    wiring = Wiring(
        command=(program, *command[1:]),
        arguments=arguments,
        hook=(*retinue, "hook", member.provider),
        server=(*retinue, "mcp"),
        variables=[name for name in _INHERITED if name in environ],
        environ=environ,
        folder=folder,
        session=session,
    )
    return seating.launch(wiring)


def _with_worktree(site: Site, member: Member, former: Member | None) -> Member:
    from retinue.services.context.worktrees import add_worktree

    if former and former.id == member.id and former.branch and os.path.isdir(former.folder):
        return replace(member, folder=former.folder, branch=former.branch)
    worktree = add_worktree(site, os.urandom(8).hex())
    return replace(member, folder=os.path.join(worktree.path, worktree.prefix), branch=worktree.branch)


def _require_resumable(site: Site, member: Member) -> None:
    require_outsider(site, "change the team")
    if not member.provider:
        hint = f"Start its agent yourself, and run `retinue team name {member.name}` there."
        raise UsageError(
            "unsupported", f"`{member.name}` was adopted, so its conversation is not known.", hint
        )
    if not os.path.isdir(member.folder):
        raise NotFoundError("workspace_not_found", f"Its folder, {member.folder}, is gone.", "Put it back.")
    sighting, deadline = sight(site, member), time.monotonic() + LAST_BREATH_SECONDS
    while member.seat and is_alive(member.seat.process) is not False:
        if sighting.presence is not Presence.OFFLINE or time.monotonic() > deadline:
            where = (
                f"in pane {sighting.pane.label}" if sighting.pane else f"as process {member.seat.process.pid}"
            )
            message = f"`{member.name}` may still be running, {where}, and a conversation takes one process."
            raise ConflictError("member_live", message, f"See `retinue team focus {member.name}`, or end it.")
        time.sleep(0.05)


def _require_unopened(site: Site, member: Member, session: str) -> None:
    """Another member may have switched to that conversation, or a person may have resumed it by hand."""
    import psutil

    for other in team.members(site.ledger):
        binding = site.ledger.binding(other.id)
        is_same = other.id != member.id and binding and binding.reveal(binding.provider) == session
        if is_same and other.seat and is_alive(other.seat.process) is not False:
            raise ConflictError("member_live", f"`{other.name}` has that conversation open.", "End it first.")
    seating = seating_for(site, member.provider or "")
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(word.endswith(session) for word in process.cmdline()) and seating.is_program(
                process.cmdline()
            ):
                message = f"Process {process.pid} has the conversation of `{member.name}` open."
                raise ConflictError("member_live", message, "End it first.")


def _become(site: Site, member: Member, start: Launch) -> NoReturn:
    own = {MEMBER_VARIABLE: member.id, "PWD": member.folder, **start.variables}
    site.close()
    try:
        os.chdir(member.folder)
        become(start.argv, site.folders.anchored({**site.environ, **own}))
    except OSError as error:
        message = f"{start.argv[0]} cannot be started in {member.folder}: {error.strerror}."
        raise UsageError("provider_missing", message, "See whether it runs by itself.") from None
