"""Servers that hang, flood, die or change."""

import pytest

from tests.support.agents import approve, survivors
from tests.support.model_server import call, say, turn
from tests.support.waiting import wait_until

ALLOW = ("--allow", "exec", "--allow", "external")
ANY = {"type": "object"}


def acts(*ways):
    return [turn(calls=[("shop__act", {"how": how}) for how in ways]), say("Done.")]


@pytest.mark.parametrize(
    ("plan", "problem"),
    [
        ({"start": "hang"}, "did not list its tools within 1 s"),
        ({"start": "die"}, "exited with status 3. It last said: out of luck [hidden: SHOP_KEY]."),
        ({"start": "garbage"}, "prints text that is not MCP"),
        ({"endless": True}, "lists its tools on more than 100 pages"),
        ({"tools": {f"t{n}": ANY for n in range(2001)}}, "lists more than 2,000 tools"),
    ],
    ids=["hang", "die", "garbage", "endless", "huge"],
)
def test_a_server_that_cannot_start_parks_the_run_with_the_cause(project, unruly, plan, problem):
    project.environ["SHOP_KEY"] = "a-long-dummy-key"
    unruly(plan, env=["SHOP_KEY"], start_seconds=1 if plan.get("start") == "hang" else 60)
    run = project.json("ask", "clerk", "Go", *ALLOW, code=4)
    assert run["reason"] == "interrupted"
    assert f"The MCP server `shop` {problem}" in run["detail"]
    assert survivors(project) == []


def test_a_missing_program_or_variable_is_named_and_the_run_can_be_resumed(project, set_up, unruly):
    project.server.script = [say("Done.")]
    set_up(command=["no-such-server"], env=["SHOP_KEY"])
    assert "needs SHOP_KEY, which is not set" in project.json("ask", "clerk", "Go", *ALLOW, code=4)["detail"]
    set_up(command=["no-such-server"])
    assert "`no-such-server`: No such file" in project.json("resume", "last", code=4)["detail"]
    unruly()
    assert project.run("resume", "last").stdout == "Done.\n"


def test_a_start_that_a_crash_cut_off_is_made_again(project, unruly):
    unruly({"start": "hang"})
    project.server.script = [say("Done.")]
    with project.start("ask", "clerk", "Go", *ALLOW):
        wait_until(lambda: project.read("seen"))
    unruly()
    run = project.json("resume", "last")
    assert (run["output"], run["usage"]["tool_calls"]) == ("Done.", 0)
    wait_until(lambda: not survivors(project))


def test_a_fault_in_a_harmless_call_is_an_error_and_the_server_is_started_again(project, unruly):
    unruly(read_only=True)
    project.server.script = acts("die", "long line", "chatter", "well", "die", "well")
    project.run("ask", "clerk", "Go", *ALLOW)
    problems = ["status 3", "16,777,216 bytes", "10,000 messages", "Done.", "status 3", "after 3 restarts"]
    for problem, result in zip(problems, project.results, strict=True):
        assert problem in result
    assert project.read("seen").count("start") == 4


def test_a_death_during_any_other_call_parks_the_run_and_it_is_never_repeated(project, unruly):
    unruly()
    project.server.script = acts("refuse", "ask", "die")
    run = project.json("ask", "clerk", "Go", *ALLOW, code=4)
    assert (run["reason"], "exited with status 3" in run["detail"]) == ("reconciliation", True)
    assert project.json("resume", "last", code=4)["reason"] == "reconciliation"
    project.run("reconcile", "last", "--did-not-happen")
    assert project.read("seen") == "start\ncall act\ncall act\nstart\n"
    assert "No such thing" in project.results[0]
    assert project.results[1] == "Elicitation not supported Sampling not supported"


def test_cancelling_ends_a_call_and_its_server(project, unruly):
    unruly()
    project.server.script = acts("hang")
    with project.start("ask", "clerk", "Go", *ALLOW) as asking:
        wait_until(lambda: "call" in (project.read("seen") or ""))
        project.run("cancel", "last")
        assert asking.wait(60) == 1
    assert project.events(type="call_finished")[-1]["result"]["error"] == "uncertain"
    assert survivors(project) == []


def test_a_tool_whose_schema_changed_while_the_run_waited_is_not_called(project, unruly):
    unruly()
    project.server.script = [call("shop__act"), say("Done.")]
    run = project.json("ask", "clerk", "Go", "--allow", "exec", code=4)
    unruly({"tools": {"act": {"type": "object", "properties": {"force": {}}}, "new": ANY}})
    assert approve(project, run) == 0
    assert "has changed the schema of `shop__act`" in project.results[0]
    assert project.server.requests[-1].tools == ["read_artifact", "shop__act"]
    assert "call" not in project.read("seen")


def test_a_bad_tool_is_left_out_and_an_odd_name_is_still_callable(project, unruly):
    remote = {"type": "object", "properties": {"a": {"$ref": f"{project.server.url}/schema.json"}}}
    unruly({"tools": {"far": remote, "orders/list all": ANY}})
    project.server.script = [lambda request: call(request.tools[-1]), say("Done.")]
    done = project.run("ask", "clerk", "Go", *ALLOW)
    assert "`shop__far` is left out: its schema has a $ref" in done.stderr
    assert project.read("seen") == "start\ncall orders/list all\n"
    assert project.server.accepted == 1
