"""The driver of a sync's run. It lives among the services, since it is made of them."""

from pathlib import Path

from retinue.core.ports.drivers import Driver, RunContext
from retinue.core.ports.readiness import Evidence, Observed
from retinue.core.runs.spec import RunSpec
from retinue.core.runs.transcript import ToolSpec
from retinue.drivers.registry import DIRECT
from retinue.services.context.app import AppContext
from retinue.services.sync.spec import SyncSettings
from retinue.services.sync.workflow import SyncWorkflow


class SyncDriver:
    tools: tuple[ToolSpec, ...] = ()

    def __init__(self, app: AppContext, settings: SyncSettings, fixer: Driver | None) -> None:
        """`fixer` is only inspected. Each child run has a driver of its own."""
        self._app = app
        self._settings = settings
        self.model = fixer.model if fixer else "none"
        self.holds = bool(fixer and fixer.holds)

    def measures(self, limit: str) -> bool:
        return True

    def evidence(self) -> Evidence:
        return Evidence(provider=DIRECT, installed=Observed(True), has_route=Observed(True))

    async def examine(self, root: Path) -> Evidence:
        return self.evidence()

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        return prompt.encode()

    async def perform(self, ctx: RunContext) -> str:
        return await SyncWorkflow(self._app, ctx, self._settings).run()

    async def close(self) -> None:
        pass
