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


def stuck(messages: Sequence[Message]) -> bool:
    """Return whether the latest call and its result repeat earlier ones, or the last few calls failed."""
    steps = _steps(messages)
    if steps and not steps[-1].failed:
        return steps[-1] in steps[:-1]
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
