"""`retinue convert`."""

import io
import os
import sys
from pathlib import Path

import click
import msgspec

from retinue.core.errors import ConflictError
from retinue.hosts.cli.issues import tell_issues
from retinue.hosts.cli.output import emit, emit_json, json_option
from retinue.services.codegen.generation import convert_document, named_inputs
from retinue.system.files import write_atomically
from retinue.system.terminal import visible


@click.command()
@click.argument("schema")
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The file to write. Default: standard output.",
)
@click.option(
    "--overlay", "overlays", multiple=True, metavar="FILE", help="Apply an OpenAPI overlay first. Repeatable."
)
@click.option("--yaml", "as_yaml", is_flag=True, help="Write YAML, as for an output named .yaml or .yml.")
@click.option("--force", is_flag=True, help="Replace an output that exists.")
@json_option
def convert(
    schema: str, output: Path | None, overlays: tuple[str, ...], as_yaml: bool, force: bool, as_json: bool
) -> int:
    """Write a document and those it refers to as one OpenAPI 3 file.

    SCHEMA is a path, a URL, or `-` for standard input.
    """
    if output and os.path.lexists(output) and not (force and output.is_file()):
        raise ConflictError("output_conflict", f"{output} exists.", "Replace a file with --force.")
    as_yaml = as_yaml or (output is not None and output.suffix.lower() in (".yaml", ".yml"))
    if as_yaml and as_json and not output:
        raise click.UsageError("Only one of --yaml and --json can be printed. Name a file with -o.")
    artifacts = convert_document(schema, named_inputs(os.environ, overlays), as_yaml=as_yaml)
    document, issues = artifacts.files.get(""), artifacts.manifest.issues
    if output and document:
        write_atomically(output.resolve(), document)
    if as_json:
        printed = msgspec.Raw(msgspec.json.format(document, indent=-1)) if document and not output else None
        emit_json({"document": printed, "issues": issues})
    else:
        tell_issues(issues)
        if document and not output:
            _emit_document(document)
    return int(any(issue.level == "error" for issue in issues))


def _emit_document(document: bytes) -> None:
    text = document.decode().removesuffix("\n")
    if sys.stdout.isatty():
        text = visible(text)
    elif isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")
    emit(text)
