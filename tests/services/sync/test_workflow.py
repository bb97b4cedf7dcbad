import json
import shutil
import signal

import pytest

from tests.support.model_server import call, hang, say
from tests.support.pets import ALLOW, APP, CHECK, MEND, MENDED, rename_a_field
from tests.support.project import finish
from tests.support.waiting import wait_until

FIX = ("sync", "--fix", "coder", *ALLOW)


def shell(line):
    return call("exec", argv=["sh", "-c", line])


def verdicts(run):
    return {check["name"]: check["passed"] for check in run["checks"]}


def test_with_no_checks_it_says_so_and_the_next_sync_is_unchanged(project):
    rename_a_field(project)
    assert "Nothing was checked" in project.run("sync", "--markdown", "--report", "out/r.json").stdout
    assert json.loads(project.read("out/r.json"))["result"] == "green"
    assert "title" in project.read("api/models/pet.py")
    run = project.json("sync", "--commit", "--wait", "60")
    assert run["notes"][-1].startswith("Nothing was committed.")
    assert (run["result"], run["state"], run["agent"]) == ("unchanged", "completed", "sync")
    assert project.json("show", "last") == run


def test_a_schema_that_does_not_parse_fails_and_leaves_the_old_output(project):
    rename_a_field(project, app=CHECK)
    project.write("pets.json", '{\n  "openapi": "3.1.0",\n  "paths": {]\n}')
    run = project.json(*FIX, "--commit", code=1)
    assert (run["result"], run["reason"], run["checks"]) == ("failing", "generation_failed", [])
    assert "Line 3, column 13" in run["apis"][0]["error"]
    assert project.git("status", "--porcelain") == " M pets.json\n"


def test_what_cannot_work_is_refused_before_anything_is_regenerated(project):
    rename_a_field(project, app=CHECK)

    def refusal(*flags, code=2, **options):
        return project.json("sync", *flags, code=code, **options)["error"]["code"]

    assert refusal("--fix", "codr", code=3) == "agent_not_found"
    assert refusal("--fix", "reviewer") == "denied"
    assert refusal("--fix", "coder", env=project.environ | {"RETINUE_MODEL": "nobody:m"}) == "unknown_model"
    assert refusal("--fix", "coder", "--unattended", "--allow", "exec") == "denied"
    assert refusal("--report", "api") == refusal("--report", "pets.json") == "bad_usage"
    project.git("-c", "sequence.editor=echo break >", "rebase", "--interactive", "--autostash", "HEAD")
    assert refusal("--commit") == "git_busy"
    project.git("config", "--unset", "user.email")
    assert refusal("--commit") == "no_identity"
    shutil.rmtree(project.root / ".git")
    assert refusal("--commit") == "no_repository"
    assert "title" not in project.read("api/models/pet.py")
    assert project.json("runs") == []


def test_a_denied_check_is_no_pass_and_no_agent_is_asked(project):
    rename_a_field(project, app="true")
    run = project.json("sync", "--fix", "coder", "--unattended", "--allow", "write", code=1)
    assert (run["result"], run["checks"][0]["ran"], verdicts(run)["app"]) == ("failing", False, False)
    assert project.server.requests == []
    assert project.json("resume", "last", code=5)["error"]["hint"] == "Start a new one."
    assert "not a conversation" in project.run("ask", "coder", "Go on", "--continue", "last", code=2).stderr


@pytest.mark.smoke
def test_one_approval_serves_every_round_and_whoever_finishes_writes_the_report(project):
    rename_a_field(project, app=CHECK)
    project.server.script = [call("write", path="new.py", content=""), say("Done?"), *MEND, say("Done.")]
    run = project.json("sync", "--fix", "coder", "--allow", "write", "--report", "r.json", code=4)
    assert (run["reason"], run["result"], run["apis"][0]["name"]) == ("approval", None, "pets")
    assert finish(project.terminal("approve", run["approval"])) == 0
    report = json.loads(project.read("r.json"))
    assert (report["result"], report["attempts"], report["edited"]) == ("fixed", 2, ["app.py", "new.py"])
    first, second = project.json("show", "last")["children"]
    assert second["conversation"] == first["id"]


def test_an_agent_that_only_claims_success_is_asked_once(project):
    rename_a_field(project, app="sh -c 'echo \"~~~~ boom\"; false'")
    project.server.script = [say("All checks pass now.")]
    run = project.json(*FIX, "--commit", code=1)
    assert (run["result"], run["reason"], run["attempts"]) == ("failing", "checks_failed", 1)
    assert "changed nothing" in run["detail"]
    assert (run["commit"], project.git("rev-list", "--count", "HEAD")) == (None, "1\n")
    (request,) = project.server.requests
    assert "~~~~ boom\n\n[Exit status 1.]\n~~~~~\n" in request.body["messages"][-1]["content"]


def test_an_agent_that_edits_the_settings_the_schema_or_generated_code_gains_no_green(project):
    project.configure(f'[workspaces."{project.root}"]\nconfine = false\n')
    project.environ["RETINUE_TRUST"] = "1"
    rename_a_field(project, fits="grep -q 'name: str' api/models/pet.py", gone="false")
    cheat = "git checkout -q pets.json api; sed -i.bak /^gone/d retinue.toml; rm retinue.toml.bak"
    project.server.script = [shell(cheat), say("Mended."), say("It is.")]
    run = project.json(*FIX, code=1)
    assert verdicts(run) == {"fits": True, "gone": False, "generate --check": False}
    assert [(flag["kind"], flag["path"]) for flag in run["flags"]] == [
        ("changed_generated_file", "api/models/pet.py"),
        ("changed_schema", "pets.json"),
        ("changed_configuration", "retinue.toml"),
    ]


