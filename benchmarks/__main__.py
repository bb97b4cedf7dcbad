"""`python -m benchmarks [SUITE...]`."""

import sys
from importlib import import_module

import click

from benchmarks import BenchmarkError
from benchmarks.folders import scratch_folder
from benchmarks.report import Table, describe_machine

# Each module has `run(scratch: Path, *, quick: bool) -> Table`.
SUITES = {
    "apis": "benchmarks.apis.suite",
    "ask": "benchmarks.ask.suite",
    "cluster": "benchmarks.cluster",
    "generate": "benchmarks.generate.suite",
    "graphql": "benchmarks.generate.graphql_documents",
    "history": "benchmarks.history.suite",
    "providers": "benchmarks.providers",
    "queue": "benchmarks.queue",
    "runs": "benchmarks.runs",
    "sandbox": "benchmarks.sandbox.suite",
    "sdks": "benchmarks.sdks.suite",
    "search": "benchmarks.search",
    "server": "benchmarks.server",
    "snapshots": "benchmarks.snapshots",
    "stack": "benchmarks.generate.stack",
    "tasks": "benchmarks.tasks.suite",
    "team": "benchmarks.team.suite",
}


@click.command(context_settings={"help_option_names": ["-h", "--help"]})
@click.argument("suites", nargs=-1, type=click.Choice(SUITES))
@click.option("--quick", is_flag=True, help="Small sizes, to try the suites. Targets are not judged.")
def main(suites: tuple[str, ...], quick: bool) -> None:
    """Measure the named suites, or all of them, and print Markdown.

    Exits 1 when a target is missed, and 2 when a figure cannot be measured.
    """
    click.echo(describe_machine())
    missed: list[str] = []
    for suite in suites or SUITES:
        try:
            with scratch_folder() as scratch:
                table: Table = import_module(SUITES[suite]).run(scratch, quick=quick)
        except BenchmarkError as error:
            click.echo(f"error: {error}", err=True)
            sys.exit(2)
        click.echo(f"\n{table.markdown(judged=not quick)}")
        missed += table.missed
    if missed and not quick:
        sys.exit("Missed: " + "; ".join(missed))


if __name__ == "__main__":
    main(prog_name="python -m benchmarks")
