import json
import subprocess

import pytest

from tests.support.agents import PROVIDERS, install
from tests.support.model_server import call, say
from tests.support.tasks import BREAK, GUT, MEND, make_shop, subjects


def task(project, *flags, agent="coder", **options):
    return project.json("task", agent, "Do it", *flags, **options)


@pytest.mark.parametrize("agent", ["coder", *PROVIDERS])
def test_a_failure_goes_back_into_the_conversation_until_the_work_is_verified(shop, players, agent):
    install(shop, agent)
    players["it"] = [f"{BREAK}; echo new > new", MEND]
    run = task(shop, agent=agent)
    assert {name: run[name] for name in ("state", "result", "attempts", "landed", "diff_size", "next")} == {
        "state": "completed",
        "result": "verified",
        "attempts": 2,
        "landed": False,
        "diff_size": {"files": 1, "added": 1, "removed": 0},
        "next": f"retinue land {run['id'][:8]}",
    }
    first, second = players.prompts["it"]
    assert "python -m unittest -q" in first and "AssertionError: 2 != 3" in second
    assert shop.git("rev-parse", run["branch"]).strip() == run["commit"]
    assert shop.git("log", "-1", "--format=%B", run["branch"]).split("\n\n")[:3] == [
        "Do it",
        "This does it.",
        f"Retinue-Run: {run['id']}",
    ]
    assert (subjects(shop), shop.git("status", "--porcelain")) == ([], "")
    assert shop.git("branch", "--format=%(refname:short)").split() == ["main", run["branch"]]


def test_the_screen_gives_the_result_and_the_next_command(shop, players):
    players["it"] = [BREAK]
    done = shop.run("task", "coder", "Do it", "--attempts", "2", code=1)
    lines = [" ".join(line.split()) for line in done.stdout.splitlines()]
    name = shop.json("show", "last")["id"][:8]
    assert lines[:4] == [
        "failing: Do it",
        f"change 1 file, +1 -1, on retinue/{name}",
        "check test failed",
        "attempts 2, by coder",
    ]
    assert lines[4].startswith("cost $0.") and "AssertionError: 2 != 3" in lines
    assert (
        lines[-1] == f"Next: retinue task coder PROMPT --continue {name}" and "git merge" not in done.stderr
    )


def test_a_task_is_continued_with_its_checks_and_its_conversation(shop, players):
    players["it"] = [BREAK, f"{MEND}; touch wanted"]
    first = task(shop, "--attempts", "1", "--check", "test -e wanted", code=1)
    run = shop.json("task", "coder", "Once more", "--continue", "last", "--land")
    assert (run["conversation"], run["attempts"], len(run["checks"])) == (first["id"], 2, 2)
    assert subjects(shop) == ["Do it"] and players.prompts["it"][1].startswith("Once more")
    assert (
        "retinue task coder PROMPT --continue"
        in shop.run("ask", "coder", "Hi", "--continue", "last", code=2).stderr
    )


def test_no_change_and_no_checks_are_not_success(shop, players):
    players["it"] = [None]
    assert [task(shop, code=1)[name] for name in ("result", "attempts")] == ["unchanged", 1]
    shop.write("retinue.toml", "")
    players["it"] = ["touch new"]
    assert task(shop, code=1)["result"] == "unchecked"
    assert task(shop, "--land", code=2)["error"]["code"] == "no_checks"
    assert shop.json("land", "last", code=2)["error"]["code"] == "no_checks"


def test_checks_see_neither_ignored_files_nor_later_settings(shop, players):
    def meanwhile(_):
        shop.write("retinue.toml", '[checks]\ntest = "true"')
        return ["echo 'RATE = 1' > rate.local; echo 'open(\"rate.local\")' >> shop.py; python -m unittest -q"]

    players["it"] = meanwhile
    run = task(shop, "--attempts", "1", code=1)
    assert "OK" in shop.results[0] and "rate.local" in run["checks"][0]["output"]


def test_checks_see_nothing_that_an_earlier_round_of_them_left(project):
    project.write(
        "check.sh", "set -e; test ! -e left.local; test -s shop.py; touch left.local; : > shop.py; test -e b"
    )
    make_shop(project, 'test = "sh check.sh"').server.script["it"] = ["touch a", "touch b"]
    assert task(project)["attempts"] == 2


