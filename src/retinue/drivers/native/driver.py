"""Gathers the model and the tools that an agent's loop needs."""

from functools import cache

from retinue.core.agents import Mandate
from retinue.core.drivers import Assignment, Execution
from retinue.core.errors import UsageError
from retinue.core.limits import MODEL_ATTEMPTS
from retinue.core.models import ModelRequest
from retinue.core.tools import Tool
from retinue.core.transcript import Prompt
from retinue.drivers.native.loop import Loop
from retinue.drivers.native.requests import Requester
from retinue.models.discovery import default_model
from retinue.models.prices import prices_of
from retinue.models.registry import open_model, resolve_model
from retinue.tools.registry import BUILT_IN

_PAGER = "read_artifact"


class NativeDriver:
    def __init__(self, assignment: Assignment) -> None:
        self.model = assignment.model or default_model(assignment.environ)
        self._settings = resolve_model(self.model, assignment.aliases)
        self._client = open_model(self._settings, assignment.environ)
        # A first look-up is slow, and the first request need not wait for it.
        self._prices = cache(lambda: prices_of(self._settings, assignment.cache))
        self._tools = _gather_tools(assignment)
        self.tools = tuple(tool.spec for tool in self._tools.values())

    @property
    def reports_cost(self) -> bool:
        return bool(self._prices())

    def check(self) -> None:
        self._client.check()

    def preview(self, mandate: Mandate, prompt: str) -> bytes:
        return self._client.preview(ModelRequest(mandate.instructions, mandate.tools, [Prompt(prompt)]))

    async def perform(self, execution: Execution) -> str:
        requester = Requester(
            execution, self._client, self._prices, self._settings.attempts or MODEL_ATTEMPTS
        )
        return await Loop(execution, requester, self._tools).run()

    async def close(self) -> None:
        await self._client.close()


def _gather_tools(assignment: Assignment) -> dict[str, Tool]:
    names = assignment.definition.settings.tools
    tools = {name: BUILT_IN[name] for name in (BUILT_IN if names is None else names)}
    for tool in assignment.tools:
        if (name := tool.spec.name) in tools or name in BUILT_IN:
            raise UsageError("bad_tool", f"There are two tools named `{name}`.", "Give yours another name.")
        tools[name] = tool
    # Any tool's result may become an artifact.
    return tools | {_PAGER: BUILT_IN[_PAGER]} if tools else tools
