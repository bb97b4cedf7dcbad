"""`retinue eject` and `retinue adopt`."""

import click

from retinue.codegen.runner import ejection
from retinue.hosts.cli.output import emit, emit_json, json_option
from retinue.system.terminal import visible_line

_FILE = click.argument("file", type=click.Path())


@click.command()
@_FILE
@json_option
def eject(file: str, as_json: bool) -> None:
    """Make a generated file yours to edit.

    It stays where it is, and `generate` leaves it alone. Once you have brought it up to date with a changed
    schema, eject it again to say so.
    """
    done = ejection.eject(file)
    words = {
        "ejected": "is yours now. Commit it with its output's .retinue folder.",
        "reviewed": "now counts as up to date with the last generation.",
        "unchanged": "is yours already.",
    }
    _show(done, words[done.state], as_json)


@click.command()
@_FILE
@click.option("--force", is_flag=True, help="Discard the file's edits.")
@json_option
def adopt(file: str, force: bool, as_json: bool) -> None:
    """Make an ejected file a generated one again."""
    done = ejection.adopt(file, force=force)
    edits = ", without your edits" if done.discarded else ""
    words = {
        "adopted": f"is a generated file again{edits}. `retinue generate` brings it up to date.",
        "unchanged": "is a generated file already.",
    }
    _show(done, words[done.state], as_json)


def _show(done: ejection.Handover, words: str, as_json: bool) -> None:
    if as_json:
        emit_json(done)
    else:
        emit(visible_line(f"{done.path} {words}"))
