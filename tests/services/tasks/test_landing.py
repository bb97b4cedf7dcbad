import os
import subprocess

import pytest

from tests.support.agents import script, shell
from tests.support.model_server import say
from tests.support.tasks import BREAK, MEND, make_shop, subjects

USES_NAME = "printf 'import shop\\nassert shop.NAME\\n' > test_name.py"
RENAMES = "sed -i s/NAME/TITLE/ shop.py"


def verified(project, word, *steps, flags=()):
    project.server.script[word] = steps
    return project.json("task", "coder", f"Do {word}", *flags)


def test_tasks_land_one_on_another_and_uncommitted_work_stays(shop):
    runs = [verified(shop, word, f"echo {word} > {word}") for word in ("one", "two")]
    shop.write("staged", "mine")
    shop.git("add", "staged")
    shop.write("shop.py", "broken, and mine")
    landed = shop.json("land", "--all")
    assert [(each["landed"], each["conversation"]) for each in landed] == [(True, run["id"]) for run in runs]
    assert (
        subjects(shop) == ["Do one", "Do two"]
        and shop.git("rev-parse", "main").strip() == landed[1]["commit"]
    )
    assert shop.git("status", "--porcelain").splitlines() == [" M shop.py", "A  staged"]
    assert (shop.read("two"), shop.read("shop.py")) == ("two\n", "broken, and mine")
    assert shop.json("land", runs[0]["id"], code=5)["error"]["code"] == "already_landed"
    assert "+one" not in shop.run("show", landed[1]["id"], "--patch").stdout
    assert "rebased or landed" in shop.run("undo", runs[0]["id"], code=5).stderr
    assert not os.path.exists(runs[0]["worktree"]["path"])
    assert len(shop.json("runs", "prune", "--older-than", "0")["worktrees"]) == 2
    assert shop.git("for-each-ref", "--format=%(refname)") == "refs/heads/main\n"


@pytest.mark.parametrize("mine", ["edited", "deleted", "untracked", "ignored"])
def test_a_task_does_not_land_on_what_the_user_has_not_committed(shop, mine):
    name = {"untracked": "new", "ignored": "new.local"}.get(mine, "shop.py")
    shop.git("config", "merge.autoStash", "true")
    verified(shop, "one", f"echo '# more' >> {name}; git add -f {name}; git commit -qm Mine")
    file = shop.write(name, "mine")
    if mine == "deleted":
        file.unlink()
    run = shop.json("land", "last", code=1)
    assert (run["result"], run["landed"], run["reason"]) == ("verified", False, "not_landed")
    assert name in run["detail"] and subjects(shop) == []
    assert shop.read(name) == (None if mine == "deleted" else "mine")
    file.unlink(missing_ok=True)
    shop.git("checkout", "--quiet", ".")
    shop.run("land", "last")


def test_a_conflict_goes_back_to_the_agent_and_markers_never_land(shop, players):
    resolve = "printf 'one\\ntwo\\n' > notes"
    first = verified(shop, "one", "echo one > notes")
    second = verified(shop, "two", "echo two > notes", "cat notes", resolve)
    shop.run("land", first["id"])
    run = shop.json("land", second["id"])
    _, conflict, markers = players.prompts["two"]
    assert "Merge conflict in notes" in conflict and "conflict markers in notes" in markers
    assert (run["attempts"], shop.read("notes"), subjects(shop)) == (3, "one\ntwo\n", ["Do one", "Do two"])
    assert shop.git("for-each-ref", "--format=%(objectname)", "refs/retinue").split() == [second["commit"]]


@pytest.mark.parametrize("fix", ["sed -i s/NAME/TITLE/ test_name.py", None])
def test_a_pair_that_passes_alone_and_fails_together_goes_back(shop, players, fix):
    verified(shop, "one", RENAMES)
    verified(shop, "two", USES_NAME, fix)
    _, run = shop.json("land", "--all", code=int(not fix))
    assert (
        "together they fail" in players.prompts["two"][1]
        and "no attribute 'NAME'" in players.prompts["two"][1]
    )
    assert (run["result"], subjects(shop)) == (
        ("verified", ["Do one", "Do two"]) if fix else ("failing", ["Do one"])
    )


def test_a_target_that_moves_during_the_checks_is_checked_again(shop, players):
    def meanwhile(request):
        if not request.results:
            shop.write("mine", "")
            shop.commit()
        return ["touch new"]

    players["it"] = meanwhile
    run = shop.json("task", "coder", "Do it", "--land")
    checked = [
        event["step"] for event in shop.events(type="step_started") if event["step"].startswith("checks:")
    ]
    assert (
        len(checked) == 2 and checked[1] == f"checks:{run['commit']}" and subjects(shop) == ["Start", "Do it"]
    )


def test_a_conflict_without_markers_that_the_agent_leaves_is_flagged(shop):
    verified(shop, "one", "printf '\\0mine' > picture; touch new", None)
    shop.write("picture", b"\0theirs")
    shop.commit()
    run = shop.json("land", "last", code=1)
    assert [(flag["kind"], flag["path"]) for flag in run["flags"]] == [("unresolved_conflict", "picture")]


