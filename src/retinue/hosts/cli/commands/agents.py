"""`retinue agents`."""

from pathlib import Path
from typing import Any

import click
import msgspec

from retinue.config.agents import AgentFile
from retinue.config.repository import RepositoryConfig, read_guidance
from retinue.config.user import UserConfig
from retinue.core.digests import digest_of
from retinue.core.errors import UsageError
from retinue.hosts.cli.listing import listing_group
from retinue.hosts.cli.output import emit, emit_json, emit_table, json_option, tell
from retinue.services.admission.agents import Roster
from retinue.services.context.app import Site
from retinue.system.terminal import visible


@listing_group
def agents() -> None:
    """List, show, validate and preview agents."""


@agents.command("list")
@json_option
def list_agents(as_json: bool) -> None:
    """List the agents that can be asked here."""
    with Site(Path()) as site:
        roster = Roster(site, site.workspace)
        entries = [_entry(roster, file) for _, file in sorted(roster.files.items())]
    if as_json:
        emit_json(entries)
    else:
        rows = [
            [entry["name"], entry["origin"], entry.get("error") or entry["description"]] for entry in entries
        ]
        emit_table(["AGENT", "FROM", "DESCRIPTION"], rows)
    for file in roster.ignored:
        tell(f"{file.path} is ignored until `retinue trust`, because it would replace another agent.")


@agents.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show an agent's settings and prompt."""
    with Site(Path()) as site:
        roster = Roster(site, site.workspace)
        file = roster.find(name)
        prompt, entry = roster.load(file).prompt, _entry(roster, file)
    if as_json:
        emit_json(entry | {"prompt": prompt})
    else:
        lines = [f"{key:<12} {_in_words(value)}" for key, value in entry.items() if value]
        emit(visible("\n".join([*lines, "", prompt])))


@agents.command()
@click.argument("names", nargs=-1)
@json_option
def validate(names: tuple[str, ...], as_json: bool) -> None:
    """Check the named agents or all, and the settings that they run under."""
    with Site(Path()) as site:
        UserConfig.load(site.folders.config)
        RepositoryConfig.load(site.workspace)
        read_guidance(site.workspace)
        roster = Roster(site, site.workspace)
        files = [file for file in roster.all if file.origin != "provider" or file.name in names]
        wanted = {roster.find(name).name for name in names}
        entries = [_entry(roster, file) for file in files if not wanted or file.name in wanted]
    if faults := [entry["error"] for entry in entries if "error" in entry]:
        raise UsageError("bad_settings", "\n".join(faults))
    emit_json(entries) if as_json else emit(visible("\n".join(f"ok  {entry['path']}" for entry in entries)))


@agents.command()
@click.argument("name")
@click.argument("prompt", default="PROMPT")
@click.option("--model", metavar="M", help="As for `ask`.")
@json_option
def preview(name: str, prompt: str, model: str | None, as_json: bool) -> None:
    """Print the first request that `ask` would send, and send nothing.

    With --json it is byte for byte, and otherwise indented.
    """
    from retinue.services.admission import review

    with Site(Path()) as site:
        body = review.preview(site, review.Request(agent=name, model=model), prompt)
    emit(body.decode() if as_json else visible(msgspec.json.format(body).decode()))


def _entry(roster: Roster, file: AgentFile) -> dict[str, Any]:
    """One broken file does not hide the others."""
    entry = {"name": file.name, "origin": file.origin, "path": str(file.path)}
    try:
        definition = roster.load(file)
    except UsageError as error:
        return entry | {"error": str(error)}
    return entry | {"digest": digest_of(definition)} | msgspec.structs.asdict(definition.settings)


def _in_words(value: object) -> str:
    match msgspec.to_builtins(value):
        case dict(table):
            return ", ".join(f"{key}: {_in_words(item)}" for key, item in table.items()) or "the user's"
        case list(items) | tuple(items):
            return ", ".join(items)
        case other:
            return str(other)
