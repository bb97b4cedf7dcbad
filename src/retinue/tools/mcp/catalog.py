"""Which of a server's tools a model is offered, and under what names."""

import re
from collections.abc import Callable, Collection, Sequence
from typing import Any

import msgspec

from retinue.core.digests import digest
from retinue.core.errors import suggest
from retinue.core.runs.transcript import ToolSpec
from retinue.tools.mcp import limits
from retinue.tools.mcp.link import ServerFailure, quoted
from retinue.tools.mcp.schemas import usable_schema
from retinue.tools.text import clip


class McpCatalog(msgspec.Struct, frozen=True):
    specs: dict[str, ToolSpec] = {}
    """The tools as the model sees them, by the name that it sees."""
    own_names: dict[str, str] = {}
    """The server's own name for each tool."""
    notes: list[str] = []


def build_catalog(
    server: str, listed: Sequence[ToolSpec], chosen: Collection[str] | None, hide: Callable[[str], str]
) -> McpCatalog:
    """Build the catalog of a server's `chosen` tools, with notes on those that are missing or unusable."""
    catalog = McpCatalog()
    wanted = {tool.name: tool for tool in listed if chosen is None or tool.name in chosen}
    if len(wanted) > limits.OFFERED_TOOLS:
        raise ServerFailure(
            f"has {len(wanted):,} tools, and an agent may have {limits.OFFERED_TOOLS} of them. "
            f"Choose some with `mcp: [{server}.TOOL]`"
        )
    for missing in sorted(set(chosen or ()) - wanted.keys()):
        hint = quoted(hide(suggest(missing, [tool.name for tool in listed]))) if listed else ""
        catalog.notes.append(f"The MCP server `{server}` has no tool `{missing}`. {hint}".rstrip())
    for tool in wanted.values():
        name = model_name(server, hide(tool.name))
        try:
            schema = usable_schema(_hidden_in(tool.parameters, hide))
        except ValueError as error:
            catalog.notes.append(f"`{name}` is left out: its schema {quoted(str(error))}.")
            continue
        catalog.specs[name] = ToolSpec(name, clip(hide(tool.description), limits.DESCRIPTION_BYTES), schema)
        catalog.own_names[name] = tool.name
    return catalog


def model_name(server: str, tool: str) -> str:
    """Return the name under which a model sees a tool.

    A name that has to be altered ends in a digest, so that it does not depend on the other tools' names.
    """
    name = f"{server}__{tool}"
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", name[: limits.NAME_CHARACTERS])
    if plain == name:
        return name
    suffix = f"_{digest(name.encode())[:8]}"
    return plain[: limits.NAME_CHARACTERS - len(suffix)] + suffix


def _hidden_in(schema: dict[str, Any], hide: Callable[[str], str]) -> dict[str, Any]:
    return msgspec.json.decode(hide(msgspec.json.encode(schema).decode()), type=dict[str, Any])
