"""Noticing that a model goes round in circles."""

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
    """Empty for a failure, which is the same one whatever its words."""


class Circle(NamedTuple):
    reason: Reason
    what: str
    is_final: bool
    """It has been warned about, and has gone on."""


class Repetition:
    def __init__(self) -> None:
        longest = max(limits.LOOP_REPEATS, limits.LOOP_CYCLES * limits.LOOP_CYCLE_CALLS)
        self._steps: deque[_Step] = deque(maxlen=longest)
        self._warned: frozenset[_Step] = frozenset()
        self._has_gone_on = False

    def add(self, call: ToolCall, result: ToolResult) -> None:
        outcome = "" if result.error else digest(result.text.encode())
        self._steps.append(
            step := _Step(call.name, digest(_canonical(call.arguments)), result.error, outcome)
        )
        self._has_gone_on = step in self._warned
        if not self._has_gone_on:
            self._warned = frozenset()

    def note_warning(self) -> None:
        if found := self._find():
            self._warned, self._has_gone_on = frozenset(found[0]), False

    def circle(self) -> Circle | None:
        """One to warn about, a round before its limit, or to end the run for."""
        if not (found := self._find()):
            return None
        steps, is_at_limit = found
        if self._warned and not (is_at_limit and self._has_gone_on):
            return None
        tools, is_final = ", ".join(f"`{step.tool}`" for step in steps), bool(self._warned)
        if len(steps) > 1:
            return Circle(
                Reason.LOOP_CYCLE, f"The same calls ({tools}) go round with the same results.", is_final
            )
        if error := steps[0].error:
            return Circle(
                Reason.LOOP_FAILURE, f"The same call of {tools} keeps failing with `{error}`.", is_final
            )
        return Circle(Reason.LOOP_REPEAT, f"The same call of {tools} keeps giving the same result.", is_final)

    def _find(self) -> tuple[list[_Step], bool] | None:
        steps = list(self._steps)
        for length in range(1, min(len(steps), limits.LOOP_CYCLE_CALLS) + 1):
            round_ = steps[-length:]
            if length > 1 and len(set(round_)) == 1:
                continue
            alone = limits.LOOP_FAILURES if round_[0].error else limits.LOOP_REPEATS
            most = limits.LOOP_CYCLES if length > 1 else alone
            if steps[-length * (most - 1) :] == round_ * (most - 1):
                return round_, steps[-length * most :] == round_ * most
        return None


def _canonical(arguments: str) -> bytes:
    try:
        return json.dumps(json.loads(arguments), sort_keys=True).encode()
    except (ValueError, RecursionError):
        return arguments.encode(errors="replace")
