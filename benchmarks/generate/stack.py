"""A whole TypeScript front end from one schema."""

from functools import partial
from pathlib import Path

from benchmarks.generate import peers
from benchmarks.generate.suite import cold, each, wall
from benchmarks.measure import interleave
from benchmarks.report import Table, Target, lead


def run(scratch: Path, *, quick: bool) -> Table:
    document = peers.documents(quick=quick)[0]
    contenders = [peers.stack(document, "--no-cache"), peers.stack_peer(document)]
    cold(contenders[0].run, scratch)  # to warm up
    actions = {one.name: partial(cold, one.run, scratch) for one in contenders}
    runs = interleave("the stack", actions, 1 if quick else 5)
    rows = [
        lead("Wall time, s", wall(runs), Target(least=8)),
        lead("CPU, s", each(runs, lambda process: process.cpu_seconds)),
    ]
    return Table("`typescript`, `zod`, `fetch` and `tanstack-query`", rows, "Both clients validate with Zod.")
