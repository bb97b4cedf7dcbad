"""Setup as tools, so that the gate asks for approval, records the change and recovers from a crash."""

from functools import partial
from typing import Any

import msgspec

from retinue.core.errors import NotFoundError, RetinueError, UsageError, suggest
from retinue.core.permissions.effects import Capability, Effect, FileChange
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.services.context.app import AppContext
from retinue.services.setup.apply import apply
from retinue.services.setup.commands import SetupRequest, plan_for
from retinue.services.setup.launcher import server_command
from retinue.services.setup.planning.edits import Edit, FilePlan, plan_server_entry
from retinue.tools.definition import closed_spec

DELETED = ""
"""The value of `FileChange.after` for a file that is deleted."""


class SetupTool:
    """Adds or removes the MCP server's entry for one provider."""

    spec = closed_spec(
        "setup",
        "Register Retinue's MCP server in a provider's settings, or remove it from them.",
        ["provider"],
        provider={"type": "string"},
        remove={"type": "boolean"},
    )

    def __init__(self, app: AppContext) -> None:
        self._app = app

    def file_plan(self, provider: str, remove: bool = False) -> FilePlan:
        """Return the plan for one provider. Raise `RetinueError` for settings that must be left alone."""
        return self._plan_edit(provider, remove).plan

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        try:
            edit = self._plan_edit(arguments["provider"], arguments.get("remove", False))
        except RetinueError as error:
            raise ToolError(error.code, str(error)) from error
        plan = edit.plan
        effect = Effect(
            self.spec.name,
            plan.summary,
            (Capability.EXTERNAL,),
            change=FileChange(plan.path, plan.before, plan.after or DELETED),
            caution="it changes another program's settings",
        )

        async def perform() -> Output:
            if not plan.needed:
                return Output(f"Nothing to do: {plan.summary}.")
            self._app.make_state_folder()
            backups = apply([edit], self._app.folders.state, context.run)
            lines = [f"Done: {plan.summary}.", *(f"The former file is kept as {path}" for path in backups)]
            return Output("\n".join(lines))

        return Action(effect, perform, preview=lambda: plan.diff)

    def _plan_edit(self, provider: str, remove: bool) -> Edit:
        known = {name: each.registration for name, each in self._app.providers.items() if each.registration}
        if provider not in known:
            message = f"`{provider}` is not a provider whose settings Retinue knows."
            raise NotFoundError("provider_not_found", message, suggest(provider, known))
        register = partial(known[provider], self._app.environ)
        command = server_command(self._app.environ)
        try:
            return plan_server_entry(
                provider, register, command, self._app.folders.state, remove=remove, pending={}
            )
        except OSError as error:
            raise UsageError("bad_settings", f"Cannot read {error.filename}: {error.strerror}.") from error


class InstallationTool:
    """Applies a whole plan as one call, which the gate records."""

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
        request = msgspec.convert(arguments["order"], SetupRequest)
        try:
            plan = plan_for(self._app, request)
        except RetinueError as error:
            raise ToolError(error.code, str(error)) from error
        if plan.digest != arguments["digest"]:
            raise ToolError("changed", "Not done: a file changed after the plan.")
        summary = f"{request.act}: {len(plan.edits)} changes to providers' files"
        # It is repeatable: the receipts say how far it got, and the next plan starts from them.
        effect = Effect(self.spec.name, summary, (Capability.EXTERNAL,), digest=plan.digest, repeatable=True)

        async def perform() -> Output:
            apply(plan.edits, self._app.folders.state, context.run)
            return Output("\n".join(plan.steps))

        return Action(effect, perform)
