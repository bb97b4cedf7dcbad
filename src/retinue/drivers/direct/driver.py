"""The drivers of runs that ask no model."""

from pathlib import Path
from typing import Self

from retinue.core.errors import UsageError
from retinue.core.ports.drivers import DriverConfig, RunContext
from retinue.core.ports.readiness import Evidence, Observed
from retinue.core.ports.sandbox import Sandboxes
from retinue.core.runs.events import CallFinished, RunCreated
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.spec import RunSpec
from retinue.core.runs.transcript import ToolCall, ToolSpec

_PROVIDER = "direct"
_CALL = "call"


class ModellessDriver:
    """The parts of a `Driver` that are the same wherever Retinue's own code does the work."""

    model = "none"
    tools: tuple[ToolSpec, ...] = ()
    may_block_on_approval = False

    def with_model(self, model: str) -> Self:
        return self

    def measures(self, limit: str) -> bool:
        return True

    def evidence(self) -> Evidence:
        return Evidence(provider=_PROVIDER, installed=Observed(True), has_route=Observed(True))

    async def examine(self, root: Path, sandboxes: Sandboxes) -> Evidence:
        return self.evidence()

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        return prompt.encode()

    async def close(self) -> None:
        pass


class DirectDriver(ModellessDriver):
    """Takes one call through the gate."""

    def __init__(self, config: DriverConfig) -> None:
        if len(config.tools) != 1:
            raise UsageError("bad_settings", f"`{_PROVIDER}` performs calls, and is no agent's provider.")
        (self._tool,) = config.tools
        self.tools = (self._tool.spec,)

    async def perform(self, ctx: RunContext) -> str:
        facts = [event.fact for event in ctx.history()]
        arguments = next(fact.prompt for fact in facts if isinstance(fact, RunCreated))
        result = next((fact.result for fact in facts if isinstance(fact, CallFinished)), None)
        result = result or await ctx.call(ToolCall(_CALL, self._tool.spec.name, arguments), self._tool)
        if result.error:
            raise Stop(Reason.CALL_FAILED, result.text)
        return result.text
