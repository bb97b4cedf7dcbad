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
from retinue.hosts.cli.output import emit, emit_json, emit_list, emit_result, json_option, tell
from retinue.services.admission.agents import AgentRegistry
from retinue.services.context.app import AppContext
from retinue.system.terminal import visible


@listing_group
def agents() -> None:
    """List, show, validate and preview agents."""


@agents.command("list")
@json_option
def list_agents(as_json: bool) -> None:
    """List the agents that can be asked here."""
    with AppContext(Path()) as app:
        registry = AgentRegistry(app, app.workspace)
        entries = [_entry(registry, file) for _, file in sorted(registry.files.items())]
    emit_list(entries, ["AGENT", "FROM", "DESCRIPTION"], _row, as_json=as_json)
    for file in registry.ignored:
        tell(f"{file.path} is ignored until `retinue trust`, because it would replace another agent.")


@agents.command()
@click.argument("name")
@json_option
def show(name: str, as_json: bool) -> None:
    """Show an agent's settings and prompt."""
    with AppContext(Path()) as app:
        registry = AgentRegistry(app, app.workspace)
        file = registry.find(name)
        prompt, entry = registry.load(file).prompt, _entry(registry, file)
    if as_json:
        emit_json(entry | {"prompt": prompt})
    else:
        lines = [f"{key:<12} {_format_value(value)}" for key, value in entry.items() if value]
        emit(visible("\n".join([*lines, "", prompt])))


@agents.command()
@click.argument("names", nargs=-1)
@json_option
def validate(names: tuple[str, ...], as_json: bool) -> None:
    """Check the named agents, or all of them, and the settings that they run under."""
    with AppContext(Path()) as app:
        UserConfig.load(app.folders.config)
        RepositoryConfig.load(app.workspace)
        read_guidance(app.workspace)
        registry = AgentRegistry(app, app.workspace)
        files = [file for file in registry.all if file.origin != "provider" or file.name in names]
        wanted = {registry.find(name).name for name in names}
        entries = [_entry(registry, file) for file in files if not wanted or file.name in wanted]
    if errors := [entry["error"] for entry in entries if "error" in entry]:
        raise UsageError("bad_settings", "\n".join(errors))
    emit_result(entries, visible("\n".join(f"ok  {entry['path']}" for entry in entries)), as_json=as_json)


@agents.command()
@click.argument("name")
@click.argument("prompt", default="PROMPT")
@click.option("--model", metavar="M", help="The model, as for `ask`.")
@json_option
def preview(name: str, prompt: str, model: str | None, as_json: bool) -> None:
    """Print the first request that `ask` would send, and send nothing.

    With --json it is byte for byte, and otherwise indented.
    """
    from retinue.services.admission.request import RunRequest
    from retinue.services.runs import lifecycle

    with AppContext(Path()) as app:
        body = lifecycle.preview(app, RunRequest(agent=name, model=model), prompt)
    emit(body.decode() if as_json else visible(msgspec.json.format(body).decode()))


def _entry(registry: AgentRegistry, file: AgentFile) -> dict[str, Any]:
    """Return an agent's fields, or its error, so that one broken file does not hide the others."""
    entry = {"name": file.name, "origin": file.origin, "path": str(file.path)}
    try:
        definition = registry.load(file)
    except UsageError as error:
        return entry | {"error": str(error)}
    return entry | {"digest": digest_of(definition)} | msgspec.structs.asdict(definition.settings)


def _row(entry: dict[str, Any]) -> list[str]:
    return [entry["name"], entry["origin"], entry.get("error") or entry["description"]]


def _format_value(value: object) -> str:
    match msgspec.to_builtins(value):
        case dict(table):
            return ", ".join(f"{key}: {_format_value(item)}" for key, item in table.items()) or "the user's"
        case list(items) | tuple(items):
            return ", ".join(items)
        case other:
            return str(other)
