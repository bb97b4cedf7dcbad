"""The driver of a sync's run. It lives among the services, since it is made of them."""

from pathlib import Path
from typing import Self

from retinue.core.ports.drivers import Driver, RunContext
from retinue.core.ports.readiness import Evidence, Observed
from retinue.core.runs.spec import RunSpec
from retinue.core.runs.transcript import ToolSpec
from retinue.drivers.registry import DIRECT
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.preflight import require_route
from retinue.services.admission.review import build_driver
from retinue.services.context.app import AppContext
from retinue.services.sync.spec import SyncSettings
from retinue.services.sync.workflow import SyncWorkflow


class SyncDriver:
    tools: tuple[ToolSpec, ...] = ()

    def __init__(self, app: AppContext, fixer: Driver | None) -> None:
        """`fixer` is only looked at. Each child run has a driver of its own."""
        self._app = app
        self.model = fixer.model if fixer else "none"
        self.holds = bool(fixer and fixer.holds)

    @classmethod
    def restore(cls, app: AppContext, spec: RunSpec) -> Self:
        """A process that could not ask the agent, as for want of a key, does not take the run up."""
        if not (agent := SyncSettings.of(spec).wishes.agent):
            return cls(app, None)
        agents = AgentRegistry(app, app.workspace, with_team=False)
        definition = agents.load(agents.find(agent))
        fixer = build_driver(app, definition, spec.model, ())
        require_route(definition.settings.provider, fixer)
        return cls(app, fixer)

    def measures(self, limit: str) -> bool:
        return True

    def evidence(self) -> Evidence:
        return Evidence(provider=DIRECT, installed=Observed(True), has_route=Observed(True))

    async def examine(self, root: Path) -> Evidence:
        return self.evidence()

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        return spec.instructions.encode()

    async def perform(self, ctx: RunContext) -> str:
        return await SyncWorkflow(self._app, ctx).run()

    async def close(self) -> None:
        pass
