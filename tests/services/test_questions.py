import pytest

from tests.support.model_server import call, say
from tests.support.project import finish


def echo(request):
    return say(f"Heard {request.results[-1]}")


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        (call("ask_user", question="Which colour?"), "input"),
        (call("blocked", reason="Which colour?"), "blocked"),
    ],
)
def test_a_question_parks_the_run_and_one_answer_carries_it_on(project, step, reason):
    project.server.script = [step, echo]
    run = project.json("ask", "coder", "Paint.", code=4)
    assert (run["reason"], run["detail"]) == (reason, "Which colour?")
    assert project.json("resume", "last", code=4)["reason"] == reason
    assert project.json("reconcile", "last", "--happened", code=5)["error"]["code"] == "nothing_to_reconcile"
    project.run("answer", "last", " ", code=2)

    ended = project.json("answer", "last", "-", input="Blue.")

    assert (ended["id"], ended["output"], len(project.server.requests)) == (run["id"], "Heard Blue.", 2)
    project.run("answer", "last", "Red.", code=5)


def test_a_childs_question_parks_the_tree(project):
    project.write(project.state / "agents/lead.md", "---\ndelegates: [coder]\n---\nLead.")
    steps = {
        True: call("delegate", agent="coder", prompt="Paint."),
        False: call("ask_user", question="Which?"),
    }
    project.server.script = [lambda request: steps[request.system.startswith("Lead.")], echo]
    run = project.json("ask", "lead", "Go.", code=4)
    assert (run["reason"], "Which?" in run["detail"]) == ("input", True)
    assert project.json("answer", "last", "Blue.")["output"] == "Heard Heard Blue."


def test_a_cancelled_question_is_closed_for_whoever_continues(project):
    project.server.script = [call("ask_user", question="Which?"), echo]
    project.run("ask", "coder", "Paint.", code=4)
    project.run("cancel", "last")
    assert "no answer" in project.json("ask", "coder", "Never mind.", "--continue", "last")["output"]


def test_in_a_conversation_the_next_line_is_the_answer(project):
    project.server.script = [call("ask_user", question="Which colour?"), echo]
    terminal = project.terminal("ask", "coder")
    for awaited, typed in (("> ", "Paint."), (r"Which colour\?[\s\S]*\n> ", "Blue.")):
        terminal.expect(awaited)
        terminal.sendline(typed)
    terminal.expect(r"Heard Blue[\s\S]*\n> ")
    terminal.sendeof()
    assert (finish(terminal), len(project.json("runs"))) == (0, 1)
