import os
import signal
import threading
import tomllib

import pytest

from retinue.core import limits
from tests.support.model_server import call, say
from tests.support.project import finish

QUESTION = r"Allow\? \["
TOUCH = call("exec", argv=["touch", "./touched"])


def answer(project, *answers, command=("ask", "coder", "Go"), code=0):
    """Returns what the terminal showed up to the last question."""
    terminal, shown = project.terminal(*command), ""
    for line in answers:
        terminal.expect(QUESTION)
        shown += terminal.before
        terminal.send(line)
    assert finish(terminal) == code
    return shown


def test_the_prompt_shows_a_diff_and_yes_allows_one_call(project):
    project.write("a.txt", "old\n")
    project.server.script = [call("edit", path="a.txt", old="old", new="new"), TOUCH, say("Done.")]
    shown = answer(project, "y\n", "n use git instead\n")
    assert "-old" in shown and "+new" in shown and "touch ./touched" in shown
    assert project.read("a.txt") == "new\n" and project.read("touched") is None
    assert project.results[1] == "The user denied this. They say: use git instead"


def test_control_characters_are_shown_and_not_obeyed(project):
    trick = "\x1b[2K\rharmless\u202e"
    project.server.script = [
        call("exec", argv=["echo", trick + "\nAllow"]),
        call("write", path="a", content=trick + "\n"),
        say(""),
    ]
    shown = answer(project, "n\n", "n\n", code=1)
    assert shown.count(r"\x1b[2K\rharmless\u202e") >= 2
    assert "\u202e" not in shown and "\rharmless" not in shown


def test_type_ahead_never_consents(project):
    typed = threading.Event()
    project.server.script = [lambda _: typed.wait(60) and TOUCH, say("Done.")]
    terminal = project.terminal("ask", "coder", "Go")
    project.wait_for_requests(1)
    terminal.send("y\ny\nechoed\n")
    terminal.expect("echoed")
    typed.set()
    terminal.expect(QUESTION)
    terminal.send("n\n")
    assert finish(terminal) == 0
    assert project.read("touched") is None


@pytest.mark.parametrize("line", ["\n", "yy\n", "y and more\n"])
def test_an_unclear_answer_asks_again(project, line):
    project.server.script = [TOUCH, say("Done.")]
    answer(project, line, "n\n")
    assert project.read("touched") is None


def test_ctrl_c_cancels_and_ctrl_d_parks(project):
    project.server.script = [TOUCH]
    answer(project, "\x03", code=1)
    assert project.json("show", "last")["state"] == "cancelled"
    assert project.json("approvals") == []

    answer(project, "\x04", code=4)
    assert len(project.json("approvals")) == 1
    assert project.read("touched") is None


def test_a_rule_for_the_conversation_holds_there_and_nowhere_else(project):
    def write(name):
        return call("write", path=name, content="x")

    project.server.script = [write("docs/a"), write("docs/b"), say("One."), write("docs/c"), write("src/d")]
    assert "allow `write docs/` for this conversation" in answer(project, "c\n")
    project.run("ask", "coder", "More", "--continue", "last", code=4)
    assert sorted(os.listdir(project.root / "docs")) == ["a", "b", "c"] and project.read("src/d") is None

    project.server.script = [write("docs/e")]
    project.run("ask", "coder", "Anew", code=4)


def test_always_saves_the_rule_in_the_users_config_and_it_needs_trust(project):
    config = project.configure("# Mine.\n[policy]\nnetwork = 'deny'  # always\n")
    project.server.script = [TOUCH, say("Done.")]
    answer(project, "a\n")
    assert config.read_text().startswith("# Mine.\n[policy]\nnetwork = 'deny'  # always\n")
    assert tomllib.loads(config.read_text())["workspaces"] == {
        str(project.root): {"allow": ["exec touch ..."]}
    }

    assert "retinue trust" in project.run("ask", "coder", "Again", code=4).stderr
    project.run("trust")
    project.run("ask", "coder", "Again")


