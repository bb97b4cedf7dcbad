"""One of the repository's `[checks]`, as a call of `exec`."""

from typing import Any

import msgspec
from msgspec.structs import replace

from retinue.config.repository import check_argv
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.permissions.policy import Decision, Policy
from retinue.core.ports.drivers import RunContext
from retinue.core.ports.tools import Action, ToolContext
from retinue.core.runs.transcript import ToolCall
from retinue.services.sync.limits import CHECK_OUTPUT_CHARACTERS
from retinue.services.sync.reporting.report import Check
from retinue.services.sync.steps import Steps
from retinue.tools.exec.tool import execute
from retinue.tools.limits import EXEC_MAX_SECONDS

_VERDICTS = (None, "exit_status", "timeout")
"""Any other error says that the command did not run."""


class _RepeatableExec:
    spec = execute.spec

    def plan(self, arguments: dict[str, Any], context: ToolContext) -> Action:
        action = execute.plan(arguments, context)
        return replace(action, effect=replace(action.effect, repeatable=True))


async def run_check(steps: Steps, ctx: RunContext, number: int, name: str, command: str) -> Check:
    """`number` is the round's."""
    arguments = msgspec.json.encode({"argv": check_argv(command), "timeout": EXEC_MAX_SECONDS}).decode()
    result = await steps.gated(
        f"check:{number}:{name}",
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
        ran=result.error in _VERDICTS,
        output=ends(output),
    )


def is_allowed(command: str, policy: Policy) -> bool:
    effect = Effect(execute.spec.name, command, (Capability.EXEC,), argv=tuple(check_argv(command)))
    return policy.decide(effect) is Decision.ALLOW


def ends(output: str) -> str:
    """A compiler's first errors matter most, and a test runner's last lines."""
    if len(output) <= CHECK_OUTPUT_CHARACTERS:
        return output
    half = CHECK_OUTPUT_CHARACTERS // 2
    return f"{output[:half]}\n[{len(output) - 2 * half:,} characters are left out.]\n{output[-half:]}"
