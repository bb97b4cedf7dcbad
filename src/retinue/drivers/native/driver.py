"""The native driver, which gathers the model and the tools for an agent's loop."""

from collections.abc import Mapping
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from retinue.core.errors import UsageError
from retinue.core.limits import MODEL_ATTEMPTS
from retinue.core.permissions.effects import DELEGATE
from retinue.core.ports.drivers import DriverConfig, RunContext
from retinue.core.ports.models import ModelRequest
from retinue.core.ports.readiness import Evidence, Observed
from retinue.core.ports.sandbox import Sandboxes
from retinue.core.ports.tools import Tool
from retinue.core.runs.spec import RunSpec
from retinue.core.runs.transcript import Prompt
from retinue.drivers.native.loop import Loop
from retinue.drivers.native.requests import Requester
from retinue.models.discovery import default_model
from retinue.models.kinds import split_model
from retinue.models.prices import prices_of
from retinue.models.registry import open_model, resolve_model
from retinue.tools.agents import delegate_to
from retinue.tools.files.artifacts import read_artifact
from retinue.tools.registry import BUILT_IN


class NativeDriver:
    def __init__(self, config: DriverConfig) -> None:
        self._config = config
        self._provider = config.profile.id
        self._servers, self._environ = config.servers, config.environ
        self.may_block_on_approval = bool(config.definition.settings.delegates)
        self.model = config.model or default_model(config.environ)
        self._settings = resolve_model(self.model, config.aliases)
        self._client = open_model(self._settings, config.environ)
        self._prices = cache(partial(prices_of, self._settings, config.cache, config.environ))
        self._tools = _gather_tools(config)
        self.tools = tuple(tool.spec for tool in self._tools.values())

    def with_model(self, model: str) -> "NativeDriver":
        return NativeDriver(replace(self._config, model=model))

    def measures(self, limit: str) -> bool:
        return limit != "cost" or bool(self._prices())

    def evidence(self) -> Evidence:
        """Check that the model and its key are set. If not, a `UsageError` says what is missing."""
        self._client.check()
        return Evidence(provider=self._provider, installed=Observed(True), has_route=Observed(True))

    async def examine(self, root: Path, sandboxes: Sandboxes) -> Evidence:
        known = Observed(True)
        return replace(
            self.evidence(), identity_verified=known, transport_ready=known, permission_ready=known
        )

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        return self._client.preview(ModelRequest(spec.instructions, spec.tools, [Prompt(prompt)]))

    async def perform(self, ctx: RunContext) -> str:
        name, attempts = split_model(self._settings.model)[1], self._settings.attempts or MODEL_ATTEMPTS
        requester = Requester(ctx, self._client, name, self._prices, attempts)
        if not ctx.spec.mcp:
            return await self._answer(ctx, requester, self._tools)
        from retinue.drivers.native.servers import with_server_tools

        async with with_server_tools(ctx, self._tools, self._servers, self._environ) as tools:
            return await self._answer(ctx, requester, tools)

    async def _answer(self, ctx: RunContext, requester: Requester, tools: Mapping[str, Tool]) -> str:
        async def ask() -> str:
            return await Loop(ctx, requester, tools, self._settings.context_window).run()

        if not ctx.spec.schema:
            return await ask()
        from retinue.drivers.answers import typed_answer

        return await typed_answer(ctx, ask, can_ask_again=True)

    async def close(self) -> None:
        await self._client.close()


def _gather_tools(config: DriverConfig) -> dict[str, Tool]:
    settings = config.definition.settings
    names = BUILT_IN if settings.tools is None else settings.tools
    tools = {name: BUILT_IN[name] for name in names if name != DELEGATE}
    if settings.delegates:
        tools[DELEGATE] = delegate_to(settings.delegates)
    for tool in (*config.api_tools, *config.tools):
        if (name := tool.spec.name) in tools or name in BUILT_IN:
            raise UsageError("bad_tool", f"There are two tools named `{name}`.", "Give yours another name.")
        tools[name] = tool
    # Any tool's result may become an artifact.
    if tools or settings.mcp:
        tools[read_artifact.spec.name] = read_artifact
    return tools