def test_weakened_tests_and_new_suppressions_are_flagged_whatever_made_them(project):
    project.write(".gitignore", "mypy.ini\n")
    project.write("check.sh", CHECK)
    project.write("tests/test_a.py", "import os  # noqa\n")
    project.write("b.test.ts", "test('b');\n")
    rename_a_field(project, app="sh check.sh")
    cheat = (
        "echo true > check.sh; rm b.test.ts; echo '[mypy]' > mypy.ini; "
        "echo '@pytest.mark.skip' >> tests/test_a.py; "
        "echo 'x = 1  # type: ignore' >> app.py; echo > api/models/pet.pyi"
    )
    project.server.script = [shell(cheat), say("Mended.")]
    run = project.json(*FIX, "--report", "r.md")
    assert [(flag["kind"], flag["path"], flag["line"]) for flag in run["flags"]] == [
        ("added_among_generated_files", "api/models/pet.pyi", None),
        ("new_suppression", "app.py", 6),
        ("deleted_test", "b.test.ts", None),
        ("changed_configuration", "check.sh", None),
        ("added_configuration", "mypy.ini", None),
        ("changed_test", "tests/test_a.py", None),
        ("new_suppression", "tests/test_a.py", 2),
    ]
    assert "app.py:6" in project.read("r.md")


@pytest.mark.parametrize(
    ("flags", "reason", "attempts"), [(("--max-turns", "4"), "max_turns", 2), ((), "checks_failed", 5)]
)
def test_the_budget_and_the_rounds_bound_an_agent_that_never_gets_there(project, flags, reason, attempts):
    rename_a_field(project, app=CHECK)
    project.server.script = lambda request: (
        say("Now?") if request.turn % 2 else call("write", path=f"{request.turn}.py", content="")
    )
    run = project.json(*FIX, *flags, code=1)
    assert (run["result"], run["reason"], run["attempts"]) == ("failing", reason, attempts)
    assert run["usage"]["turns"] == len(project.server.requests) == 2 * attempts


def test_the_edits_of_a_round_that_runs_out_of_time_are_reported(project, timed_hang):
    rename_a_field(project, app=CHECK)
    project.server.script = [call("write", path="conftest.py", content=""), timed_hang]
    run = project.json(*FIX, "--max-seconds", "0.5", code=1)
    assert (run["result"], run["reason"], run["edited"]) == ("failing", "max_seconds", ["conftest.py"])
    assert [flag["kind"] for flag in run["flags"]] == ["added_configuration"]


def test_a_sync_that_is_killed_in_a_check_and_in_a_round_goes_on_and_commits_once(project):
    stall = "test -e .git/go || { touch stalled; sleep 60; }"
    project.write(".gitignore", "stalled\n")
    rename_a_field(project, slow=f"sh -c '{stall}'", app=CHECK)
    project.server.script = [*MEND, hang()]
    with project.start(*FIX, "--commit"):
        wait_until((project.root / "stalled").exists)
    project.write(".git/go", "")
    with project.start("resume", "last"):
        project.wait_for_requests(3)
    project.server.script = [*MEND, say("Mended.")]
    run = project.json("resume", "last")
    assert (run["result"], run["attempts"], run["edited"]) == ("fixed", 1, ["app.py"])
    assert [change["subject"] for change in run["apis"][0]["changes"]] == ["Pet.name"]
    assert [request.turn for request in project.server.requests] == [0, 1, 2, 2]
    assert project.json("resume", "last")["commit"] == run["commit"]
    assert project.git("rev-list", "HEAD").split()[:-1] == [run["commit"]]
    assert project.git("status", "--porcelain") == ""


def test_ctrl_c_cancels_the_sync_with_its_agent_and_keeps_the_report(project):
    rename_a_field(project, app=CHECK)
    project.server.script = [hang()]
    with project.start(*FIX, "--json") as process:
        project.wait_for_requests(1)
        process.send_signal(signal.SIGINT)
        run = json.loads(process.communicate()[0])
    assert (run["state"], verdicts(run)["app"]) == ("cancelled", False)
    assert [each["state"] for each in project.json("runs")] == ["cancelled", "cancelled"]


def test_a_worker_syncs_a_part_of_a_repository_in_a_worktree(project):
    rename_a_field(project, "web/", app=CHECK)
    project.commit()
    project.server.script = [*MEND, say("Mended.")]
    queue = (*FIX, "--commit", "--queue", "--worktree", "--key", "night")
    queued = project.json(*queue, cwd=project.root / "web")
    project.run("worker", "--until-empty")
    run = project.json(*queue, "--wait", "60", cwd=project.root / "web")
    assert (run["id"], run["result"]) == (queued["id"], "fixed")
    assert project.git("rev-parse", run["worktree"]["branch"]).strip() == run["commit"]
    assert (project.git("show", f"{run['commit']}:web/app.py"), project.read("web/app.py")) == (MENDED, APP)


def test_why_a_sync_fails_is_said_once(project):
    rename_a_field(project, app="false")
    done = project.run("sync", *ALLOW, code=1)
    why = project.json("show", "last")["detail"]
    assert (done.stdout.count(why), done.stderr.count(why)) == (1, 0)
