"""Each command is timed as a whole process, and what it prints is checked."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path

from benchmarks import BenchmarkError
from benchmarks.history.year import RARE, Year
from benchmarks.installs import install_retinue
from benchmarks.measure import Measurement, interleave, measure
from benchmarks.report import RETINUE, Table, Target, absolute, tell
from tests.support.model_server import ModelServer
from tests.support.project import Project

_TARGET = Target(most=300)


def run(scratch: Path, *, quick: bool) -> Table:
    tasks, today, repeats = (400, 100, 3) if quick else (33_334, 1000, 21)
    retinue = install_retinue() / "retinue"
    tell(f"Storing {3 * tasks:,} runs")
    with ModelServer() as server:
        project = Project(scratch, server)
        year = Year(project, tasks, today)

    def timed(command: str, is_right: Callable[[str], bool]) -> Measurement:
        arguments = [retinue, *shlex.split(command)]
        done = measure(arguments, cwd=project.root, home=project.home, variables=project.environ)
        if not is_right(done.stdout):
            raise BenchmarkError(f"`retinue {command}` printed:\n{done.stdout}")
        return done

    contenders = {command: partial(timed, command, check) for command, check in _commands(year).items()}
    for warm_up in contenders.values():
        warm_up()
    rows = []
    for command, samples in interleave("a year of tasks", contenders, repeats).items():
        wall = [1000 * each.wall_seconds for each in samples]
        cpu = [1000 * each.cpu_seconds for each in samples]
        rows.append(absolute(f"`{command}`, ms", {RETINUE: wall, "Its CPU time": cpu}, " ms", _TARGET))
    note = (
        f"{3 * tasks:,} runs, {3 * today:,} of them in the last day, "
        f"with {year.text_bytes / 1e6:,.0f} MB of prompts and answers."
    )
    return Table("A year of tasks", rows, note)


def _commands(year: Year) -> dict[str, Callable[[str], bool]]:
    """Return each command with a test of its output."""
    titles = {"flagged": "Needs you", "verified": "Ready to land", "failing": "Failed", "landed": "Landed"}
    headings = [f"{titles[result]} ({count:,})" for result, count in year.results.items()]

    def has_total(output: str) -> bool:
        return f"${year.cost:.2f}" in output.splitlines()[-1]

    def lists(count: int) -> Callable[[str], bool]:
        return lambda output: len(output.splitlines()[1:]) == count

    return {
        "report": lambda output: all(heading in output for heading in headings),
        "cost": has_total,
        "cost --by agent,model,day,workspace": has_total,
        "runs --grep function": lists(50),
        f"runs --grep {RARE.upper()}": lists(3),
        "runs --grep 'flaky websocket'": lists(0),
        "runs --grep 数据": lists(0),
        "runs --grep 'the value of the other class'": lists(0),
    }
