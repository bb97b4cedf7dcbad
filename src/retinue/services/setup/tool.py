"""Setup as a tool, so that the gate asks, records and recovers for it."""

from functools import partial
from typing import Any

from retinue.core.errors import NotFoundError, RetinueError, UsageError, suggest
from retinue.core.permissions.effects import Capability, Effect, FileChange
from retinue.core.ports.tools import Action, Output, ToolContext, ToolError
from retinue.services.context.app import AppContext
from retinue.services.setup.apply import apply
from retinue.services.setup.launcher import server_command
from retinue.services.setup.plan import Edit, FilePlan, draw_up
from retinue.tools.definition import closed_spec

DELETED = ""
"""`FileChange.after` where the file is gone afterwards."""


class SetupTool:
    spec = closed_spec(
        "setup",
        "Register Retinue's MCP server in a provider's settings, or remove it from them.",
        ["provider"],
        provider={"type": "string"},
        remove={"type": "boolean"},
    )

    def __init__(self, app: AppContext) -> None:
        self._app = app

    def survey(self, provider: str, remove: bool = False) -> FilePlan:
        """Raises a `RetinueError` for settings that must be left alone."""
        return self._draw_up(provider, remove).plan

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        try:
            edit = self._draw_up(arguments["provider"], arguments.get("remove", False))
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
            return Output(
                "\nThe former file is kept as ".join([f"Done: {plan.summary}.", *map(str, backups)])
            )

        return Action(effect, perform, preview=lambda: plan.diff)

    def _draw_up(self, provider: str, remove: bool) -> Edit:
        known = {name: each.registration for name, each in self._app.providers.items() if each.registration}
        if provider not in known:
            message = f"`{provider}` is no provider whose settings Retinue knows."
            raise NotFoundError("provider_not_found", message, suggest(provider, known))
        register, command = partial(known[provider], self._app.environ), server_command(self._app.environ)
        try:
            return draw_up(provider, register, command, self._app.folders.state, remove=remove, pending={})
        except OSError as error:
            raise UsageError("bad_settings", f"Cannot read {error.filename}: {error.strerror}.") from error
