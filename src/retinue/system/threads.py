"""Blocking work, off the event loop."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import TypeVar, TypeVarTuple

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def run_abandonable(work: Callable[[], T], stop: Callable[[], None] = lambda: None) -> T:
    """Run work that changes nothing in a thread. On cancellation, call `stop` and do not wait for it."""
    future: Future[T] = Future()

    def run() -> None:
        if future.set_running_or_notify_cancel():
            try:
                future.set_result(work())
            except BaseException as error:
                future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    try:
        return await asyncio.wrap_future(future)
    except asyncio.CancelledError:
        stop()
        raise


async def run_to_completion(work: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
    """Run work in a thread, and wait for it to finish even on cancellation.

    Use it for work that writes, or that uses something that the caller closes.
    """
    future = asyncio.get_running_loop().run_in_executor(None, work, *arguments)
    try:
        return await asyncio.shield(future)
    finally:
        while not future.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future])
        future.exception()


def run_outside_loop(work: Callable[[], T]) -> T:
    """Run work that starts an event loop of its own, in another thread if this one is running a loop."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()
    return work()
