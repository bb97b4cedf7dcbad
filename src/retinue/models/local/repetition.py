"""Detects that a small model makes no progress. Only the messages after the latest prompt count."""

from collections.abc import Sequence
from typing import NamedTuple

from retinue.core.runs.transcript import Message, ModelReply, Prompt, ToolCall, ToolResult
from retinue.models.local import limits


class _Step(NamedTuple):
    call: tuple[str, str]
    result: str
    failed: bool


def repeats(call: ToolCall, messages: Sequence[Message]) -> bool:
    """Return whether this call was made too often, or no other call has succeeded since it was last made."""
    times, fresh = 0, False
    for step in _steps(messages):
        same = step.call == (call.name, call.arguments)
        times += same
        fresh = same or (fresh and step.failed)
    return fresh or times >= limits.IDENTICAL_CALLS


def circling_tool(messages: Sequence[Message]) -> str | None:
    """Return the tool of the latest call, if that call succeeded and an earlier one had the same result."""
    steps = _steps(messages)
    return steps[-1].call[0] if steps and not steps[-1].failed and steps[-1] in steps[:-1] else None


def keeps_failing(messages: Sequence[Message]) -> bool:
    """Return whether the last few calls have all failed."""
    steps = _steps(messages)
    return sum(step.failed for step in steps[-limits.FAILED_CALLS :]) == limits.FAILED_CALLS


def _steps(messages: Sequence[Message]) -> list[_Step]:
    steps: list[_Step] = []
    made: dict[str, tuple[str, str]] = {}
    for message in messages:
        match message:
            case Prompt():
                steps.clear()
            case ModelReply(calls=calls):
                made = {call.id: (call.name, call.arguments) for call in calls}
            case ToolResult(call, text, error):
                steps.append(_Step(made[call], text, error is not None))
    return steps
