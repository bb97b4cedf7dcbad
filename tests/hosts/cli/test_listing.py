"""The filters of `retinue runs`, and `retinue cost`, on SQLite and on PostgreSQL."""

import random
import time
from collections import Counter
from contextlib import closing
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from retinue import Retinue, UsageError
from retinue.config.workspace import Workspace
from retinue.core.runs.events import StateChanged
from retinue.core.runs.run import Reason, State
from retinue.ledger.writer import Ledger
from retinue.services.history.periods import start_of
from tests.support.agents import install, script, shell
from tests.support.ledgers import create
from tests.support.model_server import call, error, say


@pytest.fixture(params=["sqlite", "postgresql"])
def ledger(project, request):
    if request.param == "postgresql":
        project.share_ledger(request.getfixturevalue("postgresql").new_database())
    with closing(Ledger(project.state, project.address)) as ledger:
        yield ledger


def store(project, ledger, name, *changes, prompt="Hi", output=None, **fields):
    with create(ledger, name, prompt=prompt, workspace=Workspace(project.root).id, **fields) as claim:
        ledger.record(claim, *changes, output=output)


def ended(reason, detail=None):
    return StateChanged(State.RUNNING), StateChanged(reason.state, reason, detail)


def listed(project, *flags):
    return [run["id"] for run in project.json("runs", *flags)]


def test_filters_go_by_the_true_state_and_combine(project, ledger):
    store(project, ledger, "old", *ended(Reason.MODEL_ERROR))
    store(project, ledger, "died", StateChanged(State.RUNNING))
    store(project, ledger, "done", *ended(Reason.ANSWERED), agent="coder")
    store(project, ledger, "failed", *ended(Reason.MODEL_ERROR), agent="coder")
    store(project, ledger, "queued", queued=True)
    with ledger.change():
        ledger.execute("UPDATE runs SET ended = '2020-01-01T00:00:00.000+00:00' WHERE id = 'old'")
    with create(ledger, "alive", workspace=Workspace(project.root).id) as claim:
        ledger.record(claim, StateChanged(State.RUNNING))
        assert listed(project, "--state", "running") == ["alive"]
        assert listed(project, "--state", "waiting") == listed(project, "--needs-me") == ["died"]
        assert listed(project, "--state", "failed", "--state", "queued") == ["queued", "failed", "old"]
        assert listed(project, "--since", "1h") == ["alive", "queued", "failed", "done", "died"]
    assert listed(project, "--agent", "coder", "--state", "failed") == ["failed"]
    assert listed(project, "--state", "waiting", "--limit", "1") == ["alive"]
    assert "stops at 1 run" in project.run("runs", "--state", "failed", "--limit", "1", "--json").stderr
    assert project.run("runs", "--state", "failed", "--limit", "2").stderr == ""
    assert project.run("runs", "--agent", "nobody").stderr == "No run matches.\n"
    project.run("runs", "--state", "failed", "prune", "--older-than", "0", code=2)


def test_grep_finds_plain_text_in_any_case_anywhere_in_a_run(project, ledger):
    prompt = "Words. " * 1000 + 'Die STRASSE in\n  Örebro: 100% "a_b" OR 数据库\0x'
    store(project, ledger, "prompt", prompt=prompt)
    store(project, ledger, "answer", *ended(Reason.ANSWERED), output="ΟΔΌΣ")
    store(project, ledger, "failure", *ended(Reason.MODEL_ERROR, "No such model."))
    found = ["straße in örebro", "O\u0308REBRO", '% "a_b" or', "数据", "库", "X"]
    missed = ["1%0", "w_rds", "w.rds", "words*", "据数", "hi no such", "\udcff"]
    expected = {text: ["prompt"] for text in found} | {text: [] for text in missed}
    expected |= {"οδός": ["answer"], "SUCH MODEL": ["failure"]}
    assert {text: listed(project, "--grep", text) for text in expected} == expected


def test_grep_agrees_with_a_plain_search_also_after_pruning(project, ledger):
    chance = random.Random(1)

    def text(length):
        return "".join(chance.choices("abAB é'\"%*数", k=length))

    prompts = {f"run{number}": f"a{text(30)}" for number in range(30)}
    for number, (name, prompt) in enumerate(prompts.items()):
        store(project, ledger, name, *(ended(Reason.ANSWERED) if number % 2 else ()), prompt=prompt)
    client = Retinue(project.root, environ=project.environ)
    for kept in (prompts, dict(list(prompts.items())[::2])):
        for sought in filter(None, (" ".join(text(chance.randint(1, 4)).split()) for _ in range(40))):
            found = {name for name, each in kept.items() if sought.lower() in " ".join(each.lower().split())}
            assert {run.id for run in client.runs(grep=sought)} == found, sought
        project.run("runs", "prune", "--older-than", "0")
    assert len(ledger.execute("SELECT 1 FROM texts")) == 15


