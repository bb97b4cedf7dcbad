"""The figures of the job, and their targets."""

import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeAlias

from benchmarks.ask.job import Job
from benchmarks.ask.stacks import PINS, Outcome, Stack, peers, retinue
from benchmarks.folders import scratch_folder
from benchmarks.measure import interleave
from benchmarks.report import RETINUE, Row, Table, Target, absolute, lead, tell

_Outcomes: TypeAlias = Mapping[str, Sequence[Outcome]]
_COLD = "cold"
_MB = 1e6


def run(scratch: Path, *, quick: bool) -> Table:
    short, long = (Job(5), Job(20)) if quick else (Job(200), Job(1000))
    start_repeats, repeats = (2, 1) if quick else (9, 3)
    ours = retinue()
    stacks = [ours, *peers()]

    tell("Warming up")
    for stack in stacks:
        _warm_up(stack, scratch)

    def trials(job: Job, among: Sequence[Stack] = stacks) -> dict[str, Callable[[], Outcome]]:
        return {stack.name: partial(_trial, stack, job, scratch) for stack in among}

    def with_first_ever(job: Job) -> dict[str, Callable[[], Outcome]]:
        return trials(job) | {_COLD: partial(_trial, ours, job, scratch, warm=False)}

    starts = interleave("the first request", with_first_ever(Job(0)), start_repeats)
    shorts = interleave(f"{short.steps:,} steps", trials(short), repeats)
    longs = interleave(f"{long.steps:,} steps", with_first_ever(long), repeats)
    writes = interleave(f"{long.steps:,} writes", trials(Job(long.steps, "write"), [ours]), repeats)
    cold_starts, cold_longs = {RETINUE: starts.pop(_COLD)}, {RETINUE: longs.pop(_COLD)}

    at = f"{long.steps:,} steps"
    rows = [
        lead("Start to first request, ms", _first_request(starts), Target(least=2.5)),
        lead("The same with a cold price cache, ms", _first_request(starts | cold_starts)),
        lead(f"CPU per step, {short.steps:,} steps, ms", _cpu(shorts, short)),
        lead(f"CPU per step, {at}, ms", _cpu(longs, long), Target(least=15)),
        lead(f"Wall time per step, {at}, ms", _wall(longs, long)),
        absolute(f"Peak RSS, {at}, MB", _peak(longs), " MB", Target(most=70)),
        Row("The same with a cold price cache, MB", _peak(cold_longs)),
        Row(f"Stored, {at}, MB", _each(longs, lambda outcome: outcome.stored_bytes / _MB)),
        absolute(f"Stored over the transcript's size, {at}", _growth(longs), "x", Target(most=2.5)),
        Row(f"CPU per step, {at} that each `write`, ms", _cpu(writes, long)),
        Row(f"Wall time per step, {at} that each `write`, ms", _wall(writes, long)),
    ]
    return Table("`retinue ask`", rows, f"Peers: {', '.join(pin.replace('==', ' ') for pin in PINS)}.")


def _warm_up(stack: Stack, scratch: Path) -> None:
    """Leaves a home folder as it is after one short use."""
    home, job = scratch / stack.name, Job(1)
    home.mkdir()
    with scratch_folder(scratch) as workspace:
        job.prepare(workspace)
        stack.perform(job, workspace, home)


def _trial(stack: Stack, job: Job, scratch: Path, *, warm: bool = True) -> Outcome:
    with scratch_folder(scratch) as folder:
        workspace, home = folder / "workspace", folder / "home"
        job.prepare(workspace)
        if warm:
            shutil.copytree(scratch / stack.name, home)
        else:
            home.mkdir()
        # Or the first sync that is measured would pay for these files too.
        os.sync()
        return stack.perform(job, workspace, home)


def _each(outcomes: _Outcomes, figure: Callable[[Outcome], float]) -> dict[str, list[float]]:
    return {name: list(map(figure, repeated)) for name, repeated in outcomes.items()}


def _first_request(outcomes: _Outcomes) -> dict[str, list[float]]:
    return _each(outcomes, lambda outcome: 1000 * outcome.first_request_seconds)


def _cpu(outcomes: _Outcomes, job: Job) -> dict[str, list[float]]:
    return _each(outcomes, lambda outcome: 1000 * outcome.process.cpu_seconds / job.steps)


def _wall(outcomes: _Outcomes, job: Job) -> dict[str, list[float]]:
    return _each(outcomes, lambda outcome: 1000 * outcome.process.wall_seconds / job.steps)


def _peak(outcomes: _Outcomes) -> dict[str, list[float]]:
    return _each(outcomes, lambda outcome: outcome.process.peak_bytes / _MB)


def _growth(outcomes: _Outcomes) -> dict[str, list[float]]:
    return _each(outcomes, lambda outcome: outcome.stored_bytes / outcome.transcript_bytes)
