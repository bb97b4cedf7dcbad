"""`retinue report` after a night of tasks."""

import shlex
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from markdown_it import MarkdownIt

from retinue import Retinue
from retinue.config.workspace import Workspace
from retinue.core.runs.events import StateChanged
from retinue.core.runs.holds import Hold, HoldKind
from retinue.core.runs.run import Reason, State
from retinue.ledger.writer import Ledger
from retinue.services.history.report import HEADINGS
from tests.support.ledgers import create
from tests.support.model_server import error, say, turn
from tests.support.project import finish
from tests.support.tasks import BREAK, GUT, write_plan
from tests.support.waiting import wait_until


def standing(project, *flags):
    """Each item's heading and status, by its task's name or its title."""
    report = project.json("report", *flags)
    items = [(heading, item) for heading in HEADINGS for item in report[heading]]
    found = {
        ",".join(sorted(item["names"])) or item["title"]: (heading, item["status"]) for heading, item in items
    }
    assert len(found) == len(items), "something is listed twice"
    return found


def follow(project, heading, name, **options):
    """Run the command that the report gives for a task."""
    [item] = [each for each in project.json("report")[heading] if name in (*each["names"], each["title"])]
    return project.run(*shlex.split(item["next"])[1:], **options)


def make_old(project):
    with closing(Ledger(project.state, project.address)) as ledger, ledger.change():
        ledger.execute("UPDATE runs SET ended = '2020-01-01T00:00:00.000+00:00' WHERE ended IS NOT NULL")


def test_a_plans_tasks_are_shown_once_as_they_now_stand(shop, players):
    shop.configure('[policy]\ndeny = ["exec rm"]')
    denied = turn(calls=[("exec", {"argv": ["rm", "shop.py"]}), ("exec", {"argv": ["touch", "good"]})])
    players |= {"good": [denied], "bad": [BREAK], "next": ["touch next"], "sly": [GUT]}
    players["unsure"] = [
        turn(calls=[("ask_user", {"question": "Which one?"}), ("exec", {"argv": ["touch", "unsure"]})])
    ]
    write_plan(shop, good="", bad="attempts: 1", next="after: [bad]", sly="", unsure="")
    shop.run("task", "coder", "--plan", "backlog", "--land", code=4)
    assert standing(shop) == {
        "unsure": ("needs_you", "input"),
        "sly": ("needs_you", "flagged"),
        "bad": ("failed", "failing"),
        "next": ("failed", "skipped"),
        "good": ("landed", "landed"),
    }
    text = shop.run("report").stdout
    assert "asks: Which one?" in text and "FAIL: test_total" in text and "changed test test_shop.py" in text
    assert "1 call denied" in next(line for line in text.splitlines() if "good:" in line)
    assert [run["title"] for run in shop.json("runs", "--needs-me")] == ["Do unsure", "Do sly"]

    follow(shop, "needs_you", "unsure", code=1)
    players["bad"] = ["touch bad"]
    shop.run("discard", shop.json("report")["needs_you"][0]["run"])
    assert standing(shop)["sly"] == ("finished", "discarded")
    shop.run("task", "coder", "--plan", "backlog", "--land", code=1)
    follow(shop, "needs_you", "sly")
    assert standing(shop) == dict.fromkeys(players, ("landed", "landed"))
    make_old(shop)
    assert standing(shop) == {}


def test_ready_is_what_land_would_take_however_old(shop, players):
    players |= {word: [f"touch {word}"] for word in ("merged", "copied", "deleted", "kept", "best")}
    tasks = {word: shop.json("task", "coder", f"Do {word}") for word in list(players)[:4]}
    shop.run("task", "coder", "Do best", "--best-of", "2")
    shop.git("merge", "--quiet", tasks["merged"]["branch"])
    shop.git("cherry-pick", tasks["copied"]["commit"])
    shop.git("update-ref", "-d", f"refs/heads/{tasks['deleted']['branch']}")
    ready = dict.fromkeys(["Do kept", "Do best"], ("ready", "verified"))
    merged = dict.fromkeys(["Do merged", "Do copied"], ("landed", "merged"))
    assert standing(shop) == ready | merged | {"Do deleted": ("finished", "deleted")}
    make_old(shop)
    assert standing(shop) == ready
    assert shop.json("report", cwd=shop.home)["ready"] == []
    assert shop.json("report", "--all", cwd=shop.home)["ready"][0]["next"].startswith(f"cd {shop.root} && ")
    follow(shop, "ready", "Do best")
    assert [task["subject"] for task in shop.json("land", "--all")] == ["Do kept"]
    assert standing(shop) == dict.fromkeys(ready, ("landed", "landed"))
    kept = next(
        item for item in Retinue(shop.root, environ=shop.environ).report().landed if "kept" in item.title
    )
    assert kept.usage.cost == tasks["kept"]["cost"] > 0


