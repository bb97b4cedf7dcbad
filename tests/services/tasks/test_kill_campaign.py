"""Kills a plan at random moments of its work, checks and landing, and carries it on to its end."""

import os
import random
import re
import signal
import subprocess
import time
from collections import Counter
from contextlib import suppress

from retinue import Retinue
from tests.support.project import Project
from tests.support.tasks import BREAK, MEND, make_shop, red_commits, subjects, write_plan
from tests.support.waiting import wait_until

PLAN = ("task", "coder", "--plan", "backlog", "--land", "--jobs", "4")
# Whichever of `left` and `right` lands second has a conflict. Each line can be repeated, but its mark cannot.
ROUNDS = {
    "left": ["echo left > notes", "printf 'left\\nright\\n' > notes"],
    "right": ["echo right > notes", "printf 'left\\nright\\n' > notes"],
    "retry": [BREAK, MEND],
    "later": ["cp retry.log copy"],
}
# A kill follows some number of any events, or the next of one of the short steps.
MOMENTS = ["%", "%", "%", '%"step:clean:%', '%"step:fix:%', '%"rebase:%', '%"move:%', '%"land:%']
MOST_EVENTS = 45
JITTER_SECONDS = 0.04


def descendants(records, run):
    return [each for child in records.children(run) for each in (child, *descendants(records, child))]


def next_command(project, records):
    """A person looks into the worktree to see whether a command that is in doubt has left its mark."""
    plans = [run for run in records.runs(1000) if run.kind == "plan"]
    for run in descendants(records, plans[0]) if plans else ():
        if run.kind == "agent" and run.reason == "reconciliation":
            intent = [event.fact for event in records.events(run) if event.type == "call_started"][-1]
            mark, log = re.search(r"echo (\S+) >> (\S+)$", intent.effect.argv[-1]).groups()
            has_happened = mark in (project.read(f"{run.worktree.path}/{log}") or "")
            return "reconcile", run.id, "--happened" if has_happened else "--did-not-happen"
    return None if plans and plans[0].state.ended else PLAN


def count_events(project, pattern):
    with project.reader() as ledger:
        return (
            ledger.execute("SELECT COUNT(*) FROM events WHERE fact LIKE ?", pattern)[0][0]
            if ledger.cursor()
            else 0
        )


def phases(records):
    """What the tasks were doing when their process died."""
    for run in (run for run in records.runs(1000) if run.kind == "task" and not run.state.ended):
        facts = [event.fact for event in records.events(run)]
        names = [getattr(fact, "step", None) or getattr(fact, "call", "") for fact in facts]
        last = next((name for name in reversed(names) if name), "fix")
        yield "landing" if re.match("rebase|move|land", last) else "work" if "fix" in last else "checks"


def attempt(project, command, rng, *, kills):
    """Return whether the process was killed. Half the time, the git processes that it started die with it."""
    pattern = rng.choice(MOMENTS)
    events = count_events(project, pattern) + (rng.randint(1, MOST_EVENTS) if pattern == "%" else 1)
    with project.start(*command, start_new_session=True) as process:
        if kills:
            wait_until(lambda: process.poll() is not None or count_events(project, pattern) >= events)
            time.sleep(rng.uniform(0, JITTER_SECONDS))
            with suppress(ProcessLookupError):
                (os.killpg if rng.random() < 0.5 else os.kill)(process.pid, signal.SIGKILL)
        output, errors = process.communicate(timeout=120)
    assert process.returncode in (0, 4, -signal.SIGKILL), output + errors
    assert process.returncode != 4 or "may have happened" in output + errors, output + errors
    return process.returncode == -signal.SIGKILL


def test_nothing_is_repeated_lost_or_landed_unchecked(project, tmp_path, pytestconfig):
    rng, tally = random.Random(pytestconfig.getoption("--crash-seed")), Counter()
    wanted = pytestconfig.getoption("--task-kills")
    while tally["kills"] < wanted:
        tally["plans"] += 1
        (folder := tmp_path / f"plan-{tally['plans']}").mkdir()
        shop = make_shop(Project(folder, project.server, prices=project.prices))
        for word, lines in ROUNDS.items():
            shop.server.script[word] = [
                f"{line}; echo {word}-{n} >> {word}.log" for n, line in enumerate(lines)
            ]
        write_plan(shop, left="", right="", retry="", later="after: retry")
        shop.write("test_shop.py", mine := shop.read("test_shop.py") + "# Mine\n")
        records = Retinue(shop.root, environ=shop.environ)
        while command := next_command(shop, records):
            if attempt(shop, command, rng, kills=tally["kills"] < wanted):
                wait_until(lambda records=records: not any(run.state.active for run in records.runs(1000)))
                tally.update(["kills", *set(phases(records))])
            tally["reconciled"] += command != PLAN
        verify(shop, records)
        assert shop.read("test_shop.py") == mine
    print(f"\n{dict(tally)}")


def verify(shop, records):
    assert sorted(subjects(shop)) == sorted(f"Do {word}" for word in ROUNDS) and red_commits(shop) == []
    logs = {word: shop.read(f"{word}.log").split() for word in ROUNDS}
    second = max(("left", "right"), key=lambda word: subjects(shop).index(f"Do {word}"))
    assert logs == {word: [f"{word}-0", *[f"{word}-1"] * (word in (second, "retry"))] for word in ROUNDS}
    assert (shop.read("notes"), shop.read("copy")) == ("left\nright\n", "retry-0\nretry-1\n")
    events = [event for run in records.runs(1000) for event in records.events(run)]
    checked = {event.fact.step for event in events if event.type == "step_finished"}
    assert {f"checks:{commit}" for commit in shop.git("rev-list", "main").split()[:-1]} <= checked
    assert shop.git("status", "--porcelain").splitlines() == [" M test_shop.py", "?? backlog/"]
    assert "-check" not in shop.git("branch") + shop.git("worktree", "list")
    subprocess.run(["git", "fsck", "--no-dangling"], cwd=shop.root, check=True)
