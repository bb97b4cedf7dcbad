"""One task beside its bare agent and check, and eight tasks beside Bernstein."""

from functools import partial
from pathlib import Path

from benchmarks import BenchmarkError
from benchmarks.folders import scratch_folder
from benchmarks.installs import install_retinue
from benchmarks.measure import interleave
from benchmarks.providers import install_agents
from benchmarks.report import RETINUE, Row, Table, Target, lead
from benchmarks.tasks import bernstein, job
from benchmarks.tasks.plan import JOBS, landing_times
from benchmarks.tasks.single import added_rows
from tests.support.model_server import ModelServer

_BERNSTEIN = "Bernstein"


def run(scratch: Path, *, quick: bool) -> Table:
    installed, tracked, repeats = (300, 200, 2) if quick else (30_000, 20_000, 15)
    count, plans = (2, 1) if quick else (8, 3)
    retinue, agents, peer = install_retinue() / "retinue", install_agents(), bernstein.install()
    rows = []
    for where, sizes, target in (
        ("a small repository", {}, Target(most=1)),
        (f"{installed:,} files in `node_modules`", {"installed": installed}, Target(most=1)),
        (f"{tracked:,} tracked files", {"tracked": tracked}, None),
    ):
        with scratch_folder(scratch) as folder, ModelServer(job.play, record=False) as server:
            project = job.make_project(folder, server, agents, **sizes)
            rows += added_rows(project, retinue, agents, where, repeats, target)

    contenders = {
        name: partial(landing_times, program, agents, count, scratch)
        for name, program in ((RETINUE, retinue), (_BERNSTEIN, peer))
    }
    times = interleave(f"a plan of {count} tasks", contenders, plans)
    landed = {name: list(map(len, samples)) for name, samples in times.items()}
    if min(landed[RETINUE]) < count:
        raise BenchmarkError(f"Retinue landed only {min(landed[RETINUE])} of {count} tasks.")
    last = {name: list(map(max, samples)) for name, samples in times.items()}
    rows += [
        lead(f"{count} tasks, until the last has landed, s", last, Target(least=15)),
        Row("Tasks landed", landed),
    ]
    note = f"A plan has {JOBS} agents at once. Peer: bernstein {bernstein.VERSION}."
    if (fewest := min(landed[_BERNSTEIN])) < count:
        note += f" It lost up to {count - fewest} of {count} tasks, and its time ends at its last merge."
    return Table("`retinue task`", rows, note)
