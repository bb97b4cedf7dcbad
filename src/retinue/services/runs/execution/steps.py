"""Durable steps. A resumed multi-step run starts from the top, and a finished step returns its record."""

from collections.abc import Awaitable, Callable, Iterator
from functools import partial
from itertools import count
from typing import Any, TypeVar

import msgspec

from retinue.core.errors import RetinueError
from retinue.core.ports.drivers import RunContext
from retinue.core.runs.events import CallFinished, Fact, Reported, StepFinished, StepStarted
from retinue.core.runs.transcript import ToolResult
from retinue.ledger.writer import Ledger
from retinue.services.context.journal import STEP
from retinue.system.threads import run_to_completion

_Value = TypeVar("_Value")


class Steps:
    def __init__(self, ledger: Ledger, ctx: RunContext) -> None:
        self._ledger = ledger
        self._ctx = ctx
        facts = list(self._facts())
        self._finished = {fact.step: fact.artifact for fact in facts if isinstance(fact, StepFinished)}
        self._reports = [fact for fact in facts if isinstance(fact, Reported)]
        self._has_advanced = False

    def is_finished(self, step: str) -> bool:
        return step in self._finished

    async def once(
        self, step: str, result_type: Any, work: Callable[[], _Value], summary: str = ""
    ) -> _Value:
        """Return a step's recorded result, a value of `result_type`, running `work` first if there is none.

        `work` runs in a thread, and runs again if it was interrupted.
        """
        return await self.awaited_once(step, result_type, partial(_run_in_thread, work), summary)

    async def awaited_once(
        self, step: str, result_type: Any, work: Callable[[], Awaitable[_Value]], summary: str = ""
    ) -> _Value:
        """Do as `once` does, for work that is awaited."""
        if step not in self._finished:
            if summary:
                self._ctx.record(StepStarted(step, summary))
            self._finished[step] = self._store(msgspec.json.encode(await work()).decode())
            self._ctx.record(StepFinished(step, self._finished[step]))
        value: _Value = msgspec.json.decode(self._ledger.artifact(self._finished[step]), type=result_type)
        return value

    async def gated(
        self, step: str, make_call: Callable[[str], Awaitable[object]], *, reuses: bool = True
    ) -> ToolResult:
        """Return the full result of a gated call, which `make_call` makes under the id that it is given.

        With `reuses`, a recorded result is returned as it is. An interrupted call is made again.
        """
        for call in (f"{STEP}{step}:{attempt}" for attempt in count(1)):
            finished = self._result_of(call)
            if finished and not reuses:
                continue
            if not finished:
                await make_call(call)
                finished = self._result_of(call)
            assert finished
            if finished.result.error != "interrupted":
                break
        assert finished
        whole = self._ledger.artifact(finished.artifact).decode() if finished.artifact else None
        return ToolResult(call, whole or finished.result.text, finished.result.error)

    def report(self, text: str, fields: str) -> bool:
        """Record a report, and return False if an earlier attempt had already recorded it."""
        reported = Reported(self._store(text), self._store(fields))
        if reported in self._reports[-1:] or (reported in self._reports and not self._has_advanced):
            return False
        self._reports.append(reported)
        self._has_advanced = True
        self._ctx.record(reported)
        return True

    def _result_of(self, call: str) -> CallFinished | None:
        finished = (fact for fact in self._facts() if isinstance(fact, CallFinished))
        return next((fact for fact in finished if fact.result.call == call), None)

    def _facts(self) -> Iterator[Fact]:
        return (event.fact for event in self._ledger.events(self._ctx.run))

    def _store(self, text: str) -> str:
        return self._ledger.store_artifact(self._ctx.hide_secrets(text).encode(), self._ctx.run)


async def _run_in_thread(work: Callable[[], _Value]) -> _Value:
    """Run `work` in a thread, and turn an `OSError` into a `RetinueError`."""
    try:
        return await run_to_completion(work)
    except OSError as error:
        message = f"{error.filename or 'The system refused'}: {error.strerror}."
        raise RetinueError("os_error", message) from error