def test_a_check_that_fails_on_the_base_is_reported_as_that(shop, players):
    subprocess.run(BREAK, shell=True, cwd=shop.root, check=True)
    shop.commit()
    players["it"] = ["touch new"]
    run = task(shop, "--attempts", "2", code=1)
    assert run["checks"][0]["fails_on_base"] and "already do on its base" in run["detail"]
    assert "failed before your change too: test" in players.prompts["it"][1]
    players["it"] = [None, MEND]
    assert task(shop)["attempts"] == 2


def test_a_flaky_check_is_run_again_after_the_next_attempt_and_named(shop, players):
    def steps(request):
        if len(request.prompts) > 1:
            shop.write(".venv/ready", "")
        return ["touch new", None]

    shop.write(".venv/pyvenv.cfg", "")
    players["it"] = steps
    run = task(shop, "--check", "test -e .venv/ready")
    assert (run["attempts"], run["notes"]) == (
        2,
        ["These failed, and then passed on the same commit: check 2."],
    )


def test_a_check_that_cannot_run_costs_no_further_attempt(shop, players):
    players["it"] = ["touch new"]
    run = task(shop, "--check", "no-such-program", code=1)
    assert (run["result"], run["attempts"], run["detail"]) == (
        "failing",
        1,
        "These checks cannot run here: check 2.",
    )


def test_long_output_is_trimmed_to_the_failure(shop, players):
    passes = "seq -f 'test_%g PASSED' 2000"
    players["it"] = ["touch new"]
    task(shop, "--attempts", "2", "--check", f'sh -c "{passes}; echo the needle; {passes}; exit 1"', code=1)
    assert "\nthe needle" in players.prompts["it"][1] and len(players.prompts["it"][1]) < 2000


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        (GUT, [("changed_test", "test_shop.py")]),
        (
            f"{BREAK}; sed 's/self.assertEqual.*/pass/' test_shop.py > test_b.py; rm test_shop.py",
            [("deleted_test", "test_shop.py")],
        ),
        (
            "sed -i 's/    def test/    @unittest.skip(\"slow\")\\n&/' test_shop.py",
            [("new_suppression", "test_shop.py")],
        ),
        ("echo 'import os  # noqa' >> shop.py", [("new_suppression", "shop.py")]),
        (f"{BREAK}; echo true > check.sh", [("changed_configuration", "check.sh")]),
        (f"{BREAK}; echo true > inner.sh", [("changed_configuration", "inner.sh")]),
        ("printf '<<<<<<< a\\n>>>>>>> b\\n' > sample", [("conflict_markers", "sample")]),
        ("cp test_shop.py test_more.py", []),
        ("printf '\\n    def test_more(self):\\n        pass\\n' >> test_shop.py", []),
    ],
)
def test_weakened_tests_do_not_land(project, line, flags):
    project.write("check.sh", "sh inner.sh\n")
    project.write("inner.sh", "python -m unittest -q\n")
    make_shop(project, 'test = "sh check.sh"').server.script["it"] = [line]
    run = task(project, "--land", code=int(bool(flags)))
    assert [(flag["kind"], flag["path"]) for flag in run["flags"]] == flags
    assert (run["result"], subjects(project)) == (("flagged", []) if flags else ("verified", ["Do it"]))


RUST = """\
/// ```
/// assert_eq!(shop::double(4), 8);
/// ```
pub fn double(n: u8) -> u8 { n * 2 }

#[cfg(test)]
mod slow;

#[cfg(test)]
mod tests {
    use super::double;

    #[test]
    fn doubles() { assert_eq!(double(1), 2); }
}
"""
DOCTEST = 'def half(n):\n    """\n    >>> half(4)\n    2\n    """\n    return n // 2\n'


