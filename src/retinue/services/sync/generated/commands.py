"""The commands that print a sync's schemas. Each goes through the gate, as a check does."""

from collections.abc import Mapping
from functools import partial

from msgspec.structs import replace

from retinue.config.repository import ApiSettings, SourceCommand, source_problem
from retinue.config.workspace import Workspace
from retinue.core.errors import RetinueError
from retinue.core.ports.tools import Action, Output, ToolContext
from retinue.services.codegen.commands import command_effect, printed_schema
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps

_DENIED = "the command was denied. It needs `exec`, which `--allow exec` gives unless the policy denies it."


class PrintedSchemas:
    """What the commands printed for one step. It is not recorded, so an unfinished step runs them again."""

    def __init__(self, steps: Steps, ctx: LiveRunContext) -> None:
        self._steps, self._ctx = steps, ctx
        self._schemas: dict[str, bytes] = {}
        self._failures: dict[str, str] = {}

    async def collect(self, step: str, apis: Mapping[str, ApiSettings]) -> None:
        for name, api in apis.items():
            if isinstance(api.source, SourceCommand):
                call = partial(self._ctx.perform, plan=partial(self._plan, name, api.source))
                result = await self._steps.gated(f"{step}:source:{name}", call, reuses=False)
                if result.error == "denied":
                    self._failures[name] = source_problem(Workspace(self._ctx.root), name, _DENIED)
                elif result.error:
                    self._failures[name] = result.text

    def output(self, name: str, source: SourceCommand) -> bytes:
        """Return what an API's command printed, or raise its failure."""
        if name in self._failures or name not in self._schemas:
            raise RetinueError("source_failed", self._failures.get(name, f"`{source.command}` was not run."))
        return self._schemas[name]

    def _plan(self, name: str, source: SourceCommand, context: ToolContext) -> Action:
        async def perform() -> Output:
            app = self._ctx.journal.app
            try:
                self._schemas[name] = await printed_schema(app, context.sandboxes, context.root, name, source)
            except RetinueError as error:
                return Output(str(error), error.code)
            return Output(f"It printed {len(self._schemas[name]):,} bytes.")

        unconfined = context.sandboxes.read_only.unconfined
        effect = replace(command_effect("exec", source), unconfined=unconfined, repeatable=True)
        return Action(effect, perform)
