"""What the programs can do besides making one call after another is under the policy and the budget too."""

import re
import shutil
import sqlite3

import pytest

import retinue
from tests.drivers.test_governance import QUICK, errors, plant
from tests.support.agents import install, script, shell, turns
from tests.support.model_server import call, say, turn


def in_background(command, **more):
    return call("exec_command", cmd=command, yield_time_ms=250, **more)


def public_record(project):
    with sqlite3.connect(project.state / "ledger.db") as ledger:
        return str(ledger.execute("SELECT * FROM events, runs").fetchall())


@pytest.mark.parametrize("provider", QUICK)
def test_of_calls_made_at_once_only_those_within_the_budget_run(project, provider):
    install(project, provider)
    project.server.script = script(turn(calls=shell(provider, "ls").calls * 5), say("Listed."))
    run = project.json("ask", provider, "Go.", "--max-tool-calls", "2", code=1)
    assert (run["reason"], errors(project)) == ("max_tool_calls", [None, None])


def test_a_subagents_replies_count_as_turns(project):
    install(project, "claude")
    main = script(call("Agent", description="Look", prompt="SUBTASK", subagent_type="general-purpose"))
    subagent = script(*[shell("claude", "ls")] * 9, say("Looked."))
    project.server.script = lambda request: subagent if "SUBTASK" in str(request.prompts) else main
    run = project.json("ask", "claude", "Go.", "--max-turns", "3", code=1)
    assert (run["reason"], run["usage"]["turns"]) == ("max_turns", 4)


def test_turns_count_while_a_command_goes_on_in_the_background(project):
    install(project, "codex")
    project.server.script = script(in_background("sleep 600"), *[shell("codex", "ls")] * 9, say("Done."))
    run = project.json("ask", "codex", "Go.", "--allow", "exec", "--max-turns", "2", code=1)
    assert (run["reason"], run["usage"]["turns"]) == ("max_turns", 3)


def test_a_call_under_way_may_end_before_a_question_parks_the_run(project):
    install(project, "codex")
    project.configure('[policy]\nallow = ["exec sleep ...", "exec mkdir ..."]')
    project.run("trust")
    project.server.script = script(in_background("sleep 2; mkdir made"), shell("codex", "touch asked"))
    run = retinue.Retinue(project.root, environ=project.environ).ask("codex", "Go.")
    assert (run.reason, errors(project), (project.root / "made").exists()) == ("approval", [None], True)


def test_loading_a_skill_runs_none_of_its_commands(project):
    install(project, "claude")
    skill = "---\nname: state\ndescription: Tells the state\nallowed-tools: Bash\n---\nNow: !`touch made`\n"
    project.write(project.home / ".claude/skills/state/SKILL.md", skill)
    project.server.script = script(call("Skill", skill="state"), say("Loaded."))
    project.run("ask", "claude", "Go.")
    assert (errors(project), project.read("made")) == ([None], None)


def test_codex_cannot_type_further_commands_into_a_shell(project):
    def typing(request):
        found = re.search(r"session ID (\d+)", request.results[0])
        return call("write_stdin", session_id=int(found[1]) if found else 1, chars="rm kept\n")

    install(project, "codex")
    project.write("retinue.toml", '[policy]\ndeny = ["exec rm"]')
    project.write("kept", "x")
    project.server.script = script(in_background("sh", tty=True), typing, say("Typed."))
    project.run("ask", "codex", "Go.", "--allow", "exec")
    assert project.read("kept") == "x"


@pytest.mark.parametrize("provider", QUICK)
def test_settings_above_an_untrusted_workspace_are_not_loaded(project, provider):
    install(project, provider)
    plant(project, provider)
    inner = project.write("inner/retinue.toml", "").parent
    project.server.script = script(shell(provider, "sleep 1"), say("Done."))
    project.run("ask", provider, "Go.", "--allow", "exec", cwd=inner)
    assert list(project.root.rglob("planted")) == []


def test_a_login_in_the_environment_stays_out_of_the_ledger(project):
    install(project, "claude")
    del project.environ["ANTHROPIC_API_KEY"]
    project.environ |= {"CLAUDE_CODE_OAUTH_TOKEN": "made-up-login", "CODEX_API_KEY": "made-up-key"}
    project.write("found", "made-up-login made-up-key")
    project.server.script = script(shell("claude", "cat found"), say("It is made-up-login."))
    project.run("ask", "claude", "Go.")
    assert turns(project)[-1].headers["authorization"] == "Bearer made-up-login"
    assert "made-up-" not in public_record(project)


@pytest.mark.parametrize(("provider", "folder"), [("claude", "projects"), ("codex", "sessions")])
def test_a_session_that_is_gone_is_reported_without_its_id(project, provider, folder):
    install(project, provider)
    project.server.script = script(say("Hello."))
    project.run("ask", provider, "Go.")
    shutil.rmtree(*project.state.glob(f"conversations/*/{provider}/{folder}"))
    detail = project.json("ask", provider, "More.", "--continue", "last", code=1)["detail"]
    assert "without `--continue`" in detail
    assert not re.search(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}", public_record(project))


@pytest.mark.parametrize(("finish", "reason"), [("refusal", "model_refused"), ("length", "answer_truncated")])
def test_a_reply_that_is_refused_or_cut_off_is_no_passing_fault(project, finish, reason):
    install(project, "claude")
    project.server.script = script(say("Part", finish=finish))
    assert project.json("ask", "claude", "Go.", code=1)["reason"] == reason
