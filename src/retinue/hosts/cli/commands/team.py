"""`retinue team`."""

from collections.abc import Callable
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import click

from retinue.core.errors import UsageError
from retinue.core.team.members import TeamMember
from retinue.hosts.cli.commands import team_board
from retinue.hosts.cli.listing import listing_group
from retinue.hosts.cli.output import emit, emit_json, emit_removal, emit_result, json_option, tell
from retinue.services.context.app import AppContext
from retinue.services.context.identity import find_member, require_member
from retinue.services.team.board import active_pane, member_statuses
from retinue.services.team.membership import binding, members
from retinue.services.team.membership.members import ProfileChanges

_Command = TypeVar("_Command", bound=Callable[..., object])
_RECOVERY_COMMANDS = ("restore", "snapshot", "relaunch", "host")
_split_option = click.option("--split", is_flag=True, help="Use a new pane beside this one.")


class _Team(click.Group):
    """The `team` group, which imports its recovery commands only when they are used."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*self.commands, *_RECOVERY_COMMANDS]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _RECOVERY_COMMANDS:
            return self.commands.get(cmd_name)
        command: click.Command = getattr(import_module(f"{__name__}_recovery"), cmd_name)
        return command


def _trait_options(command: _Command) -> _Command:
    for option in (
        click.option(
            "--save/--no-save", "saved", default=None, help="Keep it, and its requests, when its agent ends."
        ),
        click.option("--notes", help="What it is reminded of at a session's start and after compaction."),
        click.option("--role", help="One line that tells the others what it is for."),
    ):
        command = option(command)
    return command


@partial(listing_group, cls=_Team)
def team() -> None:
    """Keep agents open in tmux panes, and ask them by name."""


@team.command()
@click.argument("name")
@click.argument("provider")
@click.argument("arguments", metavar="[-- ARGS]", nargs=-1, type=click.UNPROCESSED)
@_split_option
@click.option("--worktree", is_flag=True, help="Give it a git worktree and branch of its own.")
@_trait_options
def launch(
    name: str, provider: str, arguments: tuple[str, ...], split: bool, worktree: bool, **traits: Any
) -> None:
    """Run an agent in this pane, as a member."""
    from retinue.services.team.membership import launcher

    request = launcher.LaunchRequest(
        name=name, provider=provider, arguments=arguments, traits=ProfileChanges(**traits), worktree=worktree
    )
    with AppContext(Path()) as app:
        if not split:
            launcher.launch(app, request)
        flags = [f"--{flag}={traits[flag]}" for flag in ("role", "notes") if traits[flag] is not None]
        if traits["saved"] is not None:
            flags.append("--save" if traits["saved"] else "--no-save")
        if worktree:
            flags.append("--worktree")
        emit(launcher.split(app, request, ["team", "launch", *flags, "--", name, provider, *arguments]).pane)


@team.command()
@click.argument("name")
@_split_option
def resume(name: str, split: bool) -> None:
    """Reopen a member's recorded conversation in this pane."""
    from retinue.services.team.membership import launcher

    with AppContext(Path()) as app:
        member = find_member(app, name, even_left=True)
        if not split:
            launcher.resume(app, member)
        emit(launcher.split(app, member, ["team", "resume", member.name]).pane)


@team.command("name")
@click.argument("name")
@click.option("--pane", metavar="ID", help="Use another pane, such as %3.")
@_trait_options
@json_option
def adopt(name: str, pane: str | None, as_json: bool, **traits: Any) -> None:
    """Make a pane a member, as it is."""
    with AppContext(Path()) as app:
        member = binding.adopt(app, name, ProfileChanges(**traits), pane)
        _report(app, member, as_json, f"The pane is `{member.name}` now.")


@team.command("list")
@click.option("--watch", is_flag=True, help="Keep it up to date, until Ctrl-C.")
@json_option
def list_members(watch: bool = False, as_json: bool = False) -> None:
    """Show who is there, who does what, and who waits for a person."""
    with AppContext(Path()) as app:
        if watch:
            team_board.watch(app, as_json=as_json)
        else:
            team_board.show(member_statuses(app), as_json=as_json)


@team.command()
@json_option
def whoami(as_json: bool) -> None:
    """Print the name of the member that this process belongs to."""
    with AppContext(Path()) as app:
        member = require_member(app)
        if as_json:
            emit_json(member_statuses(app, [member])[0])
        else:
            emit(member.name)


@team.command("set")
@click.argument("name")
@_trait_options
@json_option
def describe(name: str, as_json: bool, **traits: Any) -> None:
    """Change a member's role or notes, or save it."""
    if all(value is None for value in traits.values()):
        raise UsageError(
            "bad_usage", "There is nothing to set.", "Give --role, --notes, --save or --no-save."
        )
    with AppContext(Path()) as app:
        member = members.update_profile(app, find_member(app, name), ProfileChanges(**traits))
        _report(app, member, as_json, f"`{member.name}` is changed.")


@team.command()
@click.argument("text")
@json_option
def status(text: str, as_json: bool) -> None:
    """Say what this member is doing. An empty TEXT clears it."""
    with AppContext(Path()) as app:
        member = members.update_profile(app, require_member(app), ProfileChanges(status=text))
        _report(app, member, as_json, "The team can see it.")


@team.command()
@click.argument("name")
@click.argument("new_name")
@json_option
def rename(name: str, new_name: str, as_json: bool) -> None:
    """Give a member another name. It keeps its requests and its conversation."""
    with AppContext(Path()) as app:
        member = members.rename(app, find_member(app, name), new_name)
        _report(app, member, as_json, f"It is `{member.name}` now.")


@team.command()
@click.argument("name")
@json_option
def remove(name: str, as_json: bool) -> None:
    """Forget a member, and fail the open requests to it. Its agent and pane are left alone."""
    with AppContext(Path()) as app:
        member = find_member(app, name, even_left=True)
        members.remove(app, member)
    text = f"`{member.name}` is removed."
    if member.branch:
        text += f" Its worktree stays in {member.folder}."
    emit_removal(member.name, "removed", text, as_json=as_json)


@team.command("mark-idle")
@click.argument("name")
@json_option
def mark_idle(name: str, as_json: bool) -> None:
    """Correct a member that shows as working after an interrupt that fired no hook."""
    with AppContext(Path()) as app:
        member = members.mark_idle(app, find_member(app, name))
        _report(app, member, as_json, f"`{member.name}` is idle.")


@team.command()
@click.argument("name")
@click.option("--history", type=click.IntRange(0, 10_000), default=0, metavar="N", help="Add N earlier rows.")
@json_option
def peek(name: str, history: int, as_json: bool) -> None:
    """Print what a member's pane shows."""
    with AppContext(Path()) as app:
        host, pane = active_pane(app, find_member(app, name))
        text = team_board.plain_text(host.capture(pane, history))
    emit_result({"screen": text}, text, as_json=as_json)


@team.command()
@click.argument("name")
def focus(name: str) -> None:
    """Go to a member's pane."""
    with AppContext(Path()) as app:
        host, pane = active_pane(app, find_member(app, name))
        host.focus(pane)


def _report(app: AppContext, member: TeamMember, as_json: bool, text: str) -> None:
    if as_json:
        emit_json(member_statuses(app, [member])[0])
    else:
        tell(text)
