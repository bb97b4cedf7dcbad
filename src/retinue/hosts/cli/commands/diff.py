"""`retinue diff`."""

import gc
import os

import click

from retinue.core.errors import UsageError
from retinue.hosts.cli.output import emit, emit_json, json_option


@click.command()
@click.argument("old")
@click.argument("new")
@click.option(
    "--fail-on",
    type=click.Choice(["breaking", "any", "operations"]),
    help="Exit 1 if there is a breaking change, any change, or one that breaks an operation in --documents.",
)
@click.option(
    "--documents", multiple=True, metavar="PATTERN", help="Files with your GraphQL operations. Repeatable."
)
@click.option("--markdown", is_flag=True, help="Print Markdown, for a pull request.")
@json_option
def diff(
    old: str, new: str, fail_on: str | None, documents: tuple[str, ...], markdown: bool, as_json: bool
) -> int:
    """List the changes between two versions of an OpenAPI or GraphQL schema.

    OLD and NEW are each a path, a URL, `-` for standard input, or a git revision and a path, such as
    main:api/openapi.yaml. If either cannot be read in full, the exit code is 2.
    """
    if markdown and as_json:
        raise UsageError("bad_usage", "Only one of --markdown and --json can be printed.")
    if fail_on == "operations" and not documents:
        raise UsageError("bad_usage", "`--fail-on operations` needs --documents.")
    from retinue.services.sync.diffing import diff_schemas, diff_sections
    from retinue.services.sync.reporting.layout import markdown_of, text_of

    gc.disable()  # What follows makes many objects, and keeps nearly all of them.
    found = diff_schemas(old, new, os.environ, documents)
    if as_json:
        emit_json(found)
    else:
        sections = diff_sections(found)
        emit((markdown_of(sections, "diff") if markdown else text_of(sections)).removesuffix("\n"))
    if not found.complete:
        return UsageError.exit_code
    faults = {"breaking": found.breaking, "any": found.changes, "operations": found.broken_operations}
    return int(bool(fail_on and faults[fail_on]))
