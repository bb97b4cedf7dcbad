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
from retinue.core.team.adapter import LaunchCommand, LaunchConfig
from retinue.core.team.members import MEMBER_VARIABLE, Presence, TeamMember
from retinue.core.team.panes import PaneAddress, PaneHost
from retinue.drivers.pane.limits import LAST_BREATH_SECONDS, SEATING_SECONDS
from retinue.ledger import team
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider
from retinue.services.setup.launcher import server_command
from retinue.services.team.adapters import adapter_for
from retinue.services.team.binding import applicant, own_spot, require_vacant, storable, take_seat
from retinue.services.team.hosts import host_named
from retinue.services.team.members import Traits, folder_of
from retinue.services.team.presence import check_presence
from retinue.system.process_info import is_alive
from retinue.system.programs import exec_program, find_program

# What the hook and the server need to find the same ledger, and to know their member in a sandbox
_INHERITED = ("RETINUE_HOME", "XDG_STATE_HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", MEMBER_VARIABLE)
# A new pane has the server's variables, not the caller's.
CARRIED = (*_INHERITED[:-1], "PATH")


class LaunchRequest(Struct, frozen=True, kw_only=True):
    name: str
    provider: str
    arguments: Sequence[str] = ()
    traits: Traits = Traits()
    worktree: bool = False


def retinue_command(app: AppContext) -> tuple[str, ...]:
    return server_command(app.environ)[:-1]


def launch(app: AppContext, order: LaunchRequest) -> NoReturn:
    member, former = _reviewed(app, order)
    require_vacant(app, spot := own_spot(app))
    start = _wired(app, member, order.arguments, None)
    if order.worktree:
        member = _with_worktree(app, member, former)
    _become(app, take_seat(app, member, former, spot, is_adopted=False), start)


def resume(app: AppContext, member: TeamMember) -> NoReturn:
    _require_resumable(app, member)
    require_vacant(app, spot := own_spot(app))
    binding = app.ledger.binding(member.id)
    session = binding.reveal(binding.provider) if binding else None
    if session:
        _require_unopened(app, member, session)
    arguments = [app.secrets.restore_in_file(word.encode()).decode() for word in member.arguments]
    # With no conversation on record, its first prompt may still have been acted on.
    start = _wired(app, member, arguments, session or "")
    _become(app, take_seat(app, member, member, spot, is_adopted=False, resumes=True), start)


def split(app: AppContext, wanted: LaunchRequest | TeamMember, words: Sequence[str]) -> PaneAddress:
    """Have a new pane run `retinue` with these words, and wait until the member is there.

    A refusal comes here, where it is seen.
    """
    from retinue.system.tmux.host import Tmux

    if isinstance(wanted, LaunchRequest):
        member, _ = _reviewed(app, wanted)
        _wired(app, member, wanted.arguments, None)
        if not member.seat:
            shutil.rmtree(folder_of(app, member), ignore_errors=True)
    else:
        _require_resumable(app, wanted)
    spot = own_spot(app)
    if not isinstance(host := host_named(app, spot.host), Tmux):
        raise UsageError("unsupported", f"`{spot.host}` cannot open a pane.", "Open one, and run it there.")
    carried = {name: app.environ[name] for name in CARRIED if name in app.environ}
    place = host.split(spot.pane, [*retinue_command(app), *words], os.getcwd(), carried)
    _await_seat(app, host, place, wanted.name)
    return place


def _await_seat(app: AppContext, host: PaneHost, place: PaneAddress, name: str) -> None:
    deadline = time.monotonic() + SEATING_SECONDS
    while pane := next((pane for pane in host.list(place.server) if pane.place == place), None):
        if any(one.seat and one.seat.marker == pane.marker for one in team.members(app.ledger)):
            return
        if time.monotonic() > deadline:
            message = f"`{name}` has not started in pane {pane.label} after {SEATING_SECONDS:g} s."
            raise RetinueError("launch_failed", message, "Look at that pane.")
        time.sleep(0.05)
    raise RetinueError(
        "launch_failed", f"The new pane closed as `{name}` started.", "Run it without --split, to see why."
    )


