"""The figures of generating, and their targets."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from statistics import median
from typing import TypeAlias, TypeVar

from benchmarks.folders import scratch_folder
from benchmarks.generate import peers, probes
from benchmarks.generate.peers import Document, Generator, retinue
from benchmarks.installs import install_peer
from benchmarks.measure import Measurement, interleave
from benchmarks.report import RETINUE, Result, Row, Table, Target, absolute, lead

_Runs: TypeAlias = Mapping[str, Sequence[Measurement]]
_Figure = TypeVar("_Figure")
_PYDANTIC_PIN = "pydantic==2.14.4"
_COLD = "--no-cache"
_LEADS = {"zod": 10, "pydantic": 20}
_MB = 1e6


def run(scratch: Path, *, quick: bool) -> Table:
    usual, *large = peers.documents(quick=quick)
    repeats = 1 if quick else 5
    rivals = {"zod": peers.zod_peers(usual), "pydantic": peers.pydantic_peers(usual)}
    rows = []
    for name, others in rivals.items():
        ours = retinue(name, usual, _COLD)
        # This also warms up, and is not timed because sampling takes CPU.
        peaks = [cold(partial(probes.summed_peak, ours), scratch) / _MB for _ in range(min(repeats, 2))]
        runs = interleave(name, {x.name: partial(cold, x.run, scratch) for x in [ours, *others]}, repeats)
        memory = each(runs, lambda process: process.peak_bytes / _MB) | {RETINUE: peaks}
        rows += [
            lead(f"`{name}`, wall time, s", wall(runs), Target(least=_LEADS[name])),
            lead(f"`{name}`, CPU, s", each(runs, lambda process: process.cpu_seconds)),
            absolute(f"`{name}`, peak RSS, MB", memory, " MB", Target(most=250)),
            *_scaling(name, large, median(wall(runs)[RETINUE]) / usual.megabytes, scratch),
        ]
    rows += [_rerun(retinue("zod", usual), scratch, repeats), *_imports(usual, scratch, repeats)]
    note = f"The document has {usual.megabytes:.1f} MB and {usual.schemas:,} schemas."
    return Table("`retinue generate`", rows, f"{note} Peers: {', '.join(peers.PINS)}.")


def cold(action: Callable[[Path], _Figure], scratch: Path) -> _Figure:
    with scratch_folder(scratch) as folder:
        return action(folder)


def _scaling(name: str, documents: Sequence[Document], usual_pace: float, scratch: Path) -> list[Row]:
    """The two are editions of one API, so they differ in size and hardly in what a megabyte holds."""
    contenders = {
        str(n): partial(cold, retinue(name, x, _COLD).run, scratch) for n, x in enumerate(documents)
    }
    seconds = list(wall(interleave(f"{name} on large documents", contenders, 3)).values())
    smaller, larger = (median(times) / x.megabytes for times, x in zip(seconds, documents, strict=True))
    labels = [f"`{name}`, a document of {x.megabytes:.1f} MB, s" for x in documents]
    return [
        Row(labels[0], {RETINUE: seconds[0]}, Result(smaller / usual_pace, "x", "GitHub's time per MB")),
        Row(
            labels[1],
            {RETINUE: seconds[1]},
            Result(larger / smaller, "x", "the time per MB of the row above"),
            Target(most=1.25),
        ),
    ]


def _rerun(generator: Generator, scratch: Path, repeats: int) -> Row:
    with scratch_folder(scratch) as folder:
        probes.prepare_rerun(generator, folder)
        runs = interleave("an unchanged rerun", {RETINUE: partial(generator.run, folder)}, repeats)
    return Row("`zod`, unchanged rerun (no worker, no code written), s", wall(runs))


def _imports(document: Document, scratch: Path, repeats: int) -> list[Row]:
    python, rows = install_peer("pydantic", _PYDANTIC_PIN) / "python", []
    with scratch_folder(scratch) as folder:
        models = probes.typical_and_largest(
            retinue("pydantic", document, "--json").run(folder), document.path
        )
        for kind, model in zip(("a typical", "the largest"), models, strict=True):
            load = partial(probes.import_seconds, python, folder, model)
            load()  # writes the bytecode
            seconds = interleave(f"importing {model}", {RETINUE: load}, repeats)
            rows.append(absolute(f"Importing {kind} model, `{model}`, s", seconds, " s", Target(most=0.5)))
    return rows


def each(runs: _Runs, figure: Callable[[Measurement], float]) -> dict[str, list[float]]:
    return {name: list(map(figure, repeated)) for name, repeated in runs.items()}


def wall(runs: _Runs) -> dict[str, list[float]]:
    return each(runs, lambda process: process.wall_seconds)
