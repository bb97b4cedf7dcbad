"""The protocol's reference server, over both transports."""

import json
import subprocess
from pathlib import Path

import pytest

from tests.support.agents import approve, require, survivors
from tests.support.model_server import call, hang, say, turn
from tests.support.project import MODELS
from tests.support.waiting import wait_until

ALLOW = ("--allow", "exec", "--allow", "network", "--allow", "external")
SLOW = call("shop__trigger-long-running-operation", duration=600, steps=1)


@pytest.fixture
def stdio():
    return {"command": [str(require("node")), str(require("mcp-server-everything")), "stdio"]}


@pytest.fixture
def http():
    loopback = Path(__file__).with_name("loopback.cjs")
    argv = [require("node"), "--require", loopback, require("mcp-server-everything"), "streamableHttp"]
    with subprocess.Popen(argv, env={}, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as node:
        try:
            port = next(line.strip() for line in node.stdout if line.strip().isdigit())
            yield {"url": f"http://127.0.0.1:{port}/mcp"}
        finally:
            node.kill()


@pytest.fixture(params=["stdio", "http"])
def everything(request):
    return request.getfixturevalue(request.param)


def test_an_agent_calls_tools_and_gets_every_kind_of_content_as_text(project, set_up, everything):
    set_up(**everything)
    calls = [
        ("shop__get-sum", {"a": 2, "b": 3}),
        ("shop__get-sum", {"a": "two"}),
        ("shop__get-tiny-image", {}),
        ("shop__get-resource-links", {"count": 1}),
        ("shop__get-resource-reference", {}),
    ]
    project.server.script = [turn(calls=calls), say("Five.")]
    model = MODELS["anthropic" if "url" in everything else "openai"]
    run = project.json("ask", "clerk", "Add", "--model", model, *ALLOW)

    assert (run["output"], run["usage"]["tool_calls"]) == ("Five.", 5)
    total, refused, image, link, resource = project.results
    assert total == "The sum of 2 and 3 is 5."
    assert "Not run" in refused
    assert "[Not shown: image, image/png, 4,033 bytes]" in image
    assert "[Link to demo://" in link
    assert "[Resource demo://" in resource
    start = project.events(type="call_started")[0]["effect"]
    assert start["capabilities"] == ["network" if "url" in everything else "exec"]
    assert start.get("argv") == everything.get("command")
    assert survivors(project) == []


def test_the_start_is_approved_once_and_a_read_only_hint_grants_nothing(project, set_up, everything):
    set_up("shop.echo, shop.get-sum", read_only=["get-sum"], **everything)
    project.server.script = [call("shop__get-sum", a=1, b=1), call("shop__echo", message="hi"), say("Done.")]
    run = project.json("ask", "clerk", "Go", code=4)
    assert "the MCP server shop" in run["detail"]
    assert project.server.requests == []

    assert approve(project, run) == 4
    run = project.json("show", "last", code=None)
    assert run["detail"] == 'shop__echo {"message":"hi"}'
    assert approve(project, run) == 0
    assert project.results == ["The sum of 1 and 1 is 2.", "Echo: hi"]
    assert project.server.requests[-1].tools == ["read_artifact", "shop__echo", "shop__get-sum"]
    assert len(project.events(type="tools_discovered")) == 1


def test_a_call_that_times_out_is_in_doubt(project, set_up, everything):
    set_up(seconds=0.5, **everything)
    project.server.script = [SLOW, say("Done.")]
    run = project.json("ask", "clerk", "Go", *ALLOW, code=4)
    assert run["reason"] == "reconciliation"
    assert "`shop` did not answer within 0.5 s" in run["detail"]
    assert project.run("reconcile", "last", "--happened").stdout == "Done.\n"
    assert "did happen" in project.results[0]


def test_a_crash_leaves_no_server_and_the_run_keeps_its_results(project, set_up, stdio):
    set_up(**stdio)
    project.server.script = [call("shop__echo", message="once"), hang()]
    with project.start("ask", "clerk", "Go", *ALLOW):
        project.wait_for_requests(2)
    wait_until(lambda: not survivors(project))
    project.server.script[1] = say("Done.")
    assert project.run("resume", "last").stdout == "Done.\n"
    assert project.results == ["Echo: once"]
    tools = [event["effect"]["tool"] for event in project.events(type="call_started")]
    assert tools == ["start:shop", "shop__echo", "start:shop"]


def test_a_server_gets_only_its_own_variables_and_their_values_are_hidden(project, set_up, stdio):
    set_up(env=["SHOP_KEY"], env_values={"SHOP_MODE": "test"}, read_only=True, **stdio)
    project.environ |= {"SHOP_KEY": "a-long-dummy-key", "OTHER": "private"}
    project.server.script = [call("shop__get-env"), say("Done.")]
    project.run("ask", "clerk", "Go", "--allow", "exec")
    seen = json.loads(project.results[0])
    assert (seen["SHOP_KEY"], seen["SHOP_MODE"]) == ("[hidden: SHOP_KEY]", "test")
    assert not seen.keys() & {"OTHER", "OPENAI_API_KEY"}
