"""Executing a run in this command's process, or waiting for one that another executes."""

import asyncio
import math
from contextlib import suppress

from retinue.core.runs import Run
from retinue.hosts.cli.outcome import report
from retinue.hosts.cli.progress import Progress
from retinue.services.execution import Work
from retinue.services.executor import execute_as_main
from retinue.services.site import Site
from retinue.services.watching import follow


def carry_on(site: Site, work: Work | Run, *, as_json: bool) -> int:
    if isinstance(work, Run):
        return report(work, as_json=as_json)
    progress = Progress.for_stderr()
    try:
        run = asyncio.run(execute_as_main(site, work, progress.attendant))
    finally:
        progress.clear()
    return report(run, as_json=as_json)


def wait_for(site: Site, run: str, *, seconds: float = math.inf, as_json: bool) -> int:
    """Ctrl-C and the time limit end the wait, and leave the run alone."""
    progress = Progress.for_stderr()

    async def show_events() -> None:
        async for event in follow(site.reader, run, timeout=seconds):
            progress.on_event(event)

    try:
        with suppress(KeyboardInterrupt):
            asyncio.run(show_events())
    finally:
        progress.clear()
    return report(site.reader.run(run), as_json=as_json)
