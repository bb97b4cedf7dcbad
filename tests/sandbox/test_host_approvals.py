"""A host that is not allowed becomes a question. The user's proxy is the test's own, so nothing leaves."""

import shlex
import sys
import tomllib

import pexpect
import pytest

from tests.support.agents import approve, install, script, shell, turns
from tests.support.model_server import say
from tests.support.project import finish
from tests.support.sandboxed import ask
from tests.support.tasks import make_shop, write_plan

_GET = "import sys, urllib.request as web; sys.tracebacklimit = 0; print(web.urlopen(sys.argv[1]).read())"
GET = shlex.join([sys.executable, "-c", _GET, "http://packs.example/"])
ATTENDED = ("--allow", "exec")


@pytest.fixture(autouse=True)
def upstream(project, web):
    project.environ |= {"HTTP_PROXY": web.url, "NO_PROXY": "127.0.0.1"}
    project.on_startup(
        "import socket\nreal = socket.getaddrinfo\n"
        "socket.getaddrinfo = lambda host, *a, **k: [] if 'example' in str(host) else real(host, *a, **k)"
    )
    project.forks = None


def test_unattended_it_is_refused_and_the_line_in_the_hint_allows_it(project, web):
    (refused,) = ask(project, GET)
    assert web.requests == [] and "--allow-host packs.example:80`" in refused
    project.configure('hosts = ["packs.example"]')
    project.run("trust")
    assert "hello from the web" in ask(project, GET)[0]
    assert [event["host"] for event in project.events(type="host_requested")] == ["packs.example:80"]


@pytest.mark.parametrize("agent", ["coder", "claude"])
def test_on_a_terminal_the_connection_waits_for_the_answer_which_can_be_saved(project, web, agent):
    install(project, agent)
    project.run("trust")
    project.server.script = script(shell(agent, f"{GET}; {GET}"), say("Done."))
    terminal = project.terminal("ask", agent, "Go.", *ATTENDED)
    terminal.expect(r"packs\.example:80[\s\S]*Allow\? ")
    assert web.requests == []
    terminal.sendline("a")
    assert finish(terminal) == 0
    assert turns(project)[-1].results[0].count("hello from the web") == 2
    saved = tomllib.loads(project.read(project.state / "config.toml"))
    assert saved["workspaces"][str(project.root)] == {"allow": ["host packs.example:80"]}
    assert "hello from the web" in ask(project, GET, agent=agent)[0]


@pytest.mark.parametrize("is_approved", [True, False])
def test_with_nobody_there_the_run_parks_after_the_call_and_the_verdict_holds(project, web, is_approved):
    project.server.script = script(*[shell("coder", f"echo once >> log; {GET}")] * 2, say("Done."))
    run = project.json("ask", "coder", "Go.", *ATTENDED, code=4)
    assert (run["reason"], project.read("log"), web.requests) == ("approval", "once\n", [])
    assert "packs.example:80" in project.run("approvals").stdout
    assert approve(project, run) == 0 if is_approved else project.run("deny", run["id"])
    assert (project.read("log"), len(web.requests)) == ("once\nonce\n", int(is_approved))


def test_a_question_that_is_left_for_later_parks_the_run_after_the_call(project, web):
    project.server.script = script(shell("coder", f"{GET}; echo once >> log"), say("Done."))
    terminal = project.terminal("ask", "coder", "Go.", *ATTENDED)
    while terminal.expect([pexpect.EOF, r"Allow\? "]):
        terminal.sendeof()
    run = project.json("show", "last")
    assert (finish(terminal), run["reason"], project.read("log")) == (4, "approval", "once\n")
    assert "packs.example:80" in run["detail"]


def test_a_host_parks_a_plan_for_an_approval(project, web):
    make_shop(project).server.script["one"] = [f"{GET}; touch one"]
    write_plan(project, one="")
    run = project.json("task", "coder", "--plan", "backlog", code=4)
    assert run["reason"] == "approval"
    assert project.json("deny", run["approval"])["state"] == "completed"


def test_a_waiting_program_keeps_its_connection_until_the_verdict(project, web):
    install(project, "codex")
    project.server.script = script(shell("codex", GET), say("Done."))
    run = project.json("ask", "codex", "Go.", *ATTENDED, code=4)
    assert approve(project, run) == 0
    assert "hello from the web" in turns(project)[-1].results[0]


def test_a_policy_that_denies_the_network_leaves_a_programs_commands_and_its_model(project, web):
    install(project, "claude")
    project.write("retinue.toml", '[policy]\nnetwork = "deny"')
    flags = (*ATTENDED, "--allow-host", "packs.example")
    ask(project, f"touch made; {GET}", agent="claude", flags=flags)
    assert (project.read("made"), web.requests) == ("", [])
    assert project.events(type="host_requested")[0]["refusal"] == "the policy denies it"


def test_a_wrong_pattern_starts_nothing(project):
    assert "wildcard" in project.run("ask", "coder", "Go.", "--allow-host", "*", code=2).stderr
    assert project.json("runs") == []
