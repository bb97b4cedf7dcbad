"""Kills Retinue at random moments of runs with side effects, and carries each run on to its end."""

import random
import signal
import sqlite3
import time
from collections import Counter
from contextlib import closing

from retinue import Retinue
from tests.support.model_server import WIRES, say, turn
from tests.support.project import MODELS
from tests.support.waiting import wait_until

STEPS = 12
# Spans a few steps, and a process's start.
STEP_JITTER_SECONDS = 0.03
START_JITTER_SECONDS = 0.5


class Job:
    """Steps that each leave one mark, and would leave two if they were repeated."""

    def __init__(self, project, name, rng):
        self.project = project
        self.name = name
        self.kinds = [rng.choice(["exec", "exec", "edit", "write", "read"]) for _ in range(STEPS)]
        self.batch = rng.choice([1, 3])
        self.model = MODELS[rng.choice(WIRES)]
        project.write(f"{name}/edits", "END\n")
        project.write(f"{name}/commands", "")

    def call(self, step):
        return {
            "exec": ("exec", {"argv": ["sh", "-c", f"echo {step} >> {self.name}/commands; echo did {step}"]}),
            "edit": ("edit", {"path": f"{self.name}/edits", "old": "END", "new": f"{step}\nEND"}),
            "write": ("write", {"path": f"{self.name}/file-{step}", "content": str(step)}),
            "read": ("read", {"path": f"{self.name}/edits"}),
        }[self.kinds[step]]

    def reply(self, request):
        """Like a sensible model, it makes a call again only when told that it did not happen."""
        results, todo = iter(request.results), list(range(STEPS))
        for _ in range(request.turn):
            asked, todo = todo[: self.batch], todo[self.batch :]
            todo = [step for step in asked if _did_not_happen(next(results))] + todo
        return turn(calls=[self.call(step) for step in todo[: self.batch]]) if todo else say("All done.")

    def marks(self, file):
        return sorted(int(line) for line in self.project.read(f"{self.name}/{file}").split() if line != "END")

    def steps_of(self, kind):
        return [step for step in range(STEPS) if self.kinds[step] == kind]

    def next_command(self, run, events):
        if run is None:
            return ["ask", "coder", self.name, "--model", self.model, "--allow", "exec", "--allow", "write"]
        if run.reason != "reconciliation":
            return ["resume", run.id]
        in_doubt = [event.fact for event in events if event.type == "call_started"][-1]
        happened = int(in_doubt.effect.argv[-1].split()[1]) in self.marks("commands")
        return ["reconcile", run.id, "--happened" if happened else "--did-not-happen"]


def _did_not_happen(result):
    return "interrupted" in result and "did happen" not in result


def attempt(project, command, rng, *, kill):
    """Whether the process was killed before it ended."""
    requests = len(project.server.requests) + rng.randint(1, 3)
    with project.start(*command) as process:
        if kill:
            if rng.random() < 0.15:
                time.sleep(rng.uniform(0, START_JITTER_SECONDS))
            else:
                wait_until(lambda: len(project.server.requests) >= requests or process.poll() is not None)
                time.sleep(rng.uniform(0, STEP_JITTER_SECONDS))
            process.kill()
        _, errors = process.communicate(timeout=120)
    assert process.returncode in (0, 4, -signal.SIGKILL), errors
    return process.returncode == -signal.SIGKILL


def test_no_effect_is_repeated_and_no_result_is_lost(project, pytestconfig):
    rng = random.Random(pytestconfig.getoption("--crash-seed"))
    wanted = pytestconfig.getoption("--kills")
    records = Retinue(project.root, environ=project.environ)
    tally = Counter()
    while tally["kills"] < wanted:
        tally["runs"] += 1
        job = Job(project, f"job-{tally['runs']}", rng)
        project.server.script = job.reply
        project.server.requests.clear()
        run, events = None, []
        while run is None or not run.state.ended:
            command = job.next_command(run, events)
            tally[command[-1] if command[0] == "reconcile" else command[0]] += 1
            tally["kills"] += attempt(project, command, rng, kill=tally["kills"] < wanted)
            # A child that is yet to exec holds the run's lock, and a last request may be unread.
            wait_until(lambda: not (project.server.clients or any(x.state.active for x in records.runs(1))))
            run = next((run for run in records.runs(1) if run.title == job.name), None)
            if run:
                earlier, events = events, records.events(run)
                assert events[: len(earlier)] == earlier
                assert [event.seq for event in events] == list(range(1, len(events) + 1))
                with closing(sqlite3.connect(project.state / "ledger.db")) as ledger:
                    assert ledger.execute("PRAGMA integrity_check").fetchall() == [("ok",)]

        assert (run.state, run.output) == ("completed", "All done.")
        assert job.marks("commands") == job.steps_of("exec")
        assert job.marks("edits") == job.steps_of("edit")
        files = {path.name for path in (project.root / job.name).iterdir()}
        assert files == {"commands", "edits", *(f"file-{step}" for step in job.steps_of("write"))}
        final = project.results
        assert all(request.results == final[: len(request.results)] for request in project.server.requests)
        started = [event.fact.call for event in events if event.type == "call_started"]
        finished = [event.fact.result.call for event in events if event.type == "call_finished"]
        assert started == finished == list(dict.fromkeys(started))
        tally["writes settled as not done"] += sum("before it wrote" in result for result in final)
    print(f"\n{dict(tally)}")
