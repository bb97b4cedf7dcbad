"""How soon a request and its reply arrive, what a hook costs, and what survives random kills."""

import os
import shutil
import subprocess
import time
from contextlib import closing
from pathlib import Path

from benchmarks import BenchmarkError
from benchmarks.installs import install_retinue
from benchmarks.report import RETINUE, Result, Row, Table, Target, absolute, overhead, tell
from benchmarks.team.storm import Storm
from tests.support.model_server import ModelServer
from tests.support.project import Project
from tests.support.team import Team
from tests.support.tmux import TmuxServer
from tests.support.waiting import wait_until

_PANES = 8
_HOOKS = ("UserPromptSubmit", "Stop")


def run(scratch: Path, *, quick: bool) -> Table:
    if not (tmux := shutil.which("tmux")):
        raise BenchmarkError("This suite needs tmux.")
    retinue, names = install_retinue() / "retinue", [f"member{number}" for number in range(_PANES)]
    with (
        ModelServer(record=False) as server,
        closing(TmuxServer(project := Project(scratch, server))) as host,
    ):
        project.environ["PATH"] = os.pathsep.join([str(retinue.parent), os.path.dirname(tmux), os.defpath])
        team = Team(project, host)
        for name in names:
            team.launch(name, "--save", extra=["--mindful=1"])
        rows = _latencies(team, retinue, names[0], 5 if quick else 41)
        for name in names:
            (project.home / f"{name}.log").rename(project.home / f"{name}.before")
        tally = Storm(team, retinue, names).blow(60 if quick else 1000)
    rows += [
        Row(f"Requests {fault}", {}, Result(count, ""), Target(most=0))
        for fault, count in tally.faults.items()
    ]
    return Table("A team in tmux", rows, tally.account)


def _latencies(team: Team, retinue: Path, name: str, repeats: int) -> list[Row]:
    tell("Measuring requests to an idle member")
    project, there, back = team.project, [], []
    for number in range(repeats):
        started = time.time()
        command = [retinue, "ask", name, f"%%hold go{number}%%"]
        options = {"cwd": project.root, "env": project.environ, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, **options) as asking:
            wait_until(lambda: team.texts(name)[-1:] == [command[-1]])  # noqa: B023
            there.append(team.log(name, "submitted")[-1]["at"] - started)
            time.sleep(0.5)  # as a model would take, so that the sender is waiting
            project.write(f"go{number}", "")
            assert asking.stdout
            if (answer := asking.stdout.readline()) != f"{name}: {command[-1]}\n":
                raise BenchmarkError(f"`retinue ask` printed {answer!r}.")
            back.append(time.time() - team.log(name, "answered")[-1]["at"])
        time.sleep(0.3)
    return [
        absolute("From `retinue ask` until an idle member has it, s", {RETINUE: there}, " s", Target(most=1)),
        absolute(
            "From the turn's end until the sender prints it, s", {RETINUE: back}, " s", Target(most=0.15)
        ),
        *_hook_costs(team, name, repeats),
    ]


def _hook_costs(team: Team, name: str, repeats: int) -> list[Row]:
    """Each turn is a request, and lists the runs between its two hooks."""
    before = len(team.log(name, "hook"))
    for _ in range(repeats):
        team.project.run("ask", name, "%%run sleep 0.3%% %%run retinue runs%%")
        time.sleep(0.3)
    hooks, listings = team.log(name, "hook")[before:], team.log(name, "ran")[1 - 2 * repeats :: 2]
    floor = [1000 * each["seconds"] for each in listings]
    return [
        overhead(
            f"The `{event}` hook, ms",
            {
                RETINUE: [1000 * each["seconds"] for each in hooks if each["event"] == event],
                "`retinue runs`": floor,
            },
            Target(most=1),
        )
        for event in _HOOKS
    ]
