"""Gathers the model and the tools that an agent's loop needs."""

from functools import cache
from pathlib import Path

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.limits import MODEL_ATTEMPTS
from retinue.core.permissions.effects import DELEGATE
from retinue.core.ports.drivers import Assignment, Execution
from retinue.core.ports.models import ModelRequest
from retinue.core.ports.readiness import Evidence, Finding
from retinue.core.ports.tools import Tool
from retinue.core.runs.spec import Mandate
from retinue.core.runs.transcript import Prompt
from retinue.drivers.native.loop import Loop
from retinue.drivers.native.requests import Requester
from retinue.models.discovery import default_model
from retinue.models.prices import prices_of
from retinue.models.registry import open_model, resolve_model
from retinue.tools.agents import delegate_to
from retinue.tools.files.artifacts import read_artifact
from retinue.tools.registry import BUILT_IN


class NativeDriver:
    def __init__(self, assignment: Assignment) -> None:
        self._provider = assignment.profile.id
        self._servers, self._environ = assignment.servers, assignment.environ
        self.holds = bool(assignment.definition.settings.delegates)
        self.model = assignment.model or default_model(assignment.environ)
        self._settings = resolve_model(self.model, assignment.aliases)
        self._client = open_model(self._settings, assignment.environ)
        # A first look-up is slow, and the first request need not wait for it.
        self._prices = cache(lambda: prices_of(self._settings, assignment.cache))
        self._tools = _gather_tools(assignment)
        self.tools = tuple(tool.spec for tool in self._tools.values())

    def measures(self, limit: str) -> bool:
        return limit != "cost" or bool(self._prices())

    def evidence(self) -> Evidence:
        """A route is a model with its key, and `UsageError` says exactly what is amiss."""
        self._client.check()
        return Evidence(provider=self._provider, installed=Finding(True), has_route=Finding(True))

    async def examine(self, root: Path) -> Evidence:
        known = Finding(True)
        return replace(
            self.evidence(), identity_verified=known, transport_ready=known, permission_ready=known
        )

    def preview(self, mandate: Mandate, prompt: str) -> bytes:
        return self._client.preview(ModelRequest(mandate.instructions, mandate.tools, [Prompt(prompt)]))

    async def perform(self, execution: Execution) -> str:
        requester = Requester(
            execution, self._client, self._prices, self._settings.attempts or MODEL_ATTEMPTS
        )
        window = self._settings.context_window
        if not execution.mandate.mcp:
            return await Loop(execution, requester, self._tools, window).run()
        from retinue.drivers.native.servers import with_server_tools

        async with with_server_tools(execution, self._tools, self._servers, self._environ) as tools:
            return await Loop(execution, requester, tools, window).run()

    async def close(self) -> None:
        await self._client.close()


def _gather_tools(assignment: Assignment) -> dict[str, Tool]:
    settings = assignment.definition.settings
    names = BUILT_IN if settings.tools is None else settings.tools
    tools = {name: BUILT_IN[name] for name in names if name != DELEGATE}
    if settings.delegates:
        tools[DELEGATE] = delegate_to(settings.delegates)
    for tool in (*assignment.api_tools, *assignment.tools):
        if (name := tool.spec.name) in tools or name in BUILT_IN:
            raise UsageError("bad_tool", f"There are two tools named `{name}`.", "Give yours another name.")
        tools[name] = tool
    # Any tool's result may become an artifact.
    return tools | {read_artifact.spec.name: read_artifact} if tools or settings.mcp else tools
