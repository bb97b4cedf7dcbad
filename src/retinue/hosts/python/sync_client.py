"""The sync client: each method of the async one, run to its end."""

import asyncio
import functools
from collections.abc import Callable, Coroutine, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, TypeVar, Unpack, overload

from retinue.core.runs.events import Event
from retinue.core.runs.run import Run
from retinue.hosts.python.async_client import AskOptions, AsyncRetinue
from retinue.hosts.python.records import Records

if TYPE_CHECKING:
    from retinue.hosts.python.typed import TypedRun

_P = ParamSpec("_P")
_T = TypeVar("_T")


def _blocking(
    method: Callable[Concatenate[AsyncRetinue, _P], Coroutine[Any, Any, _T]],
) -> Callable[Concatenate["Retinue", _P], _T]:
    @functools.wraps(method)
    def blocking(self: "Retinue", /, *args: _P.args, **kwargs: _P.kwargs) -> _T:
        return _complete(method(self._async, *args, **kwargs))

    return blocking


class Retinue(Records):
    """Executes runs in the calling thread. Ctrl-C cancels the run.

    A run that fails or parks is returned, not raised: look at its `state` and `reason`.
    """

    @overload
    def ask(self, agent: str, prompt: str, *, output: None = None, **options: Unpack[AskOptions]) -> Run: ...

    @overload
    def ask(
        self, agent: str, prompt: str, *, output: type[_T], **options: Unpack[AskOptions]
    ) -> "TypedRun[_T]": ...

    @overload
    def ask(
        self, agent: str, prompt: str, *, output: object, **options: Unpack[AskOptions]
    ) -> "TypedRun[Any]": ...

    def ask(self, agent: str, prompt: str, *, output: object = None, **options: Unpack[AskOptions]) -> Run:
        """Execute a new run until it ends or parks. The options are the flags of `retinue ask`.

        With `output`, a type or a JSON Schema, the answer must fit it, and is the run's `value`.
        """
        return _complete(self._async.ask(agent, prompt, output=output, **options))

    task = _blocking(AsyncRetinue.task)
    plan = _blocking(AsyncRetinue.plan)
    land = _blocking(AsyncRetinue.land)
    resume = _blocking(AsyncRetinue.resume)
    approve = _blocking(AsyncRetinue.approve)
    deny = _blocking(AsyncRetinue.deny)
    reconcile = _blocking(AsyncRetinue.reconcile)
    answer = _blocking(AsyncRetinue.answer)
    cancel = _blocking(AsyncRetinue.cancel)

    def watch(self, run: Run | str, *, after: int = 0) -> Iterator[Event]:
        """Replay a run's events and follow it until it ends or parks."""
        events = self._async.watch(run, after=after)
        with asyncio.Runner() as runner, suppress(StopAsyncIteration):
            while True:
                yield runner.run(_awaited(events.__anext__))

    @property
    def _async(self) -> AsyncRetinue:
        return AsyncRetinue(self._start, environ=self._environ)


async def _awaited(step: Callable[[], Coroutine[Any, Any, _T]]) -> _T:
    return await step()


def _complete(coroutine: Coroutine[Any, Any, _T]) -> _T:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        coroutine.close()
        raise RuntimeError(
            "An event loop is running in this thread, as in a notebook. Use `AsyncRetinue` here."
        )
    return asyncio.run(coroutine)
