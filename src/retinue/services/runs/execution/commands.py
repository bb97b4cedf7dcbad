"""Running a repository's own command lines, such as its checks, as calls of `exec`."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeAlias

import msgspec
from msgspec.structs import replace

from retinue.config.repository import RepositoryConfig, check_argv
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.tools import Action, ToolContext
from retinue.core.runs.run import Reason, Stop
from retinue.core.runs.transcript import ToolCall, ToolResult
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps

if TYPE_CHECKING:
    from retinue.services.context.checkout import Checkout

Relocation: TypeAlias = Callable[[ToolContext], ToolContext]
"""A function that points a tool's context at another checkout."""
_SHOWN_CHARACTERS = 2000


class _RepeatableExec:
    """The `exec` tool, with its calls marked as safe to repeat after a crash."""

    def __init__(self, relocation: Relocation | None) -> None:
        from retinue.tools.exec import execute

        self.spec, self._plan, self._relocation = execute.spec, execute.plan, relocation

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        action = self._plan(arguments, self._relocation(context) if self._relocation else context)
        return replace(action, effect=replace(action.effect, repeatable=True))


async def run_command(
    steps: Steps,
    ctx: RunContext,
    step: str,
    command: str,
    relocation: Relocation | None = None,
    *,
    reuses: bool = True,
) -> ToolResult:
    """Take a command line through the gate, and return its whole result."""
    from retinue.tools.limits import EXEC_MAX_SECONDS

    tool = _RepeatableExec(relocation)
    arguments = msgspec.json.encode({"argv": check_argv(command), "timeout": EXEC_MAX_SECONDS}).decode()
    return await steps.gated(
        step, lambda call: ctx.call(ToolCall(call, "exec", arguments), tool), reuses=reuses
    )


async def set_up_worktree(ctx: LiveRunContext, checkout: "Checkout") -> None:
    """Run `[worktree] setup` in a new worktree. If it is interrupted, it starts again from the top."""
    steps = Steps(ctx.journal.app.ledger, ctx)
    for number, command in enumerate(RepositoryConfig.load(ctx.journal.workspace).worktree.commands):
        result = await run_command(steps, ctx, f"setup:{number}", command, reuses=False)
        if result.error:
            output = result.text[-_SHOWN_CHARACTERS:]
            raise Stop(Reason.SETUP_FAILED, f"Its worktree's setup failed: {command}\n{output}")
    checkout.mark_set_up()
