"""A seeded night of every provider, with parallel subagents, missing usage, dropped streams and kills."""

import random
import re
import threading
from collections import Counter

import pytest

from tests.support.agents import PROVIDERS, install
from tests.support.model_server import dropped, hang, say, turn
from tests.support.waiting import wait_until

AGENTS = ("claude", "scout", "codex", "scout", "gemini", "claude", "opencode")
MODELS = {"claude": "claude-m", "scout": "dear", "codex": "m", "gemini": "gemini-m", "opencode": "scripted/m"}
CAPS = {"claude": 40, "scout": 2, "codex": 8, "gemini": 7, "opencode": 6}
INPUT, OUTPUT = 100, 20
CONCURRENCY = 3
OFTEN_KILLED = """SELECT 1 FROM events JOIN runs ON id = run
    WHERE state != 'failed' AND fact LIKE '%Its process died%' GROUP BY id HAVING COUNT(*) > 3"""


class Vendor:
    """Bills by size, as a real one does, and keeps every agent reading until its cap."""

    def __init__(self, project, seed):
        self.lock = threading.Lock()
        self.bills = []
        """The job, the dollars, and whether the usage was reported, of each request."""
        self.hangs_from = float("inf")
        self.fates = Counter()
        self._root, self._seed = project.root, seed

    def total(self, *, job=None, since=0, reported=False):
        return sum(
            cost
            for number, cost, was_reported in self.bills[since:]
            if job in (None, number) and (was_reported or not reported)
        )

    def __call__(self, request):
        found = re.search(r"JOB(\d+)", request.raw.decode())
        job, sent = found and int(found[1]), len(request.raw) // 4
        with self.lock:
            chance = random.Random(f"{self._seed}/{job}/{sum(bill[0] == job for bill in self.bills)}")
            written = chance.randrange(50, 1500)
            fate = chance.choices(["reported", "missing", "dropped"], [8, 1, 1])[0]
            if len(self.bills) >= self.hangs_from:
                fate = "killed"
            usage = None if fate == "missing" else (sent, written)
            text = "".join(chance.choices(["one ", "two ", "six "], k=written))
            step = turn(text, self._calls(request, job), usage=usage) if request.tools else say(text, usage)
            is_cut = fate in ("dropped", "killed")
            cost = (sent * INPUT + written * OUTPUT * (0.5 if is_cut else 1)) / 1e6
            self.bills.append((job, cost, fate == "reported"))
            self.fates[fate] += 1
        return {"dropped": dropped(step), "killed": hang(step)}.get(fate, step)

    def _calls(self, request, job):
        path = str(self._root / f"{request.turn % 20}.txt")
        if "Agent" in request.tools and not any("SUBTASK" in prompt for prompt in request.prompts):
            self.fates["fan-outs"] += 1
            task = {"description": "Look", "prompt": f"SUBTASK JOB{job}", "subagent_type": "general-purpose"}
            return [("Agent", task)] * 5
        reads = {
            "Read": {"file_path": path},
            "read_file": {"file_path": path},
            "exec_command": {"cmd": f"cat {path}"},
            "read": {"filePath" if "bash" in request.tools else "path": path},
        }
        return [next((tool, arguments) for tool, arguments in reads.items() if tool in request.tools)]


def test_no_cap_is_passed_by_more_than_a_request_for_each_run(project, clock, request):
    count, seed = request.config.getoption("--cap-runs"), request.config.getoption("--crash-seed")
    agents = [AGENTS[number % len(AGENTS)] for number in range(count)]
    daily = sum(map(CAPS.get, agents)) * 0.6
    install(project, *PROVIDERS)
    price = f"price = {{input = {INPUT}, output = {OUTPUT}}}"
    tables = [
        f'[models.{name}]\nmodel = "openai-chat:{name}"\n{price}'
        for name in ("dear", "m", "claude-m", "gemini-m")
    ]
    project.configure("\n".join([f"[budget]\ndaily_cost = {daily}", *tables]))
    for number in range(20):
        project.write(f"{number}.txt", f"File {number}\n")
    project.server.script = vendor = Vendor(project, seed)
    runs = [
        project.json(
            "ask", agent, f"JOB{job}", "--queue", "--model", MODELS[agent], "--max-cost", str(CAPS[agent])
        )["id"]
        for job, agent in enumerate(agents)
    ]

    def sql(query):
        with project.reader() as ledger:
            return [tuple(row) for row in ledger.execute(query)]

    def is_recorded():
        [(exact,)] = sql("SELECT COALESCE(SUM(cost - estimated_cost), 0) FROM spending")
        return exact == pytest.approx(vendor.total(reported=True))

    def is_idle():
        busy = f"state = 'running' OR state = 'queued' AND due <= {clock.now()}"
        return not sql(f"SELECT 1 FROM runs WHERE {busy}")

    chance, days, kills, excess = random.Random(seed), [0], 0, []
    while sql("SELECT 1 FROM runs WHERE state != 'failed'"):
        assert not sql("SELECT id, reason, detail FROM runs WHERE state IN ('completed', 'cancelled')")
        assert not sql("SELECT id, detail FROM runs WHERE state = 'waiting' AND reason != 'reconciliation'")
        for (run,) in sql("SELECT id FROM runs WHERE reason = 'reconciliation'"):
            project.run("reconcile", run, "--did-not-happen", code=None)
        # A run that is killed again and again before it gets going would be left for a person.
        requests = chance.randrange(10, 40) + (300 if sql(OFTEN_KILLED) else 0)
        hung, vendor.hangs_from = vendor.fates["killed"], len(vendor.bills) + requests
        with project.start("worker", "--concurrency", str(CONCURRENCY)):
            wait_until(lambda hung=hung: is_idle() or vendor.fates["killed"] > hung, timeout=300)
            wait_until(is_recorded)
            kills += not is_idle()
        dearest = max(cost for _, cost, _ in vendor.bills)
        assert vendor.total(since=days[-1]) <= daily + CONCURRENCY * dearest
        if is_idle() and clock.skip_sleep() > 3600:
            excess.append(vendor.total(since=days[-1]) - daily)
            days.append(len(vendor.bills))

    over = []
    for job, (agent, run) in enumerate(zip(agents, runs, strict=True)):
        assert project.json("show", run)["reason"] == "max_cost"
        largest = max(cost for number, cost, _ in vendor.bills if number == job)
        over.append((vendor.total(job=job) - CAPS[agent]) / largest)
    assert max(over) <= 1
    total = project.json("cost")["total"]
    assert total["cost"] - total["estimated_cost"] == pytest.approx(vendor.total(reported=True))
    assert kills and len(days) > 1 and all(vendor.fates[each] for each in ("missing", "dropped", "fan-outs"))
    print(f"{dict(vendor.fates)}, {kills} kills, ${vendor.total():.2f} billed")
    print(f"Counted: ${total['cost']:.2f}, of which ${total['estimated_cost']:.2f} estimated")
    print(f"Requests past a run's cap: {max(over):.2f}. Dollars past a day's: {excess}. Largest: {dearest}")