def test_an_edit_that_switches_off_the_targets_new_test_is_flagged(project):
    project.write("check.sh", "python -m unittest -q")
    shop = make_shop(project, 'test = "sh check.sh"')
    verified(shop, "one", f"{RENAMES}; echo 'python -m unittest -q test_shop' > check.sh")
    subprocess.run(USES_NAME, shell=True, cwd=shop.root, check=True)
    shop.commit()
    assert shop.json("land", "last", code=1)["result"] == "flagged"


@pytest.mark.parametrize("taking", ["merge", "cherry-pick"])
def test_work_after_a_merge_by_hand_still_lands(shop, taking):
    run = verified(shop, "one", "touch one", "touch two")
    shop.write("mine", "")
    shop.commit()
    shop.git(taking, run["branch"])
    shop.run("land", "last", code=5)
    shop.run("task", "coder", "More", "--continue", "last")
    shop.run("land", "last")
    assert shop.read("two") == ""


def test_a_task_lands_again_after_the_user_has_taken_it_off(shop):
    verified(shop, "one", "touch one", flags=("--land",))
    shop.git("reset", "--quiet", "--hard", "HEAD~")
    assert shop.json("land", "last")["landed"] and subjects(shop) == ["Do one"]


def test_a_base_that_is_a_branch_is_the_target(shop):
    shop.git("branch", "other")
    verified(shop, "one", "touch new", flags=("--base", "other", "--land"))
    assert (subjects(shop, "other"), subjects(shop), shop.read("new")) == (["Do one"], [], None)


def test_an_edit_of_the_branch_is_judged_before_it_lands(shop):
    run = verified(shop, "one", "touch new", None)
    subprocess.run(BREAK, shell=True, cwd=run["worktree"]["path"], check=True)
    assert shop.json("land", "last", code=1)["result"] == "failing" and subjects(shop) == []


def test_a_task_starts_from_the_work_that_it_comes_after_and_lands_after_it(shop, players):
    first = verified(shop, "one", "echo one > one")
    second = verified(shop, "two", "cp one two", flags=("--after", first["id"]))
    assert (
        second["diff_size"]["files"] == 1
        and "which has not landed" in shop.json("land", "last", code=1)["detail"]
    )
    shop.run("land", second["id"], first["id"])
    assert (subjects(shop), shop.read("two")) == (["Do one", "Do two"], "one\n")
    players["bad"], players["three"] = [BREAK], ["touch three"]
    shop.run("task", "coder", "Do bad", code=1)
    assert "is not verified" in shop.json("task", "coder", "Do three", "--after", "last", code=1)["detail"]
    assert "three" not in players.prompts
    bad, waiting = (run["id"] for run in shop.json("runs")[::-1] if run["title"] in ("Do bad", "Do three"))
    players["bad"], players["three"] = [BREAK] * 3 + [f"{MEND}; touch mended"], ["cp mended three"]
    shop.run("task", "coder", "Again", "--continue", bad)
    assert shop.json("task", "coder", "Again", "--continue", waiting)["result"] == "verified"


def test_a_landed_task_can_be_continued(shop):
    verified(shop, "one", "touch one", "touch two", flags=("--land",))
    shop.run("task", "coder", "Add another", "--continue", "last", "--land")
    assert subjects(shop) == ["Do one", "Add another"]


def test_the_work_of_ask_in_a_worktree_is_checked_and_landed(shop):
    shop.server.script = script(shell("coder", "touch new"), say("Done."))
    asked = shop.run("ask", "coder", "Add a file", "--worktree", "--allow", "exec", "--allow", "write")
    assert "retinue land" in asked.stderr and "git merge" not in asked.stderr
    first = shop.json("show", "last")["id"]
    shop.run("discard", "last")
    assert shop.json("land", "last")["checks"][0]["passed"] and subjects(shop) == ["Add a file"]
    shop.run("land", first, code=5)


def test_discard_frees_the_worktree_and_branch_and_can_be_taken_back(shop):
    run = verified(shop, "one", "touch new result.local")
    assert "result.local" in shop.run("discard", "last", code=1).stderr
    shop.write(f"{run['worktree']['path']}/by-hand", "")
    (discarded,) = shop.json("discard", "last", "--delete-ignored")["discarded"]
    assert not os.path.exists(run["worktree"]["path"]) and shop.git("branch").split() == ["*", "main"]
    assert shop.git("diff", "--name-only", "main", discarded["ref"]).split() == ["by-hand", "new"]
    assert shop.json("land", "--all") == [] and shop.json("discard", "last") == {"discarded": []}
    shop.run("land", "last")
    assert shop.read("by-hand") == "" and subjects(shop) == ["Do one"]


def test_nothing_is_pushed(shop):
    shop.git("clone", "--quiet", "--bare", ".", "../origin")
    shop.git("remote", "add", "origin", "../origin")
    before = shop.git("ls-remote", "origin")
    verified(shop, "one", "touch new", flags=("--land",))
    assert shop.git("ls-remote", "origin") == before


def test_the_agent_of_a_task_is_not_landed_without_it(shop, players):
    players["it"], players.reviews = ["touch new"], [{"verdict": "reject"}]
    run = shop.json("task", "coder", "Do it", "--review", "reviewer", "--attempts", "1", code=1)
    author = shop.json("show", run["id"])["children"][0]["id"]
    assert "retinue land" not in shop.run("show", author).stdout
    assert shop.json("land", author, code=5)["error"]["code"] == "wrong_state" and subjects(shop) == []
