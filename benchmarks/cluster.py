"""Throughput as workers are added, and the most that one shared ledger and one Temporal carry."""

import time
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path
from statistics import median

from benchmarks import BenchmarkError, limits
from benchmarks.installs import install_retinue
from benchmarks.measure import now
from benchmarks.report import RETINUE, Result, Row, Table, Target, tell
from retinue.core.runs.events import Noted
from retinue.ledger.writer import Ledger
from tests.support.cluster import Cluster
from tests.support.daemons import PostgreSQL, Temporal
from tests.support.ledgers import create
from tests.support.model_requests import Received
from tests.support.model_server import ModelServer, call, say
from tests.support.model_steps import Turn
from tests.support.project import Project

_CONCURRENCY, _REPLIES, _WRITERS = 8, 5, 8


def run(scratch: Path, *, quick: bool) -> Table:
    count, program = 24 if quick else 120, install_retinue("cluster") / "retinue"
    with (
        PostgreSQL(_made(scratch / "postgresql")) as postgresql,
        Temporal(_made(scratch / "temporal")) as temporal,
    ):

        def drain(workers: int, latency: float) -> tuple[float, float]:
            tell(f"{count} runs, {workers} workers, {latency} s a reply")
            with ModelServer(record=False) as server:
                user = Project(_made(scratch / f"{workers}-{latency}"), server)
                with closing(Cluster(user, postgresql, temporal, heartbeat_seconds=30)) as cluster:
                    return _drain(cluster, program, count, workers, latency)

        (one, _), (three, commits), (instant, _) = drain(1, 1), drain(3, 1), drain(3, 0)
        rates = [_commit_rate(scratch, postgresql.new_database(), 200 if quick else 2000) for _ in range(3)]
    rows = [
        Row(f"{count} runs, one worker, s", {RETINUE: [one]}, Result(count / one, " runs/s")),
        Row(
            f"{count} runs, three workers, s",
            {RETINUE: [three]},
            Result(one / three, "x", "the throughput"),
            Target(least=2.5),
        ),
        Row(
            "The same with a model that takes no time, s",
            {RETINUE: [instant]},
            Result(count / instant, " runs/s"),
        ),
        Row(f"Commits a second, {_WRITERS} writers", {RETINUE: rates}, Result(median(rates), "/s")),
    ]
    return Table("A cluster", rows, f"A run of {_REPLIES} replies made {commits:.1f} commits.")


def _drain(cluster: Cluster, program: Path, count: int, workers: int, latency: float) -> tuple[float, float]:
    """The seconds from the first request to the last answer, and the commits for each run."""
    requests: list[float] = []

    def step(request: Received) -> Turn:
        requests.append(now())
        time.sleep(latency)
        reads = [call("read", path="README.md", offset=line) for line in range(1, _REPLIES - 1)]
        return [*reads, call("write", path="done", content=request.prompts[0]), say("Done.")][request.turn]

    cluster.user.server.script = step
    cluster.queue_many("coder", range(count), "write")
    for host in [cluster.host() for _ in range(workers)]:
        host.program = program
        host.work(f"--concurrency={_CONCURRENCY}")
    with cluster.user.reader() as ledger:
        deadline = now() + limits.PROGRAM_SECONDS
        while (
            ledger.execute("SELECT 1 FROM runs WHERE state IN ('queued', 'running') LIMIT 1")
            and now() < deadline
        ):
            time.sleep(0.05)
        seconds, ends = now() - requests[0], {run.reason for run in ledger.runs(None, count)}
        if ends != {"answered"} or len(requests) != count * _REPLIES:
            raise BenchmarkError(f"The runs made {len(requests)} requests, and ended as {ends}.")
        return seconds, ledger.cursor() / count


def _commit_rate(scratch: Path, address: str, each: int) -> float:
    Ledger(scratch / "writer", address).close()
    with get_context("spawn").Pool(_WRITERS) as pool:
        spans = pool.starmap(_write, [(scratch / f"writer{n}", address, n, each) for n in range(_WRITERS)])
    return _WRITERS * each / (max(end for _, end in spans) - min(start for start, _ in spans))


def _write(folder: Path, address: str, number: int, count: int) -> tuple[float, float]:
    with closing(Ledger(folder, address)) as ledger:
        claim, started = create(ledger, f"{number:016x}"), now()
        for _ in range(count):
            ledger.record(claim, Noted("x" * 1000))
        return started, now()


def _made(folder: Path) -> Path:
    folder.mkdir()
    return folder
