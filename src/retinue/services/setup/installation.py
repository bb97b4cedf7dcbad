"""A whole plan as one call, which the gate records."""

from typing import Any

import msgspec

from retinue.core.errors import RetinueError
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.services.context.app import AppContext
from retinue.services.setup.apply import apply
from retinue.services.setup.commands import SetupRequest, survey_for
from retinue.tools.definition import closed_spec


class InstallationTool:
    spec = closed_spec(
        "installation",
        "Carry out a plan for the providers' settings and skills, if it is still the one that was shown.",
        ["order", "digest"],
        order={"type": "object"},
        digest={"type": "string"},
    )

    def __init__(self, app: AppContext) -> None:
        self._app = app

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        order = msgspec.convert(arguments["order"], SetupRequest)
        try:
            survey = survey_for(self._app, order)
        except RetinueError as error:
            raise ToolError(error.code, str(error)) from error
        if survey.digest != arguments["digest"]:
            raise ToolError("changed", "Not done: a file changed after the plan.")
        summary = f"{order.act}: {len(survey.edits)} changes to providers' files"
        # Its receipts say how far it came, so the next plan is drawn from them.
        effect = Effect(
            self.spec.name, summary, (Capability.EXTERNAL,), digest=survey.digest, repeatable=True
        )

        async def perform() -> Output:
            apply(survey.edits, self._app.folders.state, context.run)
            return Output("\n".join(survey.steps))

        return Action(effect, perform)
