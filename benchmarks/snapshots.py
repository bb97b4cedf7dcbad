"""What snapshots add to a command and to a read in a large repository, beside git's way to take one."""

import os
import time
from functools import partial
from itertools import pairwise
from pathlib import Path
from statistics import median

from benchmarks.installs import install_retinue
from benchmarks.measure import interleave, measure
from benchmarks.report import RETINUE, Result, Row, Table, Target
from tests.support.model_server import ModelServer, call, say
from tests.support.project import Project

_CALLS, _FILES_PER_FOLDER, _FILE_BYTES = 20, 10, 5000
_NONE = "No snapshots"


def run(scratch: Path, *, quick: bool) -> Table:
    files, repeats = (1000, 2) if quick else (20_000, 7)
    with ModelServer(record=False) as server:
        project = Project(scratch, server)
        for number in range(files):
            project.write(
                f"src/{number // _FILES_PER_FOLDER}/{number}.py", os.urandom(_FILE_BYTES // 2).hex()
            )
        project.commit()
        steps = partial(_milliseconds, project, install_retinue() / "retinue")
        cold = steps("exec", "ask")[0]
        rows = []
        for tool, label, most in (("exec", "A command that changes a file", 80), ("read", "A read", 1)):
            contenders = {RETINUE: partial(steps, tool, "ask"), _NONE: partial(steps, tool, "deny")}
            times = interleave(tool, contenders, repeats)
            later = {name: [median(each[1:]) for each in rounds] for name, rounds in times.items()}
            rows.append(_added(f"{label}, ms", later, Target(most=most)))
            if tool == "exec":
                rows.append(
                    _added(
                        "The first of a run, ms", {name: [each[0] for each in times[name]] for name in times}
                    )
                )
        stored = sum(path.stat().st_size for path in project.home.rglob("baselines/*")) / 1e6
        rows += [
            Row("The first ever in the repository, ms", {RETINUE: [cold]}),
            Row("The baseline on disk, MB", {RETINUE: [stored]}),
            Row(
                "`git add` and `git write-tree` before and after, ms",
                {"git": [_by_git(project) for _ in range(repeats)]},
            ),
        ]
    return Table("Snapshots", rows, f"{files:,} committed files, {files * _FILE_BYTES // 10**6} MB in all.")


def _added(label: str, samples: dict[str, list[float]], target: Target | None = None) -> Row:
    return Row(
        label,
        samples,
        Result(max(0, median(samples[RETINUE]) - median(samples[_NONE])), " ms", "added"),
        target,
    )


def _milliseconds(project: Project, retinue: Path, tool: str, write: str) -> list[float]:
    """Returns the time from each request to the next. Where `write` is denied, no snapshot is taken."""

    def step(request):
        times.append(time.perf_counter() * 1000)
        path = f"src/{request.turn}/{request.turn * _FILES_PER_FOLDER}.py"
        arguments = {"argv": ["sh", "-c", f"echo >> {path}; true"]} if tool == "exec" else {"path": path}
        return call(tool, **arguments) if request.turn < _CALLS else say("Done.")

    times: list[float] = []
    project.server.script = step
    project.configure(f'[policy]\nwrite = "{write}"')
    command = [retinue, "ask", "coder", "Go.", "--allow", "exec"]
    measure(command, cwd=project.root, home=project.home, variables=project.environ)
    return [later - earlier for earlier, later in pairwise(times)]


def _by_git(project: Project) -> float:
    start = time.perf_counter()
    for _ in range(2):
        project.git("add", "--all")
        project.git("write-tree")
        project.write("src/0/0.py", os.urandom(_FILE_BYTES // 2).hex())
    return (time.perf_counter() - start) * 1000
