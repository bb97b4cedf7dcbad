"""What admission needs to know of a request to a member."""

from pathlib import Path

from retinue.core.errors import UsageError
from retinue.core.ports.drivers import Execution
from retinue.core.ports.readiness import Evidence, Finding
from retinue.core.runs.spec import Mandate
from retinue.core.team.members import PANE


class PaneDriver:
    model = "its own"
    tools = ()
    holds = False

    def measures(self, limit: str) -> bool:
        return False

    def evidence(self) -> Evidence:
        return Evidence(provider=PANE, installed=Finding(True), has_route=Finding(True))

    async def examine(self, root: Path) -> Evidence:
        return self.evidence()

    def preview(self, mandate: Mandate, prompt: str) -> bytes:
        raise UsageError("unsupported", "A member's own program makes its requests to the model.")

    async def perform(self, execution: Execution) -> str:
        raise UsageError("unsupported", "A request to a member is delivered, and answered in its pane.")

    async def close(self) -> None:
        pass
