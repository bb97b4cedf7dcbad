"""External hosts: real programs on PATH, one of which drives a real tmux."""

import hashlib
import json
import os
import shlex
import sys

import psutil
import pytest

from retinue.core.team.panes import HostError, InputUncertainError, Pane, PaneAddress
from retinue.services.context.app import AppContext
from retinue.services.team.hosts import host_named, locate
from retinue.system.external_host import ExternalHost
from tests.support.project import finish
from tests.support.team import Team, widen_hook_deadline
from tests.support.waiting import wait_until

PANE = Pane(place=PaneAddress("server", "1"), incarnation="first", pid=1)
ADAPTER = f"""#!{sys.executable}
import os, sys, msgspec
from retinue.core.team.panes import Pane
from retinue.system.tmux.host import Tmux

request = msgspec.json.decode(sys.stdin.read())
method, given = request["method"], request["params"]
if "pane" in given:
    given["pane"] = msgspec.convert(given["pane"], Pane)
if method == "identify":
    given["environ"] = {{**os.environ, "TMUX": os.environ.get("PANES", "")}}
sys.stdout.buffer.write(msgspec.json.encode({{"result": getattr(Tmux(os.environ), method)(**given)}}))
"""


@pytest.fixture
def install(project):
    project.environ["PATH"] += f"{os.pathsep}{project.home / 'bin'}"

    def install(text, name="panes"):
        script = text if text.startswith("#!") else f"#!/bin/sh\ncd {project.root}\n{text}\n"
        (file := project.write(project.home / "bin" / f"retinue-host-{name}", script)).chmod(0o755)
        return file

    return install


@pytest.fixture
def app(project):
    with AppContext(project.root, project.environ) as app:
        yield app


def approve(project, file, **options):
    name, sha256 = file.name.removeprefix("retinue-host-"), hashlib.sha256(file.read_bytes()).hexdigest()
    return project.json("team", "host", "approve", name, "--sha256", sha256, **options)


def states(project):
    return {each["name"]: each["state"] for each in project.json("team", "host", "list")}


def answering(result):
    return f"cat >> requests; echo {shlex.quote(json.dumps({'result': result}))}"


def test_a_member_in_an_external_host_is_asked_and_answers(project, tmux, install):
    widen_hook_deadline(project)
    team, file = Team(project, tmux), install(ADAPTER)
    approve(project, file)
    tmux.type(pane := tmux.open(), "export PANES=$TMUX; unset TMUX")
    team.launch("ann", pane=pane)
    assert team.stored("ann").seat.host == "panes"
    assert project.run("ask", "ann", "hello").stdout == "ann: hello\n"
    assert "for shortcuts" in project.run("team", "peek", "ann").stdout
    project.run("team", "focus", "ann")

    file.write_text(f"{ADAPTER}# changed\n")
    assert team.standing("ann")["presence"] == "unknown"
    team.held(run := team.send("ann", "later"), "has changed since it was approved")
    code, complaint = team.runs("ann", "retinue team host approve panes")
    assert code == 2 and "member's pane" in complaint
    approve(project, file)
    assert team.ended(run).output == "ann: later"


def test_a_program_runs_only_while_it_is_as_approved(project, app, install):
    file = install(answering([]))

    def refusal(host):
        with pytest.raises(HostError) as caught:
            host.input(PANE, "text")
        assert not isinstance(caught.value, InputUncertainError)
        return caught.value.message

    assert (states(project), locate(app)) == ({"panes": "unapproved"}, None)
    assert "not approved" in refusal(host_named(app, "panes"))
    assert approve(project, file)["state"] == "approved"
    host = host_named(app, "panes")
    file.write_text((original := file.read_text()) + "\n")
    assert "has changed" in refusal(host) and states(project) == {"panes": "changed"}
    file.unlink()
    assert "is gone" in refusal(host) and states(project) == {"panes": "missing"}
    install(original)
    assert project.read("requests") is None
    assert host.list("server") == ()
    project.run("team", "host", "revoke", "panes")
    assert "not approved" in refusal(host)
    assert json.loads(project.read("requests")) == {
        "version": 1,
        "method": "list",
        "params": {"server": "server"},
    }


