"""Starts a member's agent. This process becomes the agent, which keeps the terminal and the exit status."""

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
from retinue.drivers.pane.limits import EXIT_WAIT_SECONDS, SPLIT_SECONDS
from retinue.ledger import team
from retinue.ledger.sqlite import storage_errors
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.setup.launcher import server_command
from retinue.services.team.adapters import adapter_for
from retinue.services.team.hosts import host_named
from retinue.services.team.membership.binding import (
    bind_to_pane,
    caller_pane,
    prepare_member,
    require_utf8,
    require_vacant,
)
from retinue.services.team.membership.members import ProfileChanges, folder_of
from retinue.services.team.presence import check_presence
from retinue.system.process_info import is_alive
from retinue.system.programs import exec_program, find_program
from retinue.system.tmux.host import Tmux

# The hook and the MCP server need these to find the same ledger, and to identify their member in a sandbox.
_INHERITED_VARIABLES = (
    "RETINUE_HOME",
    "XDG_STATE_HOME",
    "XDG_CONFIG_HOME",
    "XDG_CACHE_HOME",
    MEMBER_VARIABLE,
)
# These are passed to a new pane, which otherwise has the tmux server's variables and not the caller's.
FORWARDED_VARIABLES = (*_INHERITED_VARIABLES[:-1], "PATH")


class LaunchRequest(Struct, frozen=True, kw_only=True):
    name: str
    provider: str
    arguments: Sequence[str] = ()
    traits: ProfileChanges = ProfileChanges()
    worktree: bool = False


def retinue_command(app: AppContext) -> tuple[str, ...]:
    return server_command(app.environ)[:-1]


def launch(app: AppContext, request: LaunchRequest) -> NoReturn:
    """Bind a member to the caller's pane, and replace this process with its agent."""
    member, former = _validate(app, request)
    hosted = caller_pane(app)
    require_vacant(app, hosted)
    launch_command = _launch_command(app, member, request.arguments, None)
    if request.worktree:
        member = _with_worktree(app, member, former)
    _exec_agent(app, bind_to_pane(app, member, former, hosted, is_adopted=False), launch_command)


def resume(app: AppContext, member: TeamMember) -> NoReturn:
    """Bind a member to the caller's pane, and replace this process with its resumed agent."""
    _require_resumable(app, member)
    hosted = caller_pane(app)
    require_vacant(app, hosted)
    binding = app.ledger.binding(member.id)
    session = binding.reveal(binding.provider) if binding else None
    if session:
        _require_session_closed(app, member, session)
    arguments = [app.secrets.restore_in_file(word.encode()).decode() for word in member.arguments]
    # With no conversation on record, its first prompt may still have been acted on.
    launch_command = _launch_command(app, member, arguments, session or "")
    _exec_agent(
        app, bind_to_pane(app, member, member, hosted, is_adopted=False, resumes=True), launch_command
    )


def split(app: AppContext, target: LaunchRequest | TeamMember, arguments: Sequence[str]) -> PaneAddress:
    """Run `retinue` with `arguments` in a new pane, and wait until the member is bound to it.

    The request is validated first, so that a refusal appears in the caller's pane.
    """
    if isinstance(target, LaunchRequest):
        member, _ = _validate(app, target)
        _launch_command(app, member, target.arguments, None)
        if not member.seat:
            shutil.rmtree(folder_of(app, member), ignore_errors=True)
    else:
        _require_resumable(app, target)
    hosted = caller_pane(app)
    host = host_named(app, hosted.host)
    if not isinstance(host, Tmux):
        raise UsageError("unsupported", f"`{hosted.host}` cannot open a pane.", "Open one, and run it there.")
    variables = {name: app.environ[name] for name in FORWARDED_VARIABLES if name in app.environ}
    place = host.split(hosted.pane, [*retinue_command(app), *arguments], os.getcwd(), variables)
    _await_binding(app, host, place, target.name)
    return place


