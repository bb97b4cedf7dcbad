"""Takes one call through the gate."""

from pathlib import Path

from retinue.core.errors import UsageError
from retinue.core.ports.drivers import Assignment, Execution
from retinue.core.ports.readiness import Evidence, Finding
from retinue.core.runs.events import CallFinished, RunCreated
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.spec import Mandate
from retinue.core.runs.transcript import ToolCall

_CALL = "call"


class DirectDriver:
    model = "none"
    holds = False

    def __init__(self, assignment: Assignment) -> None:
        if len(assignment.tools) != 1:
            raise UsageError(
                "bad_settings", f"`{assignment.profile.id}` performs calls, and is no agent's provider."
            )
        self._provider = assignment.profile.id
        (self._tool,) = assignment.tools
        self.tools = (self._tool.spec,)

    def measures(self, limit: str) -> bool:
        return True

    def evidence(self) -> Evidence:
        return Evidence(provider=self._provider, installed=Finding(True), has_route=Finding(True))

    async def examine(self, root: Path) -> Evidence:
        return self.evidence()

    def preview(self, mandate: Mandate, prompt: str) -> bytes:
        return prompt.encode()

    async def perform(self, execution: Execution) -> str:
        facts = [event.fact for event in execution.history()]
        arguments = next(fact.prompt for fact in facts if isinstance(fact, RunCreated))
        result = next((fact.result for fact in facts if isinstance(fact, CallFinished)), None)
        result = result or await execution.call(ToolCall(_CALL, self._tool.spec.name, arguments), self._tool)
        if result.error:
            raise Stop(Reason.CALL_FAILED, result.text)
        return result.text

    async def close(self) -> None:
        pass
