"""Refusing to resume a run whose definition or tools have changed since it began."""

from typing import Self

import msgspec

from retinue.core.errors import ConflictError
from retinue.core.ports.drivers import Driver
from retinue.core.runs.run import Run, short
from retinue.core.runs.spec import AgentDefinition, RunSpec
from retinue.tools.registry import BUILT_IN


class SpecChangedError(ConflictError):
    """A part of a run's spec, its definition or its tools, is no longer what the run began with."""

    part: str
    difference: str

    @classmethod
    def describing(cls, run: Run, part: str, then: list[str], now: list[str], remedy: str) -> Self:
        """Build the error from the part's old and new lines.

        This is not `__init__`, since unpickling calls that with the code, message and hint.
        """
        from difflib import unified_diff

        name = short(run.id)
        difference = "\n".join(unified_diff(then, now, "when the run began", "now", lineterm=""))
        error = cls(
            f"{part}_changed",
            f"The {part} of `{run.agent}` changed after run {name} began:\n{difference}",
            f"{remedy}, or cancel it and go on with `retinue ask {run.agent} PROMPT --continue {name}`.",
        )
        error.part, error.difference = part, difference
        return error


def require_same_definition(run: Run, spec: RunSpec, definition: AgentDefinition) -> None:
    """Refuse an agent's definition that is not the one that the run began with."""
    if definition != spec.definition:
        then, now = _definition_lines(spec.definition), _definition_lines(definition)
        raise SpecChangedError.describing(run, "definition", then, now, "Restore the agent's file")


def require_same_tools(run: Run, spec: RunSpec, driver: Driver) -> None:
    """Refuse a rebuilt driver whose tools are not those that the run began with.

    A built-in tool's description may change with a release, and its calls still mean the same.
    """
    then, now = (
        _json_lines({tool.name: tool.parameters if tool.name in BUILT_IN else tool for tool in tools})
        for tools in (spec.tools, driver.tools)
    )
    if then != now:
        remedy = "Resume it with the same tools (from Python, if it was given functions)"
        raise SpecChangedError.describing(run, "tools", then, now, remedy)


def _definition_lines(definition: AgentDefinition) -> list[str]:
    return [*_json_lines(definition.settings), *definition.prompt.split("\n")]


def _json_lines(value: object) -> list[str]:
    return msgspec.json.format(msgspec.json.encode(value, order="sorted")).decode().split("\n")
