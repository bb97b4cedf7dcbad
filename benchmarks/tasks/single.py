"""What `retinue task` adds to the time of one agent and one check."""

import json
from functools import partial
from pathlib import Path
from statistics import median

from benchmarks import BenchmarkError
from benchmarks.measure import interleave, measure
from benchmarks.report import RETINUE, Result, Row, Target
from benchmarks.tasks import job
from tests.support.project import Project

_AGENT, _CHECK = "Bare agent", "Bare check"


def added_rows(
    project: Project, retinue: Path, agents: Path, where: str, repeats: int, target: Target | None
) -> list[Row]:
    """`coder` has no bare form, so all of its time counts as added."""
    contenders = {
        "claude": partial(_task, project, retinue, "claude"),
        "coder": partial(_task, project, retinue, "coder"),
        _AGENT: partial(_bare_agent, project, agents / "claude"),
        _CHECK: partial(_bare_check, project),
    }
    first = {name: warm_up() for name, warm_up in contenders.items()}
    seconds = interleave(f"one task, {where}", contenders, repeats)
    bare = {name: seconds[name] for name in (_AGENT, _CHECK)}
    return [
        _added(f"`claude`, {where}, s", seconds["claude"], bare, target),
        _added("The first ever there, s", [first["claude"]], bare),
        _added(f"`coder`, {where}, s", seconds["coder"], {_CHECK: bare[_CHECK]}, target),
    ]


def _added(label: str, ours: list[float], bare: dict[str, list[float]], target: Target | None = None) -> Row:
    added = median(ours) - sum(map(median, bare.values()))
    return Row(label, {RETINUE: ours, **bare}, Result(added, " s", "added"), target)


def _task(project: Project, retinue: Path, agent: str) -> float:
    number = len(job.landed(project)) + 1
    command = [retinue, "task", agent, job.prompt(number), "--land", "--json"]
    task = measure(command, cwd=project.root, home=project.home, variables=project.environ)
    report = json.loads(task.stdout)
    is_checked = [check["passed"] for check in report["checks"]] == [True] and report["attempts"] == 1
    if not (is_checked and number in job.landed(project) and job.is_written(project, number)):
        raise BenchmarkError(f"The task of `{agent}` was not checked and landed at once:\n{task.stdout}")
    return task.wall_seconds


def _bare_agent(project: Project, claude: Path) -> float:
    number = len(job.landed(project)) + 1
    command = [claude, "--print", job.prompt(number), "--allowedTools", "Bash"]
    turn = measure(command, cwd=project.root, home=project.home, variables=project.environ)
    if not job.is_written(project, number):
        raise BenchmarkError(f"Claude Code made no edit:\n{turn.stdout}")
    project.git("clean", "--quiet", "--force", "prices")
    return turn.wall_seconds


def _bare_check(project: Project) -> float:
    command = ["/bin/sh", "-c", job.CHECK]
    return measure(command, cwd=project.root, home=project.home, variables=project.environ).wall_seconds
