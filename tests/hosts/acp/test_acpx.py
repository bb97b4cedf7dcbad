import json
import shlex
import subprocess

import pytest

from tests.support import agents
from tests.support.model_server import call, say
from tests.support.project import RETINUE, TIMEOUT


@pytest.fixture
def acpx(project):
    program = agents.require("acpx")
    agents.install(project)

    def run(*arguments):
        return subprocess.run(
            [program, "--agent", shlex.join([RETINUE, "acp"]), "--ttl", "5", *arguments],
            cwd=project.root,
            env=project.environ,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=TIMEOUT,
        )

    return run


def test_acpx_approves_a_write(project, acpx):
    project.server.script = [call("write", path="a.txt", content="A\n"), say("Written.")]
    done = acpx("--approve-all", "--format", "json", "exec", "Write it")
    assert done.returncode == 0, done
    messages = [json.loads(line) for line in done.stdout.splitlines()]
    assert "session/request_permission" in [message.get("method") for message in messages]
    assert messages[-1]["result"]["stopReason"] == "end_turn"
    assert project.read("a.txt") == "A\n"
    assert project.json("show", "last")["output"] == "Written."


def test_acpx_denies_a_write(project, acpx):
    project.server.script = [call("write", path="a.txt", content="A\n"), say("I may not.")]
    done = acpx("--deny-all", "exec", "Write it")
    assert "write a.txt" in done.stdout
    assert "I may not." in done.stdout
    assert project.results == ["The user denied this."]
    assert project.read("a.txt") is None


def test_an_acpx_session_is_one_conversation(project, acpx):
    project.server.script = [say("One."), say("Two.")]
    assert acpx("sessions", "new").returncode == 0
    try:
        answers = [acpx("--format", "quiet", "prompt", prompt).stdout.strip() for prompt in ("First", "Next")]
    finally:
        acpx("sessions", "close")
    assert answers == ["One.", "Two."]
    assert project.server.requests[-1].prompts == ["First", "Next"]
    second, first = project.json("runs")
    assert second["conversation"] == first["id"]