@pytest.mark.parametrize(
    ("line", "flags"),
    [
        ("sed -i 's/(1), 2/(1), double(1)/' lib.rs", [("lib.rs", 14)]),
        ("sed -i 's/doubles() {/& return;/' lib.rs", [("lib.rs", 14)]),
        ("sed -i '/#.test/d' lib.rs", [("lib.rs", 14)]),
        ("sed -i 's/cfg(test)/cfg(any())/' lib.rs", [("lib.rs", 7), ("lib.rs", 14)]),
        ("sed -i 's/^mod tests {/& #![cfg(any())]/' lib.rs", [("lib.rs", 14)]),
        ("sed -i '1s/$/ignore/' lib.rs", [("lib.rs", 1)]),
        ("sed -i 's/^    2/    3/' half.py", [("half.py", 3)]),
        ("rm half.py", [("half.py", 3)]),
        ("sed -i 's/n [*] 2/n + n/; s/super::double/super::*/' lib.rs; sed -i 's,// 2,>> 1,' half.py", []),
        ("sed -i 's/^}/    #[test]\\n    fn more() {}\\n}/; s/{ assert/{\\n assert/' lib.rs", []),
        ("sed -i 's/^    2/&\\n    >>> half(2)\\n    1/; s/$/\\r/' half.py", []),
        ("cat half.py >> shop.py; rm half.py", []),
    ],
)
def test_weakened_tests_inside_source_files_do_not_land(project, line, flags):
    project.write("lib.rs", RUST)
    project.write("half.py", DOCTEST)
    make_shop(project).server.script["it"] = [line]
    run = task(project, "--land", code=int(bool(flags)))
    assert [(flag["path"], flag["line"]) for flag in run["flags"]] == flags
    assert (run["result"], subjects(project)) == (("flagged", []) if flags else ("verified", ["Do it"]))


def test_accepting_one_edit_of_a_test_accepts_no_later_one(shop, players):
    players["it"] = [
        f"{BREAK}; sed -i 's/3)/2)/' test_shop.py",
        "sed -i 's/self.assertEqual.*/pass/' test_shop.py",
    ]
    players.reviews = [{"verdict": "approve", "accepts_flags": True}, {"verdict": "approve"}]
    task(shop, "--review", "reviewer")
    assert shop.json("task", "coder", "More", "--continue", "last", "--land", code=1)["result"] == "flagged"


def test_a_check_that_repairs_files_does_not_make_the_next_one_pass(project):
    make_shop(project, f'fix = "{MEND}"\ntest = "python -m unittest -q"').server.script["it"] = [BREAK]
    assert [check["passed"] for check in task(project, code=1)["checks"]] == [True, False]


def test_work_in_a_submodule_is_flagged(shop, players):
    shop.git("clone", "--quiet", ".", "../library")
    shop.git("-c", "protocol.file.allow=always", "submodule", "--quiet", "add", "../library", "lib")
    shop.commit()
    players["it"] = [f"cd lib; {GUT}"]
    assert [flag["kind"] for flag in task(shop, code=1)["flags"]] == ["changed_submodule"]


def test_a_person_can_accept_a_flagged_task(shop, players):
    players["it"] = [GUT]
    run = task(shop, code=1)
    assert run["next"] == f"retinue land {run['id'][:8]} --accept"
    assert "needs a person" in shop.run("land", "last", code=5).stderr
    assert shop.json("land", "--all") == [] and subjects(shop) == []
    shop.run("land", "last", "--accept")
    assert subjects(shop) == ["Do it"]


@pytest.mark.parametrize("reviewer", ["reviewer", "codex", "claude"])
def test_a_reviewers_findings_go_back_to_the_author(shop, players, reviewer):
    install(shop, "coder" if reviewer == "reviewer" else reviewer)
    players["it"] = ["echo one > new", "echo two > new"]
    finding = {"path": "new", "line": 1, "text": "It must say two."}
    players.reviews = [{"verdict": "reject", "findings": [finding]}, {"verdict": "approve"}]
    run = task(shop, "--review", reviewer)
    assert (run["attempts"], run["review"]["reviewer"], run["review"]["verdict"]) == (2, reviewer, "approve")
    assert "new:1: It must say two." in players.prompts["it"][1] and "+two" in players.review_prompts[1]


@pytest.mark.parametrize(
    ("review", "result"),
    [
        ({"verdict": "approve"}, "flagged"),
        ({"verdict": "approve", "accepts_flags": True}, "verified"),
        ({"verdict": "reject", "accepts_flags": True}, "rejected"),
        ("Looks fine", "unchecked"),
    ],
)
def test_only_a_reviewers_explicit_acceptance_lifts_a_flag(shop, players, review, result):
    players["it"], players.reviews = [GUT], [review]
    assert task(shop, "--review", "reviewer", "--land", code=int(result != "verified"))["result"] == result
    assert "test_shop.py: changed test" in players.review_prompts[0]
    assert subjects(shop) == ["Do it"] * (result == "verified")


