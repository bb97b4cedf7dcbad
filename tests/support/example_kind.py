"""A whole kind of run, as small as one can be: it has an agent write a file, then copies the file.

Run as a program, it is the `retinue` command with this kind registered.
"""

import json
from typing import ClassVar

from msgspec import Struct

from retinue.__main__ import main
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ToolCall
from retinue.services.admission.request import RunRequest
from retinue.services.runs.execution.steps import Steps
from retinue.services.runs.local.workflow import WorkflowKind
from retinue.services.runs.registry import KINDS
from retinue.tools.registry import BUILT_IN


class CopySettings(Struct, frozen=True):
    author: str
    source: str
    target: str


class CopyRequest(RunRequest, frozen=True, kw_only=True):
    kind: ClassVar[str] = "copy"
    agent: str = "copy"
    settings: CopySettings


class CopyKind(WorkflowKind[CopySettings]):
    settings_type = CopySettings

    def is_movable(self, request):
        return True

    def plan(self, app, request):
        return request.settings

    def agent_of(self, settings):
        return settings.author

    async def perform(self, app, settings, ctx):
        steps = Steps(app.ledger, ctx)
        request, prompt = RunRequest(agent=settings.author), f"Write {settings.source}."
        await steps.gated("ask", lambda call: ctx.start_child(call, request, prompt))
        text = await steps.once("read", str, (ctx.root / settings.source).read_text)
        arguments = json.dumps({"path": settings.target, "content": text})
        result = await steps.gated(
            "write", lambda call: ctx.call(ToolCall(call, "write", arguments), BUILT_IN["write"])
        )
        if result.error:
            raise Stop(Reason.CALL_FAILED, result.text)
        return "Copied."


REGISTRATION = {"copy": f"{__name__}:CopyKind"}

if __name__ == "__main__":
    KINDS.update(REGISTRATION)
    main()
