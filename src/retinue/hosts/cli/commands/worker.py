"""`retinue worker`."""

import asyncio
import resource
from contextlib import suppress
from pathlib import Path

import click

from retinue.core.limits import DEFAULT_CONCURRENCY, MOST_CONCURRENCY
from retinue.core.runs.run import Run, short
from retinue.hosts.cli.output import emit_json, json_option, tell
from retinue.hosts.cli.wording import status, usage_summary
from retinue.services.context.app import AppContext
from retinue.services.runs.execution.process import stopping_signals
from retinue.services.workers.start import make_worker
from retinue.system.terminal import visible_line

_FILES_PER_RUN = 32


@click.command()
@click.option(
    "--concurrency",
    type=click.IntRange(1, MOST_CONCURRENCY),
    default=DEFAULT_CONCURRENCY,
    metavar="N",
    help=f"Runs at a time. Default: {DEFAULT_CONCURRENCY}.",
)
@click.option("--until-empty", is_flag=True, help="Exit when no run is due or under way.")
@json_option
def worker(concurrency: int, until_empty: bool, as_json: bool) -> None:
    """Execute the queued runs of all workspaces, and fire schedules.

    SIGTERM or Ctrl-C lets its runs finish. A second one puts them back in the queue.
    """

    async def work(app: AppContext) -> None:
        executor = make_worker(app, concurrency, emit_json if as_json else report_run, tell)
        for number in stopping_signals():
            asyncio.get_running_loop().add_signal_handler(number, executor.stop)
        tell(f"Working on up to {concurrency} runs at a time.")
        await executor.run(until_empty=until_empty)

    raise_file_limit(concurrency)
    with AppContext(Path()) as app:
        asyncio.run(work(app))


def report_run(run: Run) -> None:
    state = status(run.state, run.reason)
    summary = f"Run {short(run.id)} of {run.agent} {state} ({usage_summary(run.usage)})"
    tell(visible_line(f"{summary} {run.detail or ''}".rstrip()))


def raise_file_limit(runs: int, extra: int = 0) -> None:
    """Raise the limit on open files, as far as the system allows, for that many runs at a time."""
    with suppress(ValueError, OSError):
        allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(allowed, runs * _FILES_PER_RUN + extra)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if ceiling < 0 else min(wanted, ceiling), ceiling))