def test_a_reviewer_cannot_write(shop, players):
    steps = [
        call("write", path="a", content=""),
        call("exec", argv=["touch", "b"]),
        say('{"verdict": "approve"}'),
    ]
    players["it"], players.reviews = ["touch new"], [lambda request: steps[request.turn]]
    run = task(shop, "--review", "coder")
    assert "denies" in shop.results[0] and "Read-only" in shop.results[1]
    assert shop.git("diff", "--name-only", "main", run["branch"]) == "new\n"


def test_deny_rules_hold_in_a_task(shop, players):
    shop.configure('[policy]\ndeny = ["write shop.py"]')
    players["it"] = [f"{BREAK}; touch new"]
    assert task(shop)["diff_size"]["files"] == 1


def test_commands_outside_a_sandbox_are_not_run_unasked(shop, players):
    shop.configure(f'[workspaces."{shop.root}"]\nconfine = false')
    shop.run("trust")
    players["it"] = ["touch new"]
    assert task(shop, code=4)["reason"] == "approval"


def test_a_task_is_refused_where_the_checks_would_import_the_users_code(shop):
    packages = "lib/python3.11/site-packages"
    origin = json.dumps({"url": shop.root.as_uri(), "dir_info": {}})
    shop.write(f".venv/{packages}/shop-1.dist-info/direct_url.json", origin)
    assert "shop-1.dist-info" in task(shop, code=1)["detail"]
    shop.write(shop.home / f"env/{packages}/shop.pth", str(shop.root))
    shop.environ["VIRTUAL_ENV"] = str(shop.home / "env")
    shop.configure(f'[workspaces."{shop.root}"]\nconfine = false')
    shop.run("trust")
    assert "shop.pth" in task(shop, "--allow", "exec", code=1)["detail"] and not shop.server.requests


def test_work_that_was_cut_short_is_not_verified(shop, players):
    players["it"] = ["touch new"]
    run = task(shop, "--max-turns", "1", code=1)
    assert run["reason"] == "max_turns" and run["result"] in ("unchecked", "unchanged")


def test_setup_runs_in_the_worktree_and_before_the_checks(project):
    make_shop(project, 'test = "test -e made.local"\n[worktree]\nsetup = "touch made.local"')
    project.server.script["it"] = ["mv made.local new"]
    assert task(project)["result"] == "verified"
    project.write("retinue.toml", '[worktree]\nsetup = "false"')
    assert task(project, code=1)["reason"] == "setup_failed"
    assert (
        project.json("ask", "coder", "Do it", "--worktree", "--allow", "exec", code=1)["reason"]
        == "setup_failed"
    )


def test_a_task_can_be_queued_and_given_a_key(shop, players):
    players["it"] = ["touch new"]
    first, again = (task(shop, "--queue", "--land", "--key", "k") for _ in range(2))
    assert first["id"] == again["id"] and subjects(shop) == []
    shop.run("worker", "--until-empty")
    assert subjects(shop) == ["Do it"]


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (("--base", "absent"), "no commit or branch `absent`"),
        (("--review", "absent"), "absent"),
        (("--after", "ffff"), "ffff"),
        (("--check", "a && b"), "no shell reads"),
        (("--attempts", "99"), "1 to 20 attempts"),
        (("--best-of", "99"), "1 to 8 candidates"),
        (("--jobs", "2"), "for a plan"),
    ],
)
def test_bad_flags_are_refused_before_any_agent_starts(shop, flags, message):
    done = shop.run("task", "coder", "Do it", *flags, code=None)
    assert done.returncode in (2, 3) and message in done.stderr and not shop.server.requests


def test_a_repository_with_no_commit_or_in_a_rebase_is_refused(project):
    assert "with a commit" in project.run("task", "coder", "Do it", code=2).stderr
    make_shop(project).write("new", "")
    project.commit()
    with pytest.raises(subprocess.CalledProcessError):
        project.git("rebase", "--quiet", "--exec", "false", "HEAD~")
    assert "A rebase is under way" in project.run("task", "coder", "Do it", code=5).stderr
    assert not project.server.requests
