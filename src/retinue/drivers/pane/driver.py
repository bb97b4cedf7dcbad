"""What admission needs to know of a request to a member."""

from pathlib import Path

from retinue.core.errors import UsageError
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.readiness import Evidence, Observed
from retinue.core.runs.spec import RunSpec
from retinue.core.team.members import PANE


class PaneDriver:
    model = "its own"
    tools = ()
    holds = False

    def measures(self, limit: str) -> bool:
        return False

    def evidence(self) -> Evidence:
        return Evidence(provider=PANE, installed=Observed(True), has_route=Observed(True))

    async def examine(self, root: Path) -> Evidence:
        return self.evidence()

    def preview(self, spec: RunSpec, prompt: str) -> bytes:
        raise UsageError("unsupported", "A member's own program makes its requests to the model.")

    async def perform(self, ctx: RunContext) -> str:
        raise UsageError("unsupported", "A request to a member is delivered, and answered in its pane.")

    async def close(self) -> None:
        pass
