"""`retinue team restore`, `snapshot`, `relaunch` and `host`."""

import os
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from retinue.core.wording import counted
from retinue.hosts.cli.listing import listing_group
from retinue.hosts.cli.output import (
    emit,
    emit_json,
    emit_list,
    emit_removal,
    emit_result,
    json_option,
    tell,
)
from retinue.hosts.cli.prompts import confirm_or_require
from retinue.services.context.app import AppContext
from retinue.system.terminal import visible_line

if TYPE_CHECKING:
    from retinue.services.team.recovery.plan import RestorePlan


@click.command()
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
@click.option("--dry-run", is_flag=True, help="Only show what would be done.")
@json_option
def restore(yes: bool, dry_run: bool, as_json: bool) -> int:
    """Rebuild the windows of a tmux server that has gone, and resume their agents.

    It shows its plan first, and leaves the panes that exist alone.
    """
    from retinue.services.team.recovery import restoring

    with AppContext(Path()) as app:
        plan = restoring.preview(app)
        show = emit if dry_run and not as_json else tell
        for line in _preview(plan):
            show(visible_line(line))
        restores = bool(plan.windows) and not dry_run
        if restores:
            if not (yes or confirm_or_require("Restore these?", "--yes")):
                tell("Nothing was restored.")
                return 1
            plan = restoring.restore(app, plan)
    if as_json:
        emit_json(
            {
                "restored": restores and bool(plan.windows),
                "windows": _window_fields(plan),
                "problems": _texts(plan.problems),
            }
        )
        return int(bool(plan.problems))
    for problem in plan.problems:
        tell(visible_line(problem))
    if not (plan.windows or plan.problems):
        emit("There is nothing to restore.")
    for server in dict.fromkeys(each.server for each in plan.windows if restores):
        count = sum(each.server == server for each in plan.windows)
        attach = shlex.join(["tmux", "-S", server, "attach"])
        emit(visible_line(f"Restored {counted(count, 'window')}. See `{attach}`."))
    return int(bool(plan.problems))


@click.command()
@json_option
def snapshot(as_json: bool) -> None:
    """Record the windows as they are now, even if there are fewer than before."""
    from retinue.services.team.recovery import requests, store

    with AppContext(Path()) as app:
        taken = [(each, store.path_of(app, each)) for each in requests.snapshot_now(app)]
    if as_json:
        emit_json(
            [
                {
                    "server": _text(each.server),
                    "path": _text(str(path)),
                    "windows": len(each.windows),
                    "members": sorted(one.name for one in each.members.values()),
                }
                for each, path in taken
            ]
        )
        return
    for each, _ in taken:
        what = f"{counted(len(each.windows), 'window')} and {counted(len(each.members), 'member')}"
        emit(visible_line(f"Recorded {what} of {each.server}."))


@click.command(context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1)
@click.option("--clear", is_flag=True, help="Withdraw the request.")
@json_option
def relaunch(command: tuple[str, ...], clear: bool, as_json: bool) -> None:
    """Have `restore` run COMMAND in this pane, from this folder.

    A program in the pane's foreground runs this for itself. The request lapses when that program ends.
    """
    from retinue.services.team.recovery import requests

    if clear == bool(command):
        raise click.UsageError("Give either a command or --clear.")
    with AppContext(Path()) as app:
        if clear:
            requests.withdraw_relaunch(app)
            fields = None
        else:
            requested = requests.ask_relaunch(app, command)
            fields = {"command": _texts(requested.command), "folder": _text(requested.folder)}
    if as_json:
        emit_json(fields)


@listing_group
def host() -> None:
    """Manage the programs that hold panes in place of tmux, each called `retinue-host-NAME`."""


@host.command("list")
@json_option
def list_hosts(as_json: bool) -> None:
    """List the host programs on PATH, and the approved ones. None of them is run."""
    from retinue.services.team import host_programs

    with AppContext(Path()) as app:
        found = host_programs.list_programs(app)
    emit_list(
        found,
        ["HOST", "STATE", "SHA-256", "PROGRAM"],
        lambda each: [each.name, each.state, each.sha256 or "", each.path],
        as_json=as_json,
        if_empty="There is no `retinue-host-NAME` program on PATH. tmux is built in.",
    )


@host.command()
@click.argument("name")
@click.option("--sha256", metavar="HASH", help="Approve without asking, if the file has this hash.")
@json_option
def approve(name: str, sha256: str | None, as_json: bool) -> int:
    """Let Retinue run `retinue-host-NAME` for as long as the file stays as it is."""
    from retinue.services.team import host_programs

    with AppContext(Path()) as app:
        if sha256 is None:
            candidate = host_programs.candidate(app, name)
            tell(f"{visible_line(candidate.path)}\nSHA-256 {candidate.sha256}")
            tell("It would run with your rights, and see the messages that are pasted to its members.")
            if candidate.state != "approved" and not confirm_or_require("Approve it?", "--sha256 HASH"):
                tell("It was not approved.")
                return 1
            sha256 = candidate.sha256 or ""
        approved = host_programs.approve(app, name, sha256)
    emit_result(approved, visible_line(f"{approved.path} is approved as it is now."), as_json=as_json)
    return 0


@host.command()
@click.argument("name")
@json_option
def revoke(name: str, as_json: bool) -> None:
    """Stop running a host. Nothing is then known of its members."""
    from retinue.services.team import host_programs

    with AppContext(Path()) as app:
        host_programs.revoke(app, name)
    emit_removal(name, "revoked", f"`{name}` is no longer approved.", as_json=as_json)


def _preview(plan: "RestorePlan") -> Iterator[str]:
    previous = ""
    for each in plan.windows:
        heading = f"{each.server}, as of {each.taken.astimezone():%Y-%m-%d %H:%M}"
        if heading != previous:
            yield heading
        previous = heading
        yield f"  {each.window.session}:{each.window.index} {each.window.name or ''}".rstrip()
        for pane in each.panes:
            what = f"{pane.action} {pane.member or shlex.join(pane.command)}".rstrip()
            yield f"    {what} in {pane.folder}" + (f" ({pane.note})" if pane.note else "")


def _window_fields(plan: "RestorePlan") -> list[dict[str, object]]:
    return [
        {
            "server": _text(each.server),
            "taken": each.taken,
            "session": _text(each.window.session),
            "index": each.window.index,
            "name": each.window.name and _text(each.window.name),
            "panes": [
                {
                    "action": pane.action,
                    "member": pane.member,
                    "command": _texts(pane.command),
                    "folder": _text(pane.folder),
                    "note": _text(pane.note),
                }
                for pane in each.panes
            ],
        }
        for each in plan.windows
    ]


def _texts(names: Sequence[str]) -> list[str]:
    return [_text(name) for name in names]


def _text(name: str) -> str:
    """Escape the bytes of a name that are not UTF-8, which JSON cannot hold."""
    return os.fsencode(name).decode(errors="backslashreplace")