def test_approval_takes_a_person_who_has_seen_the_hash(project, install):
    file = install(answering(None))
    assert "--sha256" in project.run("team", "host", "approve", "panes", code=2).stderr
    project.run("team", "host", "approve", "panes", "--sha256", "0" * 64, code=5)
    inside = {**project.environ, "RETINUE_RUN": "0123456789abcdef"}
    assert approve(project, file, env=inside, code=2)["error"]["code"] == "inside_run"
    for answer, code, state in (("n", 1, "unapproved"), ("y", 0, "approved")):
        with project.terminal("team", "host", "approve", "panes") as terminal:
            terminal.expect(f"{hashlib.sha256(file.read_bytes()).hexdigest()}.*Approve it")
            terminal.sendline(answer)
            assert (finish(terminal), states(project)) == (code, {"panes": state})


def test_only_a_plain_name_in_an_absolute_folder_of_path_is_a_host(project):
    project.write("retinue-host-here", "#!/bin/sh").chmod(0o755)
    project.environ["PATH"] += f"{os.pathsep}.{os.pathsep}"
    assert states(project) == {}
    for name, code in (("here", 3), ("../here", 2), ("tmux", 2)):
        project.run("team", "host", "approve", name, code=code)
    project.run("team", "host", "revoke", "../here", code=3)


def test_a_host_gets_no_credential_and_no_control_character(project, app, install):
    project.environ["ITS_OWN"] = "pane-7"
    approve(project, install(f"env > variables; {answering(True)}"))
    assert host_named(app, "panes").input(PANE, "a\x1b[201~\nb")
    assert json.loads(project.read("requests"))["params"]["text"] == "a\ufffd[201~\nb"
    assert "ITS_OWN=pane-7" in project.read("variables")
    assert project.environ["OPENAI_API_KEY"] not in project.read("variables")


def test_a_broken_host_does_not_hide_the_one_that_knows_the_pane(project, app, install):
    approve(project, install("exit 1", "broken"))
    with pytest.raises(HostError, match="status 1"):
        locate(app)
    approve(project, install(answering({"server": "server", "pane": "1"})))
    assert locate(app) == ("panes", PANE.place)


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo 'no session' >&2; exit 3", "status 3: no session"),
        ("""echo '{"error": "Locked."}'""", "says: Locked."),
        ("true", "bad answer"),
        (r"""printf '{"result": "\377"}'""", "bad answer"),
        ("echo {}", "neither"),
        (answering("yes"), "bad answer"),
        ("yes", "more than 4,194,304 bytes"),
    ],
)
def test_a_bad_answer_is_no_answer_and_leaves_input_in_doubt(project, app, install, script, words):
    approve(project, install(script))
    with pytest.raises(HostError, match=words):
        host_named(app, "panes").list("server")
    with pytest.raises(InputUncertainError, match=words):
        host_named(app, "panes").input(PANE, None)


def test_a_silent_host_is_ended_with_its_children(project, app, install, monkeypatch):
    approve(project, install("sleep 600 & echo $! > child; wait"))
    wait = ExternalHost._wait

    def wait_once_it_has_a_child(*arguments):
        wait_until(lambda: project.read("child"))
        return wait(*arguments)

    monkeypatch.setattr(ExternalHost, "_wait", wait_once_it_has_a_child)
    monkeypatch.setattr("retinue.system.external_host.ANSWER_SECONDS", 0.1)
    with pytest.raises(InputUncertainError, match=r"no answer in 0\.1 s"):
        host_named(app, "panes").input(PANE, "x" * 2**20)

    def has_ended():
        try:
            return psutil.Process(int(project.read("child"))).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended)
