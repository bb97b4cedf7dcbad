"""How soon a plan's tasks are on the branch. Each sample runs in namespaces that have only loopback.

`python -m benchmarks.tasks.plan` is the first process there, so whatever a contender leaves ends with it.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path
from threading import Thread

import psutil

from benchmarks import BenchmarkError, limits
from benchmarks.folders import CHECKOUT, scratch_folder
from benchmarks.measure import measure, now
from benchmarks.tasks import bernstein, job
from tests.support.confinement import as_user
from tests.support.model_server import ModelServer
from tests.support.project import Project

JOBS = 4
_POLL_SECONDS = 0.02


def landing_times(program: Path, agents: Path, count: int, scratch: Path) -> list[float]:
    """Returns the seconds from the start until each task that landed was on the branch."""
    as_oneself = ["--map-current-user", "--keep-caps"] if os.geteuid() else []
    namespaces = ["unshare", *as_oneself, "--net", "--pid", "--mount-proc", "--kill-child"]
    start = 'ip link set lo up && exec setpriv --inh-caps=-all --ambient-caps=-all "$@"'
    with scratch_folder(scratch) as folder:
        sample = [sys.executable, "-m", __name__, program, agents, str(count), folder]
        command = ["/usr/bin/env", *namespaces, "sh", "-c", start, "sh", *sample]
        path = os.pathsep.join([os.defpath, "/usr/sbin", "/sbin"])
        return json.loads(measure(command, cwd=CHECKOUT, home=folder, variables={"PATH": path}).stdout)


def _sample(program: Path, agents: Path, count: int, folder: Path) -> list[float]:
    with ModelServer(job.play, record=False) as server:
        project = job.make_project(folder, server, agents)
        prepare = bernstein.prepare if program.name == "bernstein" else _prepare_retinue
        command = prepare(project, program, range(1, count + 1), JOBS)
        os.chdir(project.root)
        # Bernstein has Claude Code bypass its permissions, which it refuses to do as root.
        if leave_root := as_user("ordinary", project)["preexec_fn"]:
            leave_root()
        with (log := folder / "output").open("w") as output:
            streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
            started = now()
            process = subprocess.Popen(command, env=project.environ, **streams)
        work = Thread(target=_wait_for_end, args=(process,), daemon=True)
        work.start()
        times = _watch(project, count, started, work)
        if not times:
            raise BenchmarkError(f"{program.name} landed nothing:\n{log.read_text()}")
        measure(["/bin/sh", "-c", job.CHECK], cwd=project.root, home=project.home, variables=project.environ)
        return times


def _prepare_retinue(project: Project, program: Path, tasks: range, jobs: int) -> list[str | Path]:
    for number in tasks:
        project.write(f"backlog/{number}.md", job.prompt(number))
    project.commit()
    return [program, "task", "claude", "--plan", "backlog", "--jobs", str(jobs), "--land"]


def _watch(project: Project, count: int, started: float, work: Thread) -> list[float]:
    """Only the branch tells, since Bernstein exits 0 whatever it has merged."""
    ref, tip = project.root / ".git/refs/heads" / job.BRANCH, ""
    times: dict[int, float] = {}
    goes_on = True
    while goes_on and len(times) < count:
        time.sleep(_POLL_SECONDS)
        goes_on = work.is_alive() and now() - started < limits.PLAN_SECONDS
        if (latest := ref.read_text()) != tip:
            tip, seen = latest, now() - started
            times = {number: times.get(number, seen) for number in job.landed(project)}
    return sorted(times.values())


def _wait_for_end(process: subprocess.Popen[bytes]) -> None:
    process.wait()
    for each in list(psutil.process_iter(["cmdline"])):
        if bernstein.ORCHESTRATOR in (each.info["cmdline"] or ()):
            each.wait()


if __name__ == "__main__":
    _program, _agents, _count, _folder = sys.argv[1:]
    print(json.dumps(_sample(Path(_program), Path(_agents), int(_count), Path(_folder))))
