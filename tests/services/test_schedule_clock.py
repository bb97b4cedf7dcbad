"""A schedule never overlaps itself, and survives a clock that jumps."""

import asyncio
import random
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from retinue.core.runs.run import short
from retinue.ledger import schedules as stored
from retinue.services.context.app import AppContext
from retinue.services.runs import lifecycle
from retinue.services.workers import schedules
from tests.support.model_server import call, hang
from tests.support.waiting import wait_until

HOUR = timedelta(hours=1)
YEARS = timedelta(days=3000)


class Hourly:
    """An hourly schedule, and a scheduler whose clock the test sets."""

    def __init__(self, app):
        self.app = app
        self.start = self.schedule.due

    @property
    def schedule(self):
        return schedules.listed(self.app)[0]

    def tick(self, now, *, ends=True):
        """Return whether a run was queued."""
        before = self.schedule.last_run
        asyncio.run(schedules.fire_due(self.app, now))
        if (last := self.schedule.last_run) != before and ends:
            asyncio.run(lifecycle.cancel(self.app, self.app.ledger.run(last)))
        return last != before


@pytest.fixture
def hourly(project):
    project.run("schedule", "add", "@hourly", "coder", "Go.", "--name", "often", "--timezone", "UTC")
    with AppContext(project.root, project.environ) as app:
        yield Hourly(app)


def test_an_occurrence_is_skipped_while_the_last_run_is_queued_running_or_waiting(project, hourly):
    assert hourly.tick(hourly.start, ends=False)
    run = short(hourly.schedule.last_run)

    def assert_skipped(hours, state):
        assert not hourly.tick(hourly.start + hours * HOUR)
        assert f"skipped, since its run {run} was still {state}" in project.run("schedule", "list").stderr

    assert_skipped(1, "queued")
    project.server.script = [hang()]
    with project.start("worker", "--until-empty"):
        project.wait_for_requests(1)
        assert_skipped(2, "running")
    project.server.script = [call("exec", argv=["true"])]
    wait_until(lambda: not hourly.app.ledger.is_owned(hourly.schedule.last_run))
    project.run("resume", run, code=4)
    assert_skipped(3, "waiting")

    project.run("cancel", run)
    assert [hourly.tick(hourly.start + hours * HOUR) for hours in (3.5, 4)] == [False, True]
    assert (len(project.json("runs")), project.run("schedule", "list").stderr) == (2, "")


def test_a_scheduler_that_stalls_over_an_occurrence_adds_no_second_run(project, hourly, monkeypatch):
    hourly.tick(hourly.start)
    stale = hourly.schedule
    stored.update(hourly.app.ledger, stale, replace(stale, due=stale.due + HOUR))  # Another has skipped it.
    assert hourly.tick(stale.due + HOUR, ends=False)
    current = hourly.schedule

    monkeypatch.setattr(stored, "of_this_host", lambda _: [stale])
    hourly.tick(stale.due)

    assert (len(project.json("runs")), hourly.schedule) == (2, current)


@pytest.mark.parametrize(
    ("hours", "expected"),
    [
        ([0, YEARS / HOUR, 0.5, 1, 2], [True, True, False, True, True]),
        ([0, 1, 2, -0.5, 0, 1, 2, 3], [True, True, True, False, False, False, False, True]),
        ([0, -YEARS / HOUR, 0.5, 1], [True, False, False, True]),
    ],
    ids=["forward and back", "back", "back and forward"],
)
def test_a_schedule_follows_its_clock(hourly, hours, expected):
    assert [hourly.tick(hourly.start + each * HOUR) for each in hours] == expected


def test_a_schedule_survives_the_end_of_the_calendar(hourly):
    hourly.tick(datetime.max.replace(tzinfo=UTC))
    assert [hourly.tick(hourly.start + each * HOUR) for each in (-0.5, 0)] == [False, True]


def test_a_stored_schedule_that_a_jump_left_years_ahead_comes_back(hourly):
    hourly.tick(hourly.start + YEARS)
    stored.update(hourly.app.ledger, hourly.schedule, replace(hourly.schedule, planned=None, handled=()))
    assert [hourly.tick(hourly.start + each * HOUR) for each in (0.5, 1)] == [False, True]


@pytest.mark.parametrize("seed", range(4))
def test_however_the_clock_jumps_each_hour_that_it_enters_fires_once(hourly, seed):
    chance, now, fired = random.Random(seed), hourly.start - HOUR / 2, set()
    hourly.tick(now)
    visited = [now]
    for _ in range(12):
        size = chance.choice([HOUR, 5 * HOUR, YEARS])
        jump = chance.choice([now + chance.uniform(-1, 1) * size, chance.choice(visited)])
        for moment in [jump + step * 0.6 * HOUR for step in range(chance.randint(1, 6))]:
            hour = moment.replace(minute=0, second=0, microsecond=0)
            is_new = now < hour and hour not in fired
            assert hourly.tick(moment) == is_new, (now, moment)
            fired |= {hour} if is_new else set()
            visited.append(now := moment)
    assert len(fired) > 5


def test_many_gaps_are_remembered_in_little_room_and_still_fire_nothing_twice(hourly):
    moments = [hourly.start + YEARS, *(hourly.start + 3 * step * HOUR for step in range(25))]
    hourly.tick(moments[0])
    hourly.tick(hourly.start - HOUR / 2)
    assert all(map(hourly.tick, moments[1:])) and len(hourly.schedule.handled) == 16
    assert not any(map(hourly.tick, moments))
    assert [hourly.tick(moments[-1] + each * HOUR) for each in (0.5, 1)] == [False, True]
