"""`retinue generators`."""

import sys
from pathlib import Path

import click

from retinue.hosts.cli.listing import listing_group
from retinue.hosts.cli.output import emit, emit_json, emit_list, emit_result, json_option, tell
from retinue.services.codegen.generators import (
    LANGUAGES,
    clone_generator,
    compare_clones,
    list_generators,
    new_generator,
    shared_code,
)
from retinue.services.context.app import AppContext
from retinue.system.terminal import visible


@listing_group
def generators() -> None:
    """List, create, clone and compare generators."""


@generators.command("list")
@json_option
def list_all(as_json: bool) -> None:
    """List the stock generators and the workspace's own."""
    with AppContext(Path()) as app:
        entries = list_generators(app)
    emit_list(
        entries,
        ["GENERATOR", "FROM", "DESCRIPTION"],
        lambda each: [each.name, f"{each.origin}, edited" if each.edited else each.origin, each.description],
        as_json=as_json,
    )


@generators.command()
@click.argument("name")
@click.option(
    "--language", type=click.Choice(LANGUAGES), default="typescript", help="The language that it generates."
)
@json_option
def new(name: str, language: str, as_json: bool) -> None:
    """Write a small working generator into .retinue/generators."""
    with AppContext(Path()) as app:
        entry = new_generator(app, name, language)
    run = f"retinue generate SCHEMA -g {entry.name} -o OUTPUT --watch"
    emit_result(entry, f"Wrote {entry.path}. Try it with `{run}`.", as_json=as_json)


@generators.command()
@click.argument("name")
@json_option
def clone(name: str, as_json: bool) -> None:
    """Copy a stock generator into .retinue/generators, where it takes the stock one's place."""
    with AppContext(Path()) as app:
        entry = clone_generator(app, name)
    if as_json:
        emit_json(entry)
        return
    emit(f"Wrote {entry.path}, which is now `{entry.name}` in this workspace.")
    for shared in shared_code(entry.name):
        tell(f"It shares code with others. To change that too: retinue generators clone {shared}")


@generators.command()
@click.argument("name", required=False)
@json_option
def diff(name: str | None, as_json: bool) -> None:
    """Show how a clone, or every clone, differs from stock."""
    with AppContext(Path()) as app:
        differences = compare_clones(app, name)
    if as_json:
        emit_json(differences[0] if name else differences)
        return
    for each in differences:
        text = each.diff.removesuffix("\n")
        if text:
            emit(visible(text) if sys.stdout.isatty() else text)
        else:
            tell(f"`{each.name}` is the same as stock.")
    if not differences:
        tell("There are no clones here.")
