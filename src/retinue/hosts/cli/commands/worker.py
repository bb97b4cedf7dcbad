"""`retinue worker`."""

import asyncio
import resource
from contextlib import suppress
from pathlib import Path

import click

from retinue.core.limits import DEFAULT_CONCURRENCY, MOST_CONCURRENCY
from retinue.core.runs.run import Run, State, short
from retinue.hosts.cli.amounts import Amount
from retinue.hosts.cli.display.outcome import NOT_FINISHED
from retinue.hosts.cli.output import emit_json, json_option, tell
from retinue.hosts.cli.wording import run_summary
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
@click.option("--until-empty", is_flag=True, help="Exit when no run is left that can go on without you.")
@click.option(
    "--max-cost", type=Amount(min=0, min_open=True), metavar="USD", help="Exit once its runs have spent this."
)
@json_option
def worker(concurrency: int, until_empty: bool, max_cost: float | None, as_json: bool) -> int:
    """Execute the queued runs of all workspaces, and fire schedules.

    SIGTERM or Ctrl-C lets its runs finish. A second one puts them back in the queue.
    """
    has_failure = False

    def on_run(run: Run) -> None:
        nonlocal has_failure
        has_failure |= run.state is State.FAILED
        (emit_json if as_json else report_run)(run)

    async def work(app: AppContext) -> int:
        executor = make_worker(app, concurrency, on_run, tell, max_cost)
        for number in stopping_signals():
            asyncio.get_running_loop().add_signal_handler(number, executor.stop)
        tell(f"Working on up to {concurrency} runs at a time.")
        await executor.run(until_empty=until_empty)
        if executor.is_spent:
            tell(f"The worker has spent its --max-cost {max_cost:.15g}.")
        elif not until_empty:
            return 0
        if code := NOT_FINISHED if executor.leaves_runs else int(has_failure):
            tell(
                f"Some runs {'wait' if code == NOT_FINISHED else 'have failed'}. See `retinue report --all`."
            )
        return code

    raise_file_limit(concurrency)
    with AppContext(Path()) as app:
        return asyncio.run(work(app))


def report_run(run: Run) -> None:
    summary = f"Run {short(run.id)} of {run.agent} {run_summary(run)}"
    tell(visible_line(f"{summary} {run.detail or ''}".rstrip()))


def raise_file_limit(runs: int, extra: int = 0) -> None:
    """Raise the limit on open files, as far as the system allows, for that many runs at a time."""
    with suppress(ValueError, OSError):
        allowed, ceiling = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = max(allowed, runs * _FILES_PER_RUN + extra)
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if ceiling < 0 else min(wanted, ceiling), ceiling))
