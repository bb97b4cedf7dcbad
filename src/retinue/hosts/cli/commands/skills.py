"""`retinue skills`."""

import os
from pathlib import Path

import click

from retinue.hosts.cli.listing import listing_group
from retinue.hosts.cli.output import emit_json, emit_table, json_option
from retinue.hosts.cli.plans import conclude, tell_findings
from retinue.services.admission.skills.reading import SKILL_FILE
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_person
from retinue.services.setup.commands import SetupRequest, plan_for
from retinue.services.setup.kind import apply_plan
from retinue.services.setup.skills import inventory

_provider_option = click.option(
    "--provider", "providers", multiple=True, metavar="NAME", help="Only for this provider. Repeatable."
)


@listing_group
def skills() -> None:
    """Keep Retinue's skills, and your own, in the providers' folders."""


@skills.command("list")
@json_option
def list_skills(as_json: bool) -> None:
    """List the skills, and the state of each copy."""
    with AppContext(Path()) as app:
        entries, findings = inventory(app)
    if as_json:
        emit_json(entries)
    else:
        rows = [(each.name, each.provider or "", each.state, each.path) for each in entries]
        emit_table(("SKILL", "PROVIDER", "STATE", "FOLDER"), rows)
    tell_findings(findings)


@skills.command()
@click.argument("wanted", nargs=-1, metavar="[NAME|PATH]...")
@_provider_option
@json_option
def install(wanted: tuple[str, ...], providers: tuple[str, ...], as_json: bool) -> int:
    """Copy skills to each detected provider: by default Retinue's and its extensions'."""
    return _perform(SetupRequest("install skills", tuple(map(_resolve, wanted)), providers), as_json)


@skills.command()
@click.argument("names", nargs=-1, metavar="NAME...")
@click.option("--all", "everything", is_flag=True, help="Every skill that Retinue has installed.")
@_provider_option
@json_option
def remove(names: tuple[str, ...], everything: bool, providers: tuple[str, ...], as_json: bool) -> int:
    """Delete the copies that Retinue made. One that you have edited stays."""
    if bool(names) == everything:
        raise click.UsageError("Name the skills, or pass --all.")
    return _perform(SetupRequest("remove skills", names, providers), as_json)


def _resolve(given: str) -> str:
    """Return a skill's name as it is, or the absolute path of the folder that a path refers to."""
    path = Path(os.path.abspath(given))
    if os.sep not in given and not (path / SKILL_FILE).exists() and given != SKILL_FILE:
        return given
    return str(path.parent if path.name == SKILL_FILE else path)


def _perform(request: SetupRequest, as_json: bool) -> int:
    with AppContext(Path()) as app:
        require_person(app, request.act)
        survey = plan_for(app, request)
        apply_plan(request, survey)
        return conclude(survey, is_done=True, as_json=as_json)
