"""Runs one of the repository's `[checks]` as a call of `exec`."""

from typing import Any

import msgspec
from msgspec.structs import replace

from retinue.config.repository import check_argv
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.policy import Decision, Policy
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.tools import Action, ToolContext
from retinue.core.runs.transcript import ToolCall
from retinue.services.runs.execution.steps import Steps
from retinue.services.sync.limits import CHECK_OUTPUT_CHARACTERS
from retinue.services.sync.reporting.report import Check
from retinue.tools.exec import execute
from retinue.tools.limits import EXEC_MAX_SECONDS

_ERRORS_AFTER_RUNNING = (None, "exit_status", "timeout")
"""The errors, or lack of one, with which a command has run. Any other means that it did not."""


class _RepeatableExec:
    """The `exec` tool, with its calls marked as safe to repeat after a crash."""

    spec = execute.spec

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        action = execute.plan(arguments, context)
        return replace(action, effect=replace(action.effect, repeatable=True))


async def run_check(steps: Steps, ctx: RunContext, round_number: int, name: str, command: str) -> Check:
    """Run a check through the gate, as a step of the given round."""
    arguments = msgspec.json.encode({"argv": check_argv(command), "timeout": EXEC_MAX_SECONDS}).decode()
    result = await steps.gated(
        f"check:{round_number}:{name}",
        lambda call: ctx.call(ToolCall(call, execute.spec.name, arguments), _RepeatableExec()),
    )
    output = result.text
    if result.error == "denied":
        output = (
            "It was denied. A check needs `exec`, which `--allow exec` gives unless the policy denies it."
        )
    return Check(
        name=name,
        command=command,
        passed=not result.error,
        ran=result.error in _ERRORS_AFTER_RUNNING,
        output=truncate_output(output),
    )


def is_allowed(command: str, policy: Policy) -> bool:
    """Return whether the policy lets a check run without approval."""
    effect = Effect(execute.spec.name, command, (Capability.EXEC,), argv=tuple(check_argv(command)))
    return policy.decide(effect) is Decision.ALLOW


def truncate_output(output: str) -> str:
    """Cut the middle out of long output: a compiler's first errors and a test runner's last lines matter."""
    if len(output) <= CHECK_OUTPUT_CHARACTERS:
        return output
    half = CHECK_OUTPUT_CHARACTERS // 2
    return f"{output[:half]}\n[{len(output) - 2 * half:,} characters are left out.]\n{output[-half:]}"