def spend(ledger, **row):
    row = {"run": f"r{random.random()}", "quarter": int(time.time()) // 900 * 900, "payer": "key"} | row
    row = {"agent": "coder", "model": "m", "input_tokens": 100, "output_tokens": 10, "cached_tokens": 0} | row
    row = {"cost": 0, "estimated_cost": 0, "unpriced_tokens": 0} | row
    with ledger.change(durable=False):
        marks = ", ".join("?" * len(row))
        ledger.execute(f"INSERT INTO spending ({', '.join(row)}) VALUES ({marks})", *row.values())


@pytest.mark.parametrize("zone", ["America/Santiago", "Asia/Kathmandu"])
def test_cost_goes_by_local_days_of_any_length(project, ledger, zone):
    chance, expected = random.Random(2), Counter()
    for start in (datetime(2024, 4, 5, tzinfo=UTC), datetime(2024, 9, 6, tzinfo=UTC)):  # Santiago's changes
        for hours in range(0, 96 * 4, 3):
            moment, agent = start + timedelta(hours=hours / 4), chance.choice("ab")
            spend(ledger, workspace="w", quarter=int(moment.timestamp()), agent=agent, cost=1)
            expected[str(moment.astimezone(ZoneInfo(zone)).date()), agent] += 1
    found = project.json("cost", "--all", "--by", "day,agent", env=project.environ | {"TZ": zone})
    assert [((row["day"], row["agent"]), row["cost"]) for row in found["rows"]] == sorted(expected.items())
    assert found["total"]["cost"] == expected.total()


def test_cost_keeps_apart_what_is_billed_covered_estimated_and_unpriced(project, ledger):
    here = Workspace(project.root).id
    spend(ledger, workspace=here, model="guessed", cost=2, estimated_cost=0.5)
    spend(ledger, workspace=here, model="login", payer="login", cost=7)
    spend(ledger, workspace=here, model="new", unpriced_tokens=110)
    spend(ledger, workspace=here, model="old", payer="", cost=1, quarter=900)
    spend(ledger, workspace="other", model="old", cost=40)
    assert [line.split() for line in project.run("cost", "--by", "model").stdout.splitlines()[1:]] == [
        ["guessed", "100", "0", "10", "~$2.00"],
        ["login", "100", "0", "10", "$0.00", "$7.00"],
        ["new", "100", "0", "10", "110", "unpriced", "tokens"],
        ["old", "100", "0", "10", "$1.00"],
        ["total", "400", "0", "40", "~$3.00", "+", "110", "unpriced", "tokens", "$7.00"],
    ]
    assert project.json("cost", "--since", "1h")["total"]["cost"] == 2
    assert sorted(row["cost"] for row in project.json("cost", "--by", "workspace")["rows"]) == [3, 40]
    assert "~$2.00 billed, 110 unpriced tokens, $7.00 by login" in project.run("report").stdout
    assert "Did you mean `model`?" in project.run("cost", "--by", "modle", code=2).stderr


def test_a_run_whose_calls_were_denied_says_so_everywhere(project):
    project.server.script = lambda request: (
        say("Done.") if request.turn else call("exec", argv=["touch", "x"])
    )
    assert "1 call denied" in project.run("ask", "coder", "Go", "--unattended").stderr
    project.run("ask", "coder", "Go", "--unattended", "--queue")
    assert "1 call denied" in project.run("worker", "--until-empty").stderr
    assert [run["denied_calls"] for run in project.json("runs")] == [1, 1]
    assert project.run("runs").stdout.count("completed, 1 call denied") == 2
    assert "2 calls denied" in project.run("report").stdout.splitlines()[0]
    shown = project.run("show", "last").stdout.split("\n\n")[0]
    assert "denied     1 call" in shown and "touch x" in shown
    project.server.script = lambda request: error(400, "No.")
    assert "denied" not in project.run("ask", "coder", "Go", code=1).stderr


def test_a_programs_denied_calls_count_too(project):
    install(project, "claude")
    project.server.script = script(shell("claude", "touch x"), say("Done."))
    run = project.json("ask", "claude", "Go", "--unattended")
    assert (run["state"], run["denied_calls"], project.read("x")) == ("completed", 1, None)
    assert f"model      {run['real_model']}, billed to a key" in project.run("show", "last").stdout


@pytest.mark.parametrize("since", ["", "soon", "12", "-1h", "1e9h", "25:00", "9999-01-01", "9" * 400 + "d"])
def test_a_period_that_makes_no_sense_is_refused(since):
    with pytest.raises(UsageError):
        start_of(since)


@pytest.mark.parametrize(
    ("since", "least", "most"),
    [("90m", 1.5, 1.51), ("2d", 48, 48.01), ("yesterday", 23, 49), ("23:59", 0, 25)],
)
def test_a_period_starts_so_many_hours_ago(since, least, most):
    start = start_of(since)
    assert least <= (datetime.now(UTC) - start) / timedelta(hours=1) <= most
