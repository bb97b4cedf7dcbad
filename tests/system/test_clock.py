"""Working time, for a run with several children at once."""

from types import SimpleNamespace

from retinue.system import clock
from retinue.system.clock import WorkClock


def test_a_whole_stops_only_while_all_its_parts_wait(monkeypatch):
    now = SimpleNamespace(seconds=0.0)
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=lambda: now.seconds))
    plan = WorkClock()
    task, other = WorkClock(plan), WorkClock(plan)
    agent = WorkClock(task)
    with task.as_part(), agent.as_part(), agent.paused():
        with other.as_part():
            now.seconds += 1
            with other.paused():
                now.seconds += 0.5
            now.seconds += 0.25
        now.seconds += 0.5
    now.seconds += 0.125
    assert (plan.read(), task.read()) == (1.375, 0.125)