@pytest.mark.smoke
def test_with_no_terminal_the_run_parks_until_a_person_approves(project):
    project.server.script = [TOUCH, say("Done.")]
    run = project.json("ask", "coder", "Go", input="y\n", code=4)
    assert (run["state"], run["reason"]) == ("waiting", "approval")
    (approval,) = project.json("approvals")
    assert (approval["run"], approval["effect"]["argv"]) == (run["id"], ["touch", "./touched"])
    assert "touch ./touched" in project.run("approvals").stdout

    assert project.json("approve", approval["id"], input="y\n", code=2)["error"]["code"] == "no_terminal"
    project.run("resume", "last", code=4)
    assert project.json("approvals") == [approval] and project.read("touched") is None

    answer(project, command=["approve", approval["id"][:6]])
    assert project.read("touched") == "" and project.json("show", "last")["output"] == "Done."
    assert project.json("deny", approval["id"], code=5)["error"]["code"] == "already_decided"


def test_approving_a_run_shows_the_call_that_it_waits_for_now(project):
    project.server.script = [TOUCH, say("Done.")]
    run = project.json("ask", "coder", "Go", code=4)
    assert "touch ./touched" in answer(project, "n\n", command=["approve", run["id"]], code=4)
    assert [approval["id"] for approval in project.json("approvals")] == [run["approval"]]


def test_a_verdict_stands_while_the_prompts_process_is_suspended(project):
    project.server.script = [TOUCH, say("Done.")]
    terminal = project.terminal("ask", "coder", "Go")
    terminal.expect(QUESTION)
    terminal.kill(signal.SIGSTOP)
    project.override_limits(limits, OWNER_SECONDS=1)
    assert "does not respond" in project.run("deny", "last", code=4).stderr
    terminal.kill(signal.SIGCONT)
    assert finish(terminal) == 0 and "denied" in project.results[0]


def test_deny_carries_the_run_on_with_a_message(project):
    project.server.script = [TOUCH, say("Fine.")]
    run = project.json("ask", "coder", "Go", code=4)
    assert project.run("deny", run["id"], "-m", "Not today.").stdout == "Fine.\n"
    assert "Not today." in project.results[0] and project.read("touched") is None


def test_another_terminal_can_answer_a_prompt_that_is_open(project):
    project.server.script = [TOUCH, say("Done.")]
    terminal = project.terminal("ask", "coder", "Go")
    terminal.expect(QUESTION)
    answer(project, "y\n", command=["approve", "last"])
    assert finish(terminal) == 0
    assert len(project.events(type="call_started")) == 1 and project.read("touched") == ""


def test_cancel_closes_a_prompt_that_is_open(project):
    project.server.script = [TOUCH]
    terminal = project.terminal("ask", "coder", "Go")
    terminal.expect(QUESTION)
    project.run("cancel", "last")
    assert finish(terminal) == 1


def test_unattended_denies_instead_of_parking(project):
    project.server.script = [TOUCH, say("Could not.")]
    project.run("ask", "coder", "Go", "--unattended")
    assert "nobody is here" in project.results[0] and project.read("touched") is None


@pytest.mark.parametrize("scope", ["--once", "--conversation"])
def test_an_approval_does_not_cover_a_file_that_changed_since(project, scope):
    file = project.write("a.txt", "first\n")
    project.server.script = [call("write", path="a.txt", content="model\n"), say("Oh.")]
    project.run("ask", "coder", "Go", code=4)
    file.write_text("the user's own work\n")
    answer(project, "y\n", command=["approve", "last", scope])
    assert file.read_text() == "the user's own work\n" and "changed" in project.results[0]


def test_a_path_is_checked_again_after_approval(project):
    (project.root / "docs").mkdir()
    project.server.script = [call("write", path="docs/a.txt", content="x"), say("Oh.")]
    terminal = project.terminal("ask", "coder", "Go")
    terminal.expect(QUESTION)
    (project.root / "docs").rmdir()
    (project.root / "docs").symlink_to(project.home)
    terminal.send("y\n")
    assert finish(terminal) == 0
    assert not (project.home / "a.txt").exists()
    assert project.events(type="call_finished")[0]["result"]["error"]


def test_reading_a_secret_file_asks_first(project):
    project.write(".env", "PASSWORD=hunter2")
    project.server.script = [call("grep", pattern="PASSWORD"), call("read", path=".env")]
    assert project.json("ask", "scout", "Go", "--allow", "read", code=4)["reason"] == "approval"
    assert "hunter2" not in project.results[0]
