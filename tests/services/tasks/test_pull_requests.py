"""`land --pr`, with the real `gh`."""

import shutil
import threading

import pytest

from tests.support.agents import script, shell
from tests.support.github import serve_github
from tests.support.model_server import say
from tests.support.project import TIMEOUT
from tests.support.tasks import subjects


@pytest.fixture
def github(shop):
    with serve_github(shop) as github:
        yield github


@pytest.fixture
def task(shop, players):
    players["it"] = ["touch one", "touch two", "touch three"]
    return shop.json("task", "coder", "Do it for @someone with ```")


def land(project, task, **options):
    return project.json("land", task["id"], "--pr", **options)


def continued(project, task):
    return project.json("task", "coder", "More", "--continue", task["id"])


def test_a_pull_request_has_the_checked_commit_and_the_report_and_is_opened_once(shop, github, task):
    shop.environ |= {"CLICOLOR_FORCE": "1", "GH_FORCE_TTY": "80"}
    run = land(shop, task)
    (pull,) = github.pulls
    assert (run["pull_request"], run["landed"], run["next"]) == (pull["url"], False, None)
    assert (pull["title"], pull["baseRefName"], pull["head"]) == (task["subject"], "main", task["branch"])
    assert github.branches()[task["branch"]] == task["commit"] and subjects(shop) == []
    lines = [" ".join(line.split()) for line in pull["body"].splitlines()]
    assert (lines[:2], lines[-1]) == (["````text", "This does it."], "````") and "check test passed" in lines
    assert land(shop, task)["pull_request"] == pull["url"] and github.pulls == [pull]
    assert shop.json("land", "--all") == []


@pytest.mark.parametrize("keeps_tracking_branches", [True, False])
def test_a_continued_task_replaces_its_own_commit_and_never_another_persons(
    shop, github, task, keeps_tracking_branches
):
    if not keeps_tracking_branches:
        shop.git("remote", "set-branches", "origin", "main")
    branch = task["branch"]
    land(shop, task)
    second = continued(shop, task)["commit"]
    land(shop, task)
    assert (github.branches()[branch], len(github.pulls)) == (second, 1)

    theirs = shop.git("commit-tree", "-p", second, "-m", "Theirs", f"{second}^{{tree}}").strip()
    shop.git("push", "--quiet", "origin", f"{theirs}:refs/heads/{branch}")
    continued(shop, task)
    run = land(shop, task, code=1)
    assert (run["reason"], github.branches()[branch]) == ("not_landed", theirs)
    assert f"Someone else has pushed {theirs[:12]}" in run["detail"]


def test_a_merged_pull_request_is_not_opened_again(shop, github, task):
    land(shop, task)
    github.pulls[0]["state"] = "MERGED"
    shop.git("push", "--quiet", "origin", f":{task['branch']}")
    assert "/pull/1, is merged" in land(shop, task, code=1)["detail"]
    assert (len(github.pulls), list(github.branches())) == (1, ["main"])


def test_from_a_fork_the_pull_request_goes_to_its_parent(shop, github, task):
    github.add_remote("upstream", "them")
    land(shop, task)
    assert [(pull["repositoryId"], pull["head"]) for pull in github.pulls] == [
        ("them", f"me:{task['branch']}")
    ]


def test_the_users_unpushed_commits_are_not_published_with_a_task(shop, github, players):
    shop.write("private", "Not yet")
    shop.commit()
    private = shop.git("rev-parse", "HEAD").strip()
    players["it"] = ["touch one"]
    task = shop.json("task", "coder", "Do it")
    run = land(shop, task, code=1)
    assert private[:12] in run["detail"] and (list(github.branches()), github.pulls) == (["main"], [])
    shop.git("push", "--quiet", "origin", "main")
    assert land(shop, task)["pull_request"] == github.pulls[0]["url"]


def test_a_task_may_build_on_the_pull_request_of_another(shop, github, task):
    shop.git("remote", "set-branches", "origin", "main")
    shop.server.script["more"] = ["touch more"]
    later = shop.json("task", "coder", "Do more", "--after", task["id"])
    assert task["commit"][:12] in land(shop, later, code=1)["detail"]
    addresses = [land(shop, each)["pull_request"] for each in (task, later)]
    assert addresses == [pull["url"] for pull in github.pulls]


def test_without_a_remote_or_gh_nothing_starts(shop, github, task):
    shop.git("remote", "remove", "origin")
    assert land(shop, task, code=2)["error"]["code"] == "no_remote"
    (programs := shop.home / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    shop.environ["PATH"] = str(programs)
    assert land(shop, task, code=2)["error"]["code"] == "program_missing"
    assert shop.json("show", "last")["id"] == task["id"]


@pytest.mark.parametrize(
    ("operation", "is_pushed"), [("PullRequestList", False), ("PullRequestCreate", True)]
)
def test_a_failure_of_gh_is_told_and_the_command_can_be_repeated(shop, github, task, operation, is_pushed):
    github.before[operation] = lambda: "Not today"
    run = land(shop, task, code=1)
    assert (run["reason"], run["result"], run["pull_request"]) == ("not_landed", "verified", None)
    assert "Not today" in run["detail"]
    assert (task["branch"] in github.branches(), "is pushed" in run["detail"]) == (is_pushed, is_pushed)
    github.before.clear()
    assert land(shop, task)["pull_request"] == github.pulls[0]["url"]


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_kill_around_the_creation_leaves_one_pull_request(shop, github, task, moment):
    reached, killed = threading.Event(), threading.Event()

    def hold():
        reached.set()
        killed.wait(TIMEOUT)
        return "Cut off"

    getattr(github, moment)["PullRequestCreate"] = hold
    with shop.start("land", task["id"], "--pr"):
        assert reached.wait(TIMEOUT)
    killed.set()
    getattr(github, moment).clear()
    assert github.branches()[task["branch"]] == task["commit"]
    run = shop.json("resume", "last")
    assert [pull["url"] for pull in github.pulls] == [run["pull_request"]]


def test_the_work_of_ask_gets_one_pull_request_too(shop, github):
    shop.server.script = script(shell("coder", "touch new"), say("Done."))
    asked = shop.json("ask", "coder", "Add a file", "--worktree", "--allow", "exec", "--allow", "write")
    addresses = [land(shop, asked)["pull_request"] for _ in range(2)]
    assert addresses == [pull["url"] for pull in github.pulls] * 2
