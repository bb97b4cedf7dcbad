"""What a cluster does by the clock."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

from retinue.ledger import schedules as stored
from retinue.services.context.app import AppContext
from retinue.services.workers import schedules
from tests.support.model_server import hang
from tests.support.waiting import wait_until


def test_a_host_whose_clock_is_years_off_neither_fires_nor_moves_a_schedule(cluster, project, monkeypatch):
    project.run("schedule", "add", "@monthly", "scout", "Look.", "--timezone=UTC")
    host = cluster.host()
    with AppContext(host.root, host.environ) as app:
        (added,) = schedules.listed(app, everywhere=True)
        for days in (3000, -3000):
            now = datetime.now(UTC) + timedelta(days=days)
            monkeypatch.setattr(stored, "time", SimpleNamespace(time=now.timestamp))
            assert asyncio.run(schedules.fire_due(app, now)) == []
            assert schedules.listed(app, everywhere=True)[0].due == added.due


def test_a_heartbeat_waits_for_two_thirds_of_its_timeout(cluster, project, temporal):
    project.server.script = [hang()]
    run = cluster.queue("scout", "Look.")
    cluster.host().work()

    def beating():
        place = ["--namespace", cluster.namespace, "--workflow-id", f"retinue-{run}", "--output", "json"]
        described = json.loads(temporal.run("workflow", "describe", *place).stdout or "{}")
        return [each for each in described.get("pendingActivities", ()) if "lastHeartbeatTime" in each]

    (activity,) = wait_until(beating)
    started, beat = (datetime.fromisoformat(activity[f"last{name}Time"]) for name in ("Started", "Heartbeat"))
    assert (beat - started).total_seconds() >= cluster.settings["heartbeat_seconds"] * 2 / 3
