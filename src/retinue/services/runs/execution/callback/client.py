"""Asking from inside a run. The run's executor admits and executes the child."""

from collections.abc import Mapping

import msgspec

from retinue.core.errors import ConflictError, NotFoundError, RetinueError, UsageError
from retinue.core.runs.run import Run, short
from retinue.services.runs.execution.callback.requests import Ask as Ask
from retinue.system import bridge
from retinue.system.process_tree import RUN_VARIABLE

_KINDS = {kind.exit_code: kind for kind in (UsageError, NotFoundError, ConflictError)}


def ask_from_inside(enclosing: Mapping[str, str], ask: Ask) -> Run:
    """Ask the enclosing run for a child run, and return the child."""
    params = msgspec.json.encode(
        msgspec.structs.replace(ask, prompt=ask.prompt.encode(errors="replace").decode())
    )
    try:
        answer = msgspec.json.decode(bridge.request(enclosing[bridge.CALLBACK_VARIABLE], "ask", params))
    except (KeyError, OSError, msgspec.DecodeError) as error:
        raise _unreachable(enclosing) from error
    if failure := answer.get("error"):
        data = failure["data"] or {"code": "bad_usage", "hint": None}
        raise _KINDS.get(failure["code"], UsageError)(data["code"], failure["message"], data["hint"])
    return msgspec.convert(answer["result"], Run)


def relay_from_inside(enclosing: Mapping[str, str]) -> None:
    """Serve MCP on standard input and output by relaying it to the enclosing run."""
    try:
        bridge.relay(enclosing[bridge.CALLBACK_VARIABLE])
    except (KeyError, OSError) as error:
        raise _unreachable(enclosing) from error


def _unreachable(enclosing: Mapping[str, str]) -> RetinueError:
    message = f"This process is inside run {short(enclosing[RUN_VARIABLE])}, and cannot reach it."
    return RetinueError("run_unreachable", message, "It has stopped, or a sandbox is in the way.")
