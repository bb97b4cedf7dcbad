"""`retinue inbox`, `reply` and `decline`."""

import sys
from pathlib import Path
from typing import Any

import click
import msgspec

from retinue.core.runs.run import short
from retinue.hosts.cli.options import read_prompt
from retinue.hosts.cli.output import (
    emit,
    emit_confirmation,
    emit_json,
    emit_result,
    emit_table,
    json_option,
    tell,
)
from retinue.hosts.cli.wording import age, status
from retinue.services.context.app import AppContext
from retinue.services.team import inbox as mailbox
from retinue.services.team import replies
from retinue.system.terminal import visible

# A reply may well begin with a dash, as a list does.
_TAKES_ANY_TEXT = {"ignore_unknown_options": True, "help_option_names": ["--help"]}


@click.command()
@click.argument("reference", metavar="[RUN]", required=False)
@json_option
def inbox(reference: str | None, as_json: bool) -> None:
    """List the open requests to members, or read one whole with its reply.

    In a member's pane it lists that member's own, sent and received.
    """
    with AppContext(Path()) as app:
        if reference is not None:
            entry = mailbox.read(app, app.find_run(reference))
            text = mailbox.describe(entry)
            emit_result(_fields(entry), visible(text) if sys.stdout.isatty() else text, as_json=as_json)
            return
        entries = mailbox.entries(app)
    if as_json:
        emit_json([_fields(entry) for entry in entries])
    elif entries:
        emit_table(["RUN", "FROM", "TO", "STATE", "SENT", "REQUEST"], [_row(entry) for entry in entries])
        for entry in entries:
            if entry.run.state.ended:  # No notice will report it now.
                emit(mailbox.describe(entry))
        tell("`retinue inbox RUN` shows one whole.")
    else:
        tell("Nothing is open.")


@click.command(context_settings=_TAKES_ANY_TEXT)
@click.argument("reference", metavar="RUN")
@click.argument("text")
@json_option
def reply(reference: str, text: str, as_json: bool) -> None:
    """Answer a request to a member. It takes one reply, which cannot be changed.

    A TEXT of `-` is read from standard input.
    """
    with AppContext(Path()) as app:
        run = replies.reply(app, app.find_run(reference), read_prompt(text))
    emit_confirmation(run, f"Request {short(run.id)} has its reply.", as_json=as_json)


@click.command(context_settings=_TAKES_ANY_TEXT)
@click.argument("reference", metavar="RUN")
@click.argument("reason", default="No reason was given.")
@json_option
def decline(reference: str, reason: str, as_json: bool) -> None:
    """Refuse a request to a member."""
    with AppContext(Path()) as app:
        run = replies.decline(app, app.find_run(reference), read_prompt(reason))
    emit_confirmation(run, f"Request {short(run.id)} is declined.", as_json=as_json)


def _fields(entry: mailbox.InboxItem) -> dict[str, Any]:
    fields = {**msgspec.to_builtins(entry.run), "from": entry.sender, "to": entry.recipient}
    if entry.text is not None:
        fields["text"] = entry.text
    return fields


def _row(entry: mailbox.InboxItem) -> list[str]:
    run = entry.run
    return [
        short(run.id),
        entry.sender,
        entry.recipient,
        status(run.state, run.reason),
        age(run.created),
        run.title,
    ]
