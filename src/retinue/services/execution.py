"""Executing a claimed run until it ends or parks."""

import asyncio
from collections.abc import Iterator
from contextlib import AbstractContextManager, suppress
from typing import NoReturn

from msgspec import Struct
from msgspec.structs import replace

from retinue.core.drivers import Attendant, Driver
from retinue.core.errors import ConflictError, RetinueError, StorageError
from retinue.core.events import Event, Fact, StateChanged
from retinue.core.runs import Reason, Run, State, Stop
from retinue.core.tools import Output, Tool, ToolError
from retinue.core.transcript import ToolCall, ToolResult
from retinue.core.usage import Usage
from retinue.ledger.writer import Claim
from retinue.services.effects import recovery
from retinue.services.effects.gate import Gate
from retinue.services.journal import Journal
from retinue.services.site import Site

_WATCH_SECONDS = 0.1


class Work(Struct, frozen=True):
    """A run that this process owns and is ready to execute."""

    claim: Claim
    driver: Driver
    new: bool = False
    """Whether the attendant has yet to see the run's first events."""


async def execute(
    site: Site, work: Work, attendant: Attendant, interrupt: "asyncio.Future[Stop] | None" = None
) -> Run:
    """Releases the claim. Cancelling the calling task cancels the run. So can `interrupt`, or park it."""
    with work.claim:
        journal = Journal(site, work.claim, attendant)
        try:
            try:
                stop = await _first_stop(journal, work, interrupt)
            except asyncio.CancelledError:
                conclude(journal, Stop(Reason.CANCELLED))
                raise
            conclude(journal, stop)
        except StorageError as error:
            # If not even this can be written, the released claim says as much.
            with suppress(StorageError):
                conclude(journal, Stop(Reason.INTERRUPTED, str(error)))
            parked = replace(journal.run, state=State.WAITING, reason=Reason.INTERRUPTED)
            return replace(parked, detail=str(error), usage=journal.usage)
        return site.ledger.run(work.claim.run)


def conclude(journal: Journal, stop: Stop) -> None:
    journal.catch_up()
    if journal.cancel_requested and stop.reason.state is State.WAITING:
        stop = Stop(Reason.CANCELLED)
    state = stop.reason.state
    if state.ended:
        recovery.abandon(journal)
    elif journal.state is not State.RUNNING:
        return
    if state is State.FAILED and journal.state is not State.RUNNING:
        journal.record(StateChanged(State.RUNNING))
    detail = stop.detail and journal.site.secrets.hide(stop.detail)
    journal.record(StateChanged(state, stop.reason, detail), output=stop.output)


async def _first_stop(journal: Journal, work: Work, interrupt: "asyncio.Future[Stop] | None") -> Stop:
    tasks = [asyncio.create_task(_perform(journal, work)), asyncio.create_task(_watch(journal))]
    endings = [*tasks, interrupt] if interrupt else tasks
    try:
        done, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    try:
        return next(ending for ending in endings if ending in done).result()
    except Stop as stop:
        return stop
    except (StorageError, ConflictError):
        raise
    except RetinueError as error:
        return Stop(Reason.INTERRUPTED, str(error))
    except Exception as error:
        return Stop(Reason.INTERNAL_ERROR, _describe_bug(error))


async def _perform(journal: Journal, work: Work) -> Stop:
    for event in journal.site.ledger.events(journal.run.id) if work.new else ():
        journal.announce(event)
    if journal.state is State.RUNNING:
        journal.record(StateChanged(State.WAITING, Reason.INTERRUPTED, "Its process died."))
    journal.record(StateChanged(State.RUNNING))
    journal.enforce()
    recovery.settle_or_park(journal)
    return Stop(Reason.ANSWERED, output=await work.driver.perform(_Execution(journal)))


async def _watch(journal: Journal) -> NoReturn:
    """Raises `Stop` when somebody cancels the run or its time is up."""
    cursor = 0
    while True:
        await asyncio.sleep(0)
        cursor = await journal.site.ledger.wait_for_change(cursor, _WATCH_SECONDS)
        journal.catch_up()
        journal.enforce("seconds")


def _describe_bug(error: Exception) -> str:
    from traceback import extract_tb

    place = extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} ({place.filename}:{place.lineno})"


class _Execution:
    """What a driver may do with its run."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._gate = Gate(journal)
        self.mandate = journal.mandate
        self.attendant = journal.attendant

    @property
    def usage(self) -> Usage:
        return replace(self._journal.usage, seconds=self._journal.seconds)

    def history(self) -> Iterator[Event]:
        return self._journal.site.ledger.conversation(self._journal.run.conversation)

    def record(self, *facts: Fact, usage: Usage | None = None) -> None:
        self._journal.record(*facts, usage=usage)

    def enforce(self, *limits: str) -> None:
        self._journal.enforce(*limits)

    def hide_secrets(self, text: str) -> str:
        return self._journal.site.secrets.hide(text)

    def uncharged(self) -> AbstractContextManager[None]:
        return self._journal.clock.paused()

    async def call(self, call: ToolCall, tool: Tool) -> ToolResult:
        return await self._gate.call(call, tool)

    def refuse(self, call: ToolCall, error: ToolError) -> ToolResult:
        return self._gate.finish(call.id, Output(error.message, error.code))