def _await_binding(app: AppContext, host: PaneHost, place: PaneAddress, name: str) -> None:
    deadline = time.monotonic() + SPLIT_SECONDS
    while pane := next((pane for pane in host.list(place.server) if pane.place == place), None):
        if any(one.seat and one.seat.marker == pane.marker for one in team.members(app.ledger)):
            return
        if time.monotonic() > deadline:
            message = f"`{name}` has not started in pane {pane.label} after {SPLIT_SECONDS:g} s."
            raise RetinueError("launch_failed", message, "Look at that pane.")
        time.sleep(0.05)
    raise RetinueError(
        "launch_failed", f"The new pane closed as `{name}` started.", "Run it without --split, to see why."
    )


def _validate(app: AppContext, request: LaunchRequest) -> tuple[TeamMember, TeamMember | None]:
    """Validate a request, and return the member to launch and the current holder of its name."""
    adapter_for(app, request.provider)
    member, former = prepare_member(app, request.name, request.traits)
    arguments = tuple(app.secrets.hide(require_utf8(word, "argument")) for word in request.arguments)
    folder = require_utf8(os.getcwd(), "folder")
    return replace(member, provider=request.provider, arguments=arguments, folder=folder, branch=None), former


def _launch_command(
    app: AppContext, member: TeamMember, arguments: Sequence[str], session: str | None
) -> LaunchCommand:
    """Build the command that starts a member's agent with Retinue's hooks and MCP server."""
    assert member.provider
    adapter = adapter_for(app, member.provider)
    profile, retinue = app.providers[member.provider], retinue_command(app)
    command = profile.settings.pane.command if profile.settings.pane else profile.command
    if not (program := find_program(command[0], app.environ)):
        raise UsageError("provider_missing", f"There is no program `{command[0]}`.", profile.install)
    app.make_state_folder()
    folder = folder_of(app, member)
    with storage_errors(folder):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    environ = {**app.environ, MEMBER_VARIABLE: member.id}
    config = LaunchConfig(
        command=(program, *command[1:]),
        arguments=arguments,
        hook=(*retinue, "hook", member.provider),
        server=(*retinue, "mcp"),
        variables=[name for name in _INHERITED_VARIABLES if name in environ],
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
    require_outside_run(app, "change the team")
    if not member.provider:
        hint = f"Start its agent yourself, and run `retinue team name {member.name}` there."
        raise UsageError(
            "unsupported", f"`{member.name}` was adopted, so its conversation is not known.", hint
        )
    if not os.path.isdir(member.folder):
        raise NotFoundError("workspace_not_found", f"Its folder, {member.folder}, is gone.", "Put it back.")
    check = check_presence(app, member)
    deadline = time.monotonic() + EXIT_WAIT_SECONDS
    while member.seat and is_alive(member.seat.process) is not False:
        if check.presence is not Presence.OFFLINE or time.monotonic() > deadline:
            where = f"in pane {check.pane.label}" if check.pane else f"as process {member.seat.process.pid}"
            message = (
                f"`{member.name}` may still be running {where}, and only one process can use a conversation."
            )
            raise ConflictError("member_live", message, f"See `retinue team focus {member.name}`, or end it.")
        time.sleep(0.05)


def _require_session_closed(app: AppContext, member: TeamMember, session: str) -> None:
    """Raise if a session is open elsewhere: in another member, or resumed by hand."""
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


def _exec_agent(app: AppContext, member: TeamMember, launch_command: LaunchCommand) -> NoReturn:
    own = {MEMBER_VARIABLE: member.id, "PWD": member.folder, **launch_command.variables}
    app.close()
    try:
        os.chdir(member.folder)
        exec_program(launch_command.argv, app.folders.anchored({**app.environ, **own}))
    except OSError as error:
        message = f"{launch_command.argv[0]} cannot be started in {member.folder}: {error.strerror}."
        raise UsageError("provider_missing", message, "See whether it runs by itself.") from None