def _reviewed(app: AppContext, order: LaunchRequest) -> tuple[TeamMember, TeamMember | None]:
    adapter_for(app, order.provider)
    member, former = applicant(app, order.name, order.traits)
    arguments = tuple(app.secrets.hide(storable(word, "argument")) for word in order.arguments)
    folder = storable(os.getcwd(), "folder")
    return replace(member, provider=order.provider, arguments=arguments, folder=folder, branch=None), former


def _wired(
    app: AppContext, member: TeamMember, arguments: Sequence[str], session: str | None
) -> LaunchCommand:
    assert member.provider
    adapter = adapter_for(app, member.provider)
    profile, retinue = app.providers[member.provider], retinue_command(app)
    command = profile.settings.pane.command if profile.settings.pane else profile.command
    if not (program := find_program(command[0], app.environ)):
        raise UsageError("provider_missing", f"There is no program `{command[0]}`.", profile.install)
    app.make_state_folder()
    with storage_errors(folder := folder_of(app, member)):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    environ = {**app.environ, MEMBER_VARIABLE: member.id}
    config = LaunchConfig(
        command=(program, *command[1:]),
        arguments=arguments,
        hook=(*retinue, "hook", member.provider),
        server=(*retinue, "mcp"),
        variables=[name for name in _INHERITED if name in environ],
        environ=environ,
        folder=folder,
        session=session,
    )
    return adapter.launch(config)


def _with_worktree(app: AppContext, member: TeamMember, former: TeamMember | None) -> TeamMember:
    from retinue.services.context.worktrees import add_worktree

    if former and former.id == member.id and former.branch and os.path.isdir(former.folder):
        return replace(member, folder=former.folder, branch=former.branch)
    worktree = add_worktree(app, os.urandom(8).hex())
    return replace(member, folder=os.path.join(worktree.path, worktree.prefix), branch=worktree.branch)


def _require_resumable(app: AppContext, member: TeamMember) -> None:
    require_outsider(app, "change the team")
    if not member.provider:
        hint = f"Start its agent yourself, and run `retinue team name {member.name}` there."
        raise UsageError(
            "unsupported", f"`{member.name}` was adopted, so its conversation is not known.", hint
        )
    if not os.path.isdir(member.folder):
        raise NotFoundError("workspace_not_found", f"Its folder, {member.folder}, is gone.", "Put it back.")
    sighting, deadline = check_presence(app, member), time.monotonic() + LAST_BREATH_SECONDS
    while member.seat and is_alive(member.seat.process) is not False:
        if sighting.presence is not Presence.OFFLINE or time.monotonic() > deadline:
            where = (
                f"in pane {sighting.pane.label}" if sighting.pane else f"as process {member.seat.process.pid}"
            )
            message = f"`{member.name}` may still be running, {where}, and a conversation takes one process."
            raise ConflictError("member_live", message, f"See `retinue team focus {member.name}`, or end it.")
        time.sleep(0.05)


def _require_unopened(app: AppContext, member: TeamMember, session: str) -> None:
    """Another member may have switched to that conversation, or a person may have resumed it by hand."""
    import psutil

    for other in team.members(app.ledger):
        binding = app.ledger.binding(other.id)
        is_same = other.id != member.id and binding and binding.reveal(binding.provider) == session
        if is_same and other.seat and is_alive(other.seat.process) is not False:
            raise ConflictError("member_live", f"`{other.name}` has that conversation open.", "End it first.")
    adapter = adapter_for(app, member.provider or "")
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if any(word.endswith(session) for word in process.cmdline()) and adapter.is_program(
                process.cmdline()
            ):
                message = f"Process {process.pid} has the conversation of `{member.name}` open."
                raise ConflictError("member_live", message, "End it first.")


def _become(app: AppContext, member: TeamMember, start: LaunchCommand) -> NoReturn:
    own = {MEMBER_VARIABLE: member.id, "PWD": member.folder, **start.variables}
    app.close()
    try:
        os.chdir(member.folder)
        exec_program(start.argv, app.folders.anchored({**app.environ, **own}))
    except OSError as error:
        message = f"{start.argv[0]} cannot be started in {member.folder}: {error.strerror}."
        raise UsageError("provider_missing", message, "See whether it runs by itself.") from None