def test_a_plan_whose_process_died_is_one_line(shop, players):
    players |= {word: ["sleep 600"] for word in ("one", "two", "wait")}
    write_plan(shop, one="", two="", wait="")
    with shop.start("task", "coder", "--plan", "backlog", "--jobs", "2") as process:
        shop.wait_for_requests(2)
        working = dict.fromkeys(["one", "two"], ("under_way", "running"))
        pending = {"wait": ("under_way", "pending")}
        assert standing(shop) == working | pending
        process.kill()
        process.wait()
    wait_until(lambda: standing(shop) == {"The plan in backlog": ("needs_you", "interrupted")} | pending)
    shop.run("cancel", "last")


def test_tasks_that_sleep_or_lack_a_key_are_one_line(shop, players):
    players |= {word: [f"touch {word}"] for word in ("one", "two")}
    write_plan(shop, one="", two="")
    shop.server.script = [error(429, "Quota reached", {"retry-after": 18000})]
    with shop.start("task", "coder", "--plan", "backlog", "--land") as process:
        wait_until(lambda: sum(bool(run["hold"]) for run in shop.json("runs")) == 2)
        assert standing(shop) == {"one,two": ("under_way", "held")}
        assert "asleep until" in shop.run("report").stdout
        shop.run("cancel", "last")
        process.wait()

    shop.server.script = [error(401, "Incorrect API key")]
    shop.run("task", "coder", "--plan", "backlog", "--land", "--queue")
    shop.run("worker", "--until-empty", code=4)
    assert standing(shop) == {"one,two": ("needs_you", "held")}
    [held] = shop.json("report")["needs_you"]
    assert held["next"] == "retinue worker" and "Its child" not in held["detail"]
    shop.server.script = players
    shop.run("worker", "--until-empty")
    assert standing(shop) == dict.fromkeys(players, ("landed", "landed"))
    spent = sum(run["usage"]["cost"] for run in shop.json("runs") if run["kind"] == "plan")
    assert shop.json("report")["cost"]["cost"] == shop.json("cost")["total"]["cost"] == pytest.approx(spent)
    assert spent > 0


def test_a_failure_that_was_retried_is_gone(project):
    project.server.script = [error(400, "No such thing")]
    project.run("ask", "scout", "Go", "--key", "k", code=1)
    assert "No such thing" in project.json("report")["failed"][0]["detail"]
    project.server.script = [say("Done.")]
    project.run("ask", "scout", "Go", "--key", "k")
    assert standing(project) == {"Go": ("finished", "completed")}


def test_many_runs_fit_one_screen_and_their_text_stays_text(project):
    hostile = "\x1b[2J<img src=x> [a](b) `` @you\n# 見出し" + "長" * 200
    until = datetime.now(UTC) + timedelta(hours=3)
    holds = [Hold(HoldKind.QUOTA, until, "a"), Hold(HoldKind.ACCOUNT, None, "b")]
    with closing(Ledger(project.state, project.address)) as ledger:
        for number in range(90):
            hold = holds[number % 2] if number < 60 else None
            fields = {"workspace": Workspace(project.root).id, "title": hostile[:100], "queued": True}
            with create(ledger, f"{number:08}", **fields) as claim:
                stop = StateChanged(State.QUEUED, None, "Fix the key.", hold)
                ends = StateChanged(State.FAILED, Reason.MODEL_ERROR, hostile)
                ledger.record(
                    claim, StateChanged(State.WAITING), stop if hold else StateChanged(State.RUNNING)
                )
                ledger.record(claim, *([] if hold else [ends]))
    report = project.json("report")
    assert [len(report[name]) for name in ("needs_you", "under_way", "failed")] == [1, 1, 30]
    assert len(report["needs_you"][0]["runs"]) == len(project.json("runs", "--needs-me")) == 30

    project.environ |= {"LINES": "24", "COLUMNS": "80"}
    terminal = project.terminal("report")
    finish(terminal)
    screen = terminal.before.splitlines()
    assert len(screen) < 24 and max(len(line) + line.count("長") for line in screen) <= 80
    assert "\x1b" not in terminal.before and f"asleep until {until.astimezone():%H:%M}" in terminal.before
    shown = terminal.before.count("scout:")
    assert f"Failed (30): {30 - shown} not shown; to see all, add --full" in screen
    assert project.run("report", "--full").stdout.count("scout:") == 30

    tokens = MarkdownIt().parse(project.run("report", "--markdown").stdout)
    assert {child.type for token in tokens for child in token.children or ()} == {"text", "code_inline"}
    assert sum(token.type == "heading_open" for token in tokens) == 3
