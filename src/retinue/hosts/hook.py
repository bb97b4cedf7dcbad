"""`retinue hook PROVIDER`, which a member's program runs. It exits 0 in time, whatever happens.

A child does the work, which may take longer. The program waits only for the hook's answer.
"""

import os
import select
import signal
import sys
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TYPE_CHECKING, NoReturn

from retinue.drivers.pane.limits import HOOK_BYTES, HOOK_LINGER_SECONDS, HOOK_SECONDS

if TYPE_CHECKING:
    from retinue.system.process_info import ProcessStatus

# This much of the deadline is reserved for committing an answer and passing it on.
_MARGIN_SECONDS = 0.3


def main(arguments: Sequence[str]) -> NoReturn:
    at, deadline = datetime.now(UTC), time.monotonic() + HOOK_SECONDS
    try:
        # An agent that a run has started is not a member, whichever hooks it inherits.
        if arguments and not os.environ.get("RETINUE_RUN"):
            _fork_and_relay(arguments, at, deadline)
    except Exception:
        if os.environ.get("RETINUE_DEBUG"):
            import traceback

            traceback.print_exc()
    finally:
        os._exit(0)


def _fork_and_relay(arguments: Sequence[str], at: datetime, deadline: float) -> None:
    _import_msgspec_alone()
    from retinue.system.process_info import lineage

    # The ancestors are read before the fork, since a shell among them exits with this process.
    ancestors = list(lineage(os.getppid()))
    reading, writing = os.pipe()
    if os.fork() == 0:
        os.close(reading)
        _detach()
        _handle(arguments, ancestors, at, deadline - _MARGIN_SECONDS, writing)
        return
    os.close(writing)
    if select.select([reading], [], [], max(0, deadline - time.monotonic()))[0]:
        with open(reading, "rb") as answer, open(1, "wb") as output:
            output.write(answer.read())


def _detach() -> None:
    """Leave the program's process group, which it may kill, and its pipes, for which it would wait."""
    os.setsid()
    signal.alarm(HOOK_LINGER_SECONDS)
    null = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1,) if os.environ.get("RETINUE_DEBUG") else (1, 2):
        os.dup2(null, descriptor)


def _import_msgspec_alone() -> None:
    """Import msgspec without the optional typing_extensions, which would be a fifth of a hook's time."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            __import__("msgspec")
        finally:
            del sys.modules["typing_extensions"]


def _handle(
    arguments: Sequence[str], ancestors: "list[ProcessStatus]", at: datetime, deadline: float, pipe: int
) -> None:
    from pathlib import Path

    from retinue.models.json_text import decode
    from retinue.services.context.app import AppContext
    from retinue.services.team.hooks import HookHandler

    provider, *given = arguments
    content = os.fsencode(given[-1]) if given else sys.stdin.buffer.read(HOOK_BYTES)
    with AppContext(Path("/")) as app:
        hearing = HookHandler(app, provider, ancestors, at)
        answer = hearing.handle(decode(content), deadline)
        try:
            with open(pipe, "wb") as parent:
                parent.write(answer.encode())
        except BrokenPipeError:
            hearing.take_back()
        hearing.follow_up()
