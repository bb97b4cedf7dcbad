"""`retinue trace`."""

import re
from pathlib import Path

import click

from retinue.codegen.runner.maps import mapped_outputs, trace_item, trace_line
from retinue.codegen.runner.outputs import recorded_folders
from retinue.config.workspace import Workspace
from retinue.core.errors import NotFoundError
from retinue.hosts.cli.output import emit, emit_json, emit_table, json_option
from retinue.system.terminal import visible_line


@click.command()
@click.argument("place", metavar="[FILE:LINE[:COLUMN]]", required=False)
@click.option("--model", metavar="NAME", help="List what came from this model or operation id.")
@click.option("-o", "--output", type=Path, metavar="FOLDER", help="With --model, look only in this output.")
@json_option
def trace(place: str | None, model: str | None, output: Path | None, as_json: bool) -> None:
    """Say where a generated line came from, or what came from a model."""
    if model is not None and place is None:
        _trace_model(model, output, as_json)
    elif model is None and (parts := re.fullmatch(r"(.+?):(\d{1,9})(?::(\d{1,9}))?", place or "")):
        found = trace_line(Path(parts[1]), int(parts[2]), int(parts[3] or 0) or None)
        if as_json:
            emit_json(found)
            return
        fields = {
            "pointer": found.pointer,
            "item": found.item,
            "definition": found.definition,
            "variant": found.variant,
            "generator": f"{found.generator} {found.version} ({found.package})",
        }
        emit("\n".join(f"{name:<12}{visible_line(value)}" for name, value in fields.items() if value))
    else:
        raise click.UsageError("Give either FILE:LINE or --model NAME.")


def _trace_model(model: str, output: Path | None, as_json: bool) -> None:
    top = Workspace.find(Path()).root
    roots = list(map(Path, recorded_folders(str(output))) if output else mapped_outputs(top))
    if not roots:
        hint = "Run `retinue generate` with --maps, or name the output with -o."
        raise NotFoundError("map_not_found", f"There are no maps in {top}.", hint)
    found = trace_item(roots, model)
    if as_json:
        emit_json(found)
        return
    rows = [
        [
            f"{each.path}:{each.line}" if each.line else each.path,
            each.definition,
            each.generator,
            each.pointer,
        ]
        for each in found
    ]
    emit_table(["PLACE", "DEFINITION", "GENERATOR", "POINTER"], rows)
