"""Building a run's driver again, as it was when the run began."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import msgspec

from retinue.core.errors import ConflictError, NotFoundError, RetinueError, UsageError
from retinue.core.ports.drivers import Driver
from retinue.core.ports.tools import Tool
from retinue.core.runs.run import Run, short
from retinue.core.runs.spec import AgentDefinition, RunSpec
from retinue.core.runs.transcript import ToolSpec
from retinue.drivers.registry import DIRECT
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.preflight import require_route
from retinue.services.admission.review import build_driver
from retinue.services.admission.skills.tool import skill_tools
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted
from retinue.services.runs.local.call import direct_tool

if TYPE_CHECKING:
    from retinue.services.admission.apis import Apis


def restore_driver(app: AppContext, run: Run, tools: Sequence[Tool]) -> Driver:
    """The driver that the run began with. A changed definition or tool is refused."""
    app.require_here(run)
    spec, workspace = app.ledger.spec(run.id), app.workspace_of(run)
    if not workspace.root.is_dir():
        message = f"The workspace of run {short(run.id)}, {workspace.root}, is gone."
        raise NotFoundError("workspace_not_found", message, "Put it back, or cancel the run.")
    if run.provider == DIRECT and not spec.tools:  # a sync, since a direct call has its one tool
        from retinue.services.sync.driver import SyncDriver

        return SyncDriver.restore(app.at(workspace), spec)
    if run.provider == DIRECT:
        definition, tools = spec.definition, [direct_tool(app, spec)]
    else:
        # A worker does not have the agents of whoever asked.
        agents = None if run.url else AgentRegistry(app, workspace, with_team=False)
        definition = agents.load(agents.find(run.agent)) if agents else spec.definition
        tools = [*tools, *skill_tools(app, workspace, spec.tools)]
    if definition != spec.definition:
        hint = "Restore the agent's file"
        raise _changed(
            run, "definition", _definition_lines(spec.definition), _definition_lines(definition), hint
        )
    driver = build_driver(
        app, definition, spec.model, tools, None if run.provider == DIRECT else _apis(app, spec)
    )
    if _tool_lines(driver.tools) != _tool_lines(spec.tools):
        hint = "Resume it with the same tools (from Python, if it was given functions)"
        raise _changed(run, "tools", _tool_lines(spec.tools), _tool_lines(driver.tools), hint)
    profile = app.providers[definition.settings.provider]
    if profile.command and spec.trusted and not is_trusted(app, workspace, profile):
        # It would load the repository's hooks and servers as they are now.
        message = f"The workspace is not trusted as it stands, and it was when run {short(run.id)} began."
        hint = f"Look at what changed, then run `retinue trust` there and `retinue resume {short(run.id)}`."
        raise ConflictError("trust_lapsed", message, hint)
    require_route(run.provider, driver)
    return driver


def _apis(app: AppContext, spec: RunSpec) -> "Apis | None":
    if not spec.apis:
        return None
    from retinue.services.admission.apis import Apis

    return Apis.recall(app, spec.apis)


def _changed(run: Run, part: str, then: list[str], now: list[str], hint: str) -> RetinueError:
    from difflib import unified_diff

    name = short(run.id)
    difference = "\n".join(unified_diff(then, now, "when the run began", "now", lineterm=""))
    if run.url:  # Another worker may fit.
        message = f"This worker's {part} differ from those that run {name} was queued with:\n{difference}"
        return UsageError("worker_differs", message, "Give workers and users the same release of Retinue.")
    return ConflictError(
        f"{part}_changed",
        f"The {part} of `{run.agent}` changed after run {name} began:\n{difference}",
        f"{hint}, or cancel it and go on with `retinue ask {run.agent} PROMPT --continue {name}`.",
    )


def _definition_lines(definition: AgentDefinition) -> list[str]:
    return [*_json_lines(definition.settings), *definition.prompt.split("\n")]


def _tool_lines(tools: Sequence[ToolSpec]) -> list[str]:
    return _json_lines({tool.name: tool for tool in tools})


def _json_lines(value: object) -> list[str]:
    return msgspec.json.format(msgspec.json.encode(value, order="sorted")).decode().split("\n")
