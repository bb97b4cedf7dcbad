"""Many short runs through the queue: how fast, and what is left when workers are killed at random."""

import json
import os
import random
import sqlite3
import subprocess
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from benchmarks import BenchmarkError, limits
from benchmarks.installs import install_retinue
from benchmarks.measure import measure, now
from benchmarks.report import RETINUE, Result, Row, Table, Target, tell
from tests.support.model_requests import Received
from tests.support.model_server import ModelServer, call, say
from tests.support.model_steps import Turn
from tests.support.project import Project

_WORKERS, _CONCURRENCY = 2, 32
_ENQUEUE = """
import sys, retinue
client = retinue.Retinue()
for number in range(int(sys.argv[1])):
    client.enqueue("coder", str(number), allow=["write", "exec"])
"""


def run(scratch: Path, *, quick: bool) -> Table:
    count, programs = 100 if quick else 1000, install_retinue()
    rows = []
    for label, effect in (("`write`", False), ("`exec`", True)):
        seconds, _, _ = _drain(scratch / label.strip("`"), programs, count, commands=effect, kills=False)
        rate = Result(count / seconds, " runs/s")
        rows.append(
            Row(
                f"{count:,} runs with one {label}, s",
                {RETINUE: [seconds]},
                rate,
                None if effect else Target(least=20),
            )
        )
    seconds, killed, ends = _drain(scratch / "kills", programs, count, commands=True, kills=True)
    rows.append(
        Row(
            f"The same with {killed} workers killed, s",
            {RETINUE: [seconds]},
            Result(count / seconds, " runs/s"),
        )
    )
    completed, in_doubt = ends["answered"], ends["reconciliation"]
    note = f"With kills, {completed:,} runs completed and {in_doubt:,} wait for reconciliation."
    return Table("The queue", rows, f'{note} No effect was repeated, and nobody saw "database is locked".')


def _drain(
    folder: Path, programs: Path, count: int, *, commands: bool, kills: bool
) -> tuple[float, int, Counter[str]]:
    def step(request: Received) -> Turn:
        number = request.prompts[0]
        append = call("exec", argv=["sh", "-c", f"echo once >> done/{number}"])
        effect = append if commands else call("write", path=f"done/{number}", content="once\n")
        return [*(call("read", path=name) for name in "abc"), effect, say("Done.")][request.turn]

    folder.mkdir()
    with ModelServer(step, record=False) as server, (folder / "log").open("w+") as log:
        project = Project(folder, server)
        project.environ["PATH"] = os.defpath
        for name in ("a", "b", "c", "done/.keep"):
            project.write(name, name * 1024)
        tell(f"Queueing {count:,} runs")
        enqueue = [programs / "python", "-c", _ENQUEUE, str(count)]
        measure(enqueue, cwd=project.root, home=project.home, variables=project.environ)

        def start() -> subprocess.Popen[bytes]:
            command = [programs / "retinue", "worker", "--until-empty", f"--concurrency={_CONCURRENCY}"]
            return subprocess.Popen(command, cwd=project.root, env=project.environ, stderr=log)

        started, killed, chance = now(), 0, random.Random(1)
        workers = [start() for _ in range(_WORKERS)]
        while kills and _open_runs(project) and now() - started < limits.PROGRAM_SECONDS:
            time.sleep(chance.uniform(1, 4))
            workers[index := chance.randrange(_WORKERS)].kill()
            workers[index].wait()
            workers[index], killed = start(), killed + 1
        statuses = [worker.wait(limits.PROGRAM_SECONDS) for worker in workers]
        seconds = now() - started
        log.seek(0)
        faults = [line for line in log if "locked" in line or "Traceback" in line]
    if faults or any(statuses):
        raise BenchmarkError(f"The workers exited with {statuses}, and said: {faults[:5]}")
    return seconds, killed, _verify(project, kills)


def _verify(project: Project, kills: bool) -> Counter[str]:
    """A completed run has made its effect exactly once, and a run in doubt at most once."""
    query = "SELECT title, reason, (SELECT group_concat(fact, char(10)) FROM events WHERE run = id) FROM runs"
    ends: Counter[str] = Counter()
    for number, reason, facts in _select(project, query):
        results = [fact["result"] for fact in map(json.loads, facts.split("\n")) if "result" in fact]
        is_made = any(result["call"] == "call_3_0" and "error" not in result for result in results)
        found = project.read(f"done/{number}")
        possible = {
            "answered": ["once\n"] if is_made else [],
            "reconciliation": [None, "", "once\n"] if kills else [],
        }
        if found not in possible.get(reason, []):
            raise BenchmarkError(f"Run {number} is `{reason}`, and its file holds {found!r}: {results[-1:]}")
        ends[reason] += 1
    return ends


def _open_runs(project: Project) -> int:
    return int(_select(project, "SELECT COUNT(*) FROM runs WHERE state IN ('queued', 'running')")[0][0])


def _select(project: Project, query: str) -> list[tuple[str, ...]]:
    with closing(sqlite3.connect(project.state / "ledger.db", timeout=60)) as ledger:
        return ledger.execute(query).fetchall()
