"""Detects a model that repeats the same calls."""

import json
from collections import deque
from typing import NamedTuple

from retinue.core import limits
from retinue.core.digests import digest
from retinue.core.runs.run import Reason
from retinue.core.runs.transcript import ToolCall, ToolResult


class _Step(NamedTuple):
    tool: str
    arguments: str
    error: str | None
    result: str
    """The result's digest. It is empty for a failure, since failures match whatever their text."""


class DetectedLoop(NamedTuple):
    reason: Reason
    description: str
    is_final: bool
    """Whether the model was warned about this loop, and went on."""


class LoopDetector:
    def __init__(self) -> None:
        longest = max(limits.LOOP_REPEATS, limits.LOOP_CYCLES * limits.LOOP_CYCLE_CALLS)
        self._steps: deque[_Step] = deque(maxlen=longest)
        self._warned: frozenset[_Step] = frozenset()
        self._ignored_warning = False

    def add(self, call: ToolCall, result: ToolResult) -> None:
        if result.error == "interrupted":  # Retinue cut the call off, so making it again is no loop.
            return
        outcome = "" if result.error else digest(result.text.encode())
        step = _Step(call.name, digest(_canonical(call.arguments)), result.error, outcome)
        self._steps.append(step)
        self._ignored_warning = step in self._warned
        if not self._ignored_warning:
            self._warned = frozenset()

    def note_warning(self) -> None:
        if found := self._find():
            self._warned, self._ignored_warning = frozenset(found[0]), False

    def detect(self) -> DetectedLoop | None:
        """Return a loop to warn about, one round before its limit, or one to end the run for."""
        if not (found := self._find()):
            return None
        steps, is_at_limit = found
        if self._warned and not (is_at_limit and self._ignored_warning):
            return None
        tools = ", ".join(f"`{step.tool}`" for step in steps)
        is_final = bool(self._warned)
        if len(steps) > 1:
            return DetectedLoop(
                Reason.LOOP_CYCLE, f"The same calls ({tools}) go round with the same results.", is_final
            )
        if error := steps[0].error:
            return DetectedLoop(
                Reason.LOOP_FAILURE, f"The same call of {tools} keeps failing with `{error}`.", is_final
            )
        return DetectedLoop(
            Reason.LOOP_REPEAT, f"The same call of {tools} keeps giving the same result.", is_final
        )

    def _find(self) -> tuple[list[_Step], bool] | None:
        """Return the steps that repeat, if any, and whether they have reached their limit."""
        steps = list(self._steps)
        for length in range(1, min(len(steps), limits.LOOP_CYCLE_CALLS) + 1):
            cycle = steps[-length:]
            if length > 1 and len(set(cycle)) == 1:
                continue
            single_limit = limits.LOOP_FAILURES if cycle[0].error else limits.LOOP_REPEATS
            limit = limits.LOOP_CYCLES if length > 1 else single_limit
            if steps[-length * (limit - 1) :] == cycle * (limit - 1):
                return cycle, steps[-length * limit :] == cycle * limit
        return None


def _canonical(arguments: str) -> bytes:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True).encode()
    except (ValueError, RecursionError):
        return arguments.encode(errors="replace")
