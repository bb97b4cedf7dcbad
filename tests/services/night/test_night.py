"""A whole night of real Claude Code and Codex, on a simulated clock, with nobody there."""

import re
import threading
from collections import Counter

import pytest

from tests.support import refusals
from tests.support.agents import install, shell
from tests.support.logins import sign_in
from tests.support.model_server import say
from tests.support.tasks import make_shop, red_commits, subjects

TASKS = 20
AGENTS = {"anthropic": "claude", "openai": "codex"}
KEYS = {"claude": "ANTHROPIC_API_KEY", "codex": "OPENAI_API_KEY"}


class Vendor:
    """Answers for a while, and then meets each trouble in turn, each in the middle of a task."""

    def __init__(self, agent, clock):
        self.refused = Counter()
        self._agent, self._clock, self._lock = agent, clock, threading.Lock()
        self._answers, self._ends, self._revoked = 0, {}, None

    def __call__(self, request):
        with self._lock:
            if trouble := self._trouble(request):
                self.refused[trouble[0]] += 1
                return trouble[1]
            self._answers += bool(request.tools)
        if request.results or not request.tools:
            return say("Done.")
        name = re.search(r"Do (job\d+)", "".join(request.prompts))[1]
        return shell(self._agent, f"echo once >> {name}.txt")

    def _trouble(self, request):
        now = self._clock.now()
        if self._answers >= 3 and now < self._ends.setdefault("quota", now + refusals.FIVE_HOURS):
            return "quota", refusals.quota(self._ends["quota"], self._clock.now)
        if self._answers >= 9 and now < self._ends.setdefault("overload", now + 600):
            return "overload", refusals.overloaded
        if self._answers >= 15:
            credential = request.headers.get("x-api-key") or request.headers["authorization"]
            self._revoked = self._revoked or credential
            if credential == self._revoked:
                return "key", refusals.wrong_key
        return None


@pytest.mark.parametrize("on_login", ["claude", "codex"])
def test_twenty_tasks_meet_a_quota_an_overload_and_a_wrong_key_and_all_land(project, clock, on_login):
    make_shop(project)
    install(project, "claude", "codex")
    sign_in(project, on_login)
    vendors = {wire: Vendor(agent, clock) for wire, agent in AGENTS.items()}
    project.server.script = lambda request: vendors[request.wire](request)
    for number in range(TASKS):
        project.run("task", ("claude", "codex")[number % 2], f"Do job{number}", "--queue", "--land")

    assert sum(clock.work(code=4, timeout=240)) > refusals.FIVE_HOURS
    waiting = [run for run in project.json("runs") if run["kind"] == "task" and run["state"] != "completed"]
    assert {(run["state"], run["hold"]["kind"]) for run in waiting} == {("queued", "account")}

    sign_in(project, on_login, token="2")
    project.environ |= dict.fromkeys(KEYS.values(), "dummy-new-key")
    clock.work(timeout=240)

    assert sorted(subjects(project)) == sorted(f"Do job{number}" for number in range(TASKS))
    assert {project.read(f"job{number}.txt") for number in range(TASKS)} == {"once\n"}
    assert not red_commits(project)
    for vendor in vendors.values():
        assert vendor.refused.keys() == {"quota", "overload", "key"}
        assert vendor.refused["quota"] <= 4  # Only the runs that were under way have met it.
    payers = {(run["agent"], run["payer"]) for run in project.json("runs") if run["kind"] == "agent"}
    assert payers == {(agent, "login" if agent == on_login else "key") for agent in KEYS}
