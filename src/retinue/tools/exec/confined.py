"""Running a command of `exec` as confined as this machine and the user's config have it."""

import asyncio
import sys
from collections.abc import Sequence
from functools import partial

from retinue.core.permissions.policy import SandboxSettings
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.system.processes import Captured, capture
from retinue.tools import limits


def shortfall(confinement: SandboxSettings) -> str | None:
    """What is not in force, and why."""
    if not confinement.enabled:
        return "Not confined: `confine = false` is in your config.toml."
    if sys.platform != "linux":
        return "Not confined: that needs Linux."
    from retinue.system.sandbox.launch import support

    refusal, landlock = support()
    if refusal and landlock:
        return (
            f"Partly confined: this system refuses namespaces ({refusal}). Landlock guards the files outside "
            "the workspace. The network, local services and all in the workspace, even .git, are open."
        )
    return refusal and f"Not confined: this system refuses namespaces ({refusal}) and lacks Landlock 3."


async def run_command(argv: Sequence[str], seconds: int, context: ToolContext) -> tuple[Captured, list[str]]:
    """Also returns what the model and the user should know of its confinement."""
    run = partial(
        capture, argv, cwd=context.root, mark=context.run, seconds=seconds, limit=limits.EXEC_OUTPUT_BYTES
    )
    if (shortfall(context.confinement) or "").startswith("Not confined"):
        return await run(environment=context.environment), []
    from retinue.system.sandbox.launch import SandboxError, sandbox, support
    from retinue.tools.exec.guarded import absent_settings, find_guarded, set_aside
    from retinue.tools.exec.mounts import lay_out

    absent = absent_settings(context.root)
    guarded = await asyncio.to_thread(find_guarded, context.root, context.policy)
    layout = lay_out(argv, context, guarded)
    try:
        async with sandbox(layout, context.environment) as (environment, prepare):
            captured = await run(environment=environment, prepare=prepare)
    except SandboxError as error:
        message = (
            f"Not run: it could not be confined ({error}). Tell the user, who can set `confine = false`."
        )
        raise ToolError("cannot_confine", message) from None
    finally:
        notes = set_aside(absent)
    if not guarded.is_complete:
        notes.append(f"Deny rules guarded only the {limits.RULE_SCAN_ENTRIES:,} entries nearest the root.")
    if captured.status != 0:
        from retinue.tools.exec.hints import hint_for

        advice = hint_for(argv, captured.output.text(), layout, context, whole=not support().refusal)
        notes += [advice] if advice else []
    return captured, notes
