"""`retinue hook PROVIDER`, which a member's program runs. It exits 0 in time, whatever happens.

The work is done by a child, which may take longer: the program waits only for what it is to be told.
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

# For committing an answer and passing it on
_MARGIN_SECONDS = 0.3


def main(arguments: Sequence[str]) -> NoReturn:
    at, deadline = datetime.now(UTC), time.monotonic() + HOOK_SECONDS
    try:
        # An agent that a run has started is no member's, whichever hooks it inherits.
        if arguments and not os.environ.get("RETINUE_RUN"):
            _split(arguments, at, deadline)
    except Exception:
        if os.environ.get("RETINUE_DEBUG"):
            import traceback

            traceback.print_exc()
    finally:
        os._exit(0)


def _split(arguments: Sequence[str], at: datetime, deadline: float) -> None:
    _import_msgspec_alone()
    from retinue.system.process_info import lineage

    # Before the fork, since a shell among them ends with this process.
    above, (reading, writing) = list(lineage(os.getppid())), os.pipe()
    if os.fork() == 0:
        os.close(reading)
        _detach()
        _hear(arguments, above, at, deadline - _MARGIN_SECONDS, writing)
        return
    os.close(writing)
    if select.select([reading], [], [], max(0, deadline - time.monotonic()))[0]:
        with open(reading, "rb") as answer, open(1, "wb") as output:
            output.write(answer.read())


def _detach() -> None:
    """The program waits for whoever holds its pipes, and may end its hook's whole group."""
    os.setsid()
    signal.alarm(HOOK_LINGER_SECONDS)
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1,) if os.environ.get("RETINUE_DEBUG") else (1, 2):
        os.dup2(nowhere, descriptor)


def _import_msgspec_alone() -> None:
    """It uses typing_extensions only if that is installed, and importing that is a fifth of a hook's time."""
    if "typing_extensions" not in sys.modules:
        sys.modules["typing_extensions"] = None  # type: ignore[assignment]
        try:
            __import__("msgspec")
        finally:
            del sys.modules["typing_extensions"]


def _hear(arguments: Sequence[str], above: "list[ProcessStatus]", at: datetime, by: float, pipe: int) -> None:
    from pathlib import Path

    from retinue.models.json_text import decode
    from retinue.services.context.app import AppContext
    from retinue.services.team.hooks import Hearing

    provider, *given = arguments
    content = os.fsencode(given[-1]) if given else sys.stdin.buffer.read(HOOK_BYTES)
    with AppContext(Path("/")) as app:
        hearing = Hearing(app, provider, above, at)
        answer = hearing.handle(decode(content), by)
        try:
            with open(pipe, "wb") as parent:
                parent.write(answer.encode())
        except BrokenPipeError:
            hearing.take_back()
        hearing.follow_up()
