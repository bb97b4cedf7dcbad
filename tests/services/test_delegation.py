"""Trees of runs: by the `delegate` tool, by a provider's MCP callback, and by a command that asks."""

import json
import re
import signal

import pytest

from tests.support.agents import CALLBACK_TOOLS, PROVIDERS, approve, install, script, shell, survivors, turns
from tests.support.model_server import call, hang, say, turn
from tests.support.waiting import wait_until


def cast(project, **agents):
    """Each agent is its front matter, then its steps. The script knows it by the name in its prompt."""
    for name, (settings, *_) in agents.items():
        project.write(project.state / f"agents/{name}.md", f"---\n{settings}\n---\nYou are <{name}>.")

    def step(request):
        found = re.search(r"You are <(\w+)>", request.system + "".join(request.prompts))
        steps = agents[found[1]][1:] if found and request.tools else [say("A title")]
        return steps[min(request.turn, len(steps) - 1)]

    project.server.script = step


def delegate(agent, prompt="Do it."):
    return call("delegate", agent=agent, prompt=prompt)


def echo(request):
    return say(request.results[-1])


def tree(run):
    return (run["agent"], run["reason"], *map(tree, run.get("children", ())))


def test_a_native_agent_asks_claude_which_asks_codex_and_the_roots_budget_stops_them_all(project):
    install(project, "claude", "codex")
    project.write(project.state / "agents/lead.md", "---\ndelegates: [claude]\n---\nLead.")
    steps = {
        "openai-chat": script(delegate("claude")),
        "anthropic": script(call("mcp__retinue__ask", agent="codex", prompt="Count.")),
        "openai": script(shell("codex", "ls")),
    }
    project.server.script = lambda request: steps[request.wire](request)

    run = project.json("ask", "lead", "Go.", "--max-tokens", "500", code=1)

    shown = project.json("show", "last")
    assert tree(shown) == ("lead", "max_tokens", ("claude", "max_tokens", ("codex", "max_tokens")))
    (claude,) = shown["children"]
    spent = [
        each["usage"]["input_tokens"] + each["usage"]["output_tokens"]
        for each in (run, claude, *claude["children"])
    ]
    assert spent == [550, 440, 330]
    assert re.search(r"lead .*\n└─ \w+  claude .*\n   └─ \w+  codex ", project.run("show", "last").stdout)
    wait_until(lambda: not survivors(project))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_every_provider_calls_back_and_what_it_asks_is_its_child(project, provider):
    install(project, provider)
    ask = call(CALLBACK_TOOLS[provider].format("ask"), agent="helper", prompt="What is it?")
    cast(project, boss=(f"provider: {provider}", ask, echo), helper=("tools: [read]", say("It is 42.")))

    assert "It is 42." in project.json("ask", "boss", "Go.")["output"]

    assert tree(project.json("show", "last")) == ("boss", "answered", ("helper", "answered"))


def test_a_slow_child_gives_its_id_and_a_callback_reaches_no_other_run(project):
    install(project, "claude")
    project.server.script = [say("Somebody else's.")]
    other = project.json("ask", "scout", "Hello?")["id"]
    cast(
        project,
        boss=(
            "provider: claude\ndelegates: [slow]",
            call("mcp__retinue__ask", agent="slow", prompt="Go.", wait_seconds=0),
            call("mcp__retinue__wait", run=other),
            call("mcp__retinue__ask", agent="coder", prompt="Go."),
            call("mcp__retinue__cancel", run="last"),
            call("mcp__retinue__ask", agent="slow", prompt="Again.", wait_seconds=0),
            say("Done."),
        ),
        slow=("tools: [read]", hang()),
    )

    project.run("ask", "boss", "Go.")

    started, foreign, stranger, cancelled, _ = [r for r in turns(project) if r.wire == "anthropic"][
        -1
    ].results
    shown = project.json("show", "last")
    assert shown["children"][0]["id"] in started
    assert "that this one started" in foreign
    assert "may not ask `coder`" in stranger
    assert "is cancelled" in cancelled
    assert tree(shown) == ("boss", "answered", ("slow", "cancelled"), ("slow", "cancelled"))


def test_a_child_has_no_more_authority_than_its_parent_and_no_more_than_its_own(project):
    writing = call("write", path="made", content="x")
    cast(
        project,
        strict=("delegates: [free]\npolicy: {write: deny}", delegate("free"), echo),
        lax=("delegates: [free, shy]", delegate("shy"), delegate("free"), echo),
        free=("tools: [write]", writing, echo),
        shy=("tools: [write]\npolicy: {write: deny}", writing, echo),
    )
    assert "policy denies" in project.json("ask", "strict", "Go.", "--allow", "write")["output"]
    assert project.read("made") is None

    run = project.json("ask", "lax", "Go.", "--allow", "write")

    assert "policy denies" in project.results[0]
    assert project.read("made") == "x"
    assert (run["usage"]["turns"], run["usage"]["input_tokens"]) == (7, 700)


def test_depth_is_bounded_and_nobody_is_asked_by_their_own_descendant(project):
    chain = {f"a{n}": (f"delegates: [a{n + 1}]", delegate(f"a{n + 1}"), echo) for n in range(5)}
    cast(
        project,
        **chain,
        a5=("delegates: [b]", delegate("b"), echo),
        b=("delegates: [a5]", delegate("a5"), echo),
    )

    assert "at most 4 levels down: a0 > a1 > a2 > a3 > a4 > a5" in project.json("ask", "a0", "Go.")["output"]
    assert len(project.json("runs")) == 5
    assert "in a circle: a5 > b > a5" in project.json("ask", "a5", "Go.")["output"]


@pytest.mark.parametrize("provider", ["native", "claude"])
def test_a_childs_approval_parks_the_tree_and_approving_carries_it_all_on(project, provider):
    install(project, "claude")
    command = shell("coder" if provider == "native" else provider, "echo once >> log")
    cast(
        project,
        lead=("delegates: [middle]", delegate("middle"), echo),
        middle=("delegates: [worker]", delegate("worker"), echo),
        worker=(f"provider: {provider}", command, say("Logged.")),
    )

    run = project.json("ask", "lead", "Go.", code=4)

    assert tree(project.json("show", "last")) == (
        "lead",
        "approval",
        ("middle", "approval", ("worker", "approval")),
    )
    assert approve(project, run) == 0
    assert (project.json("show", "last")["output"], project.read("log")) == ("Logged.", "once\n")


def test_a_provider_waits_while_its_childs_call_is_put_to_a_person(project):
    install(project, "claude")
    cast(
        project,
        boss=(
            "provider: claude",
            call("mcp__retinue__ask", agent="worker", prompt="Go.", wait_seconds=30),
            echo,
        ),
        worker=("tools: [write]", call("write", path="made", content="x"), say("Made.")),
    )
    assert approve(project, project.json("ask", "boss", "Go.", code=4)) == 0
    assert "Made." in project.json("show", "last")["output"]
    assert len([request for request in turns(project) if request.wire == "anthropic"]) == 2


@pytest.mark.parametrize("step", [hang(), call("write", path="made", content="x")], ids=["working", "parked"])
def test_cancel_cascades(project, step):
    cast(project, lead=("delegates: [worker]", delegate("worker"), echo), worker=("tools: [write]", step))
    run = project.json("ask", "lead", "Go.", "--detach")
    project.wait_for_requests(2)
    if step != hang():
        project.run("watch", run["id"], code=4)

    project.run("cancel", run["id"])

    assert tree(project.json("show", "last")) == ("lead", "cancelled", ("worker", "cancelled"))
    assert project.json("approvals") == []


def test_a_parent_goes_on_when_only_its_child_is_cancelled(project):
    cast(project, lead=("delegates: [worker]", delegate("worker"), echo), worker=("tools: [read]", hang()))
    project.json("ask", "lead", "Go.", "--detach")
    project.wait_for_requests(2)
    project.run("cancel", project.json("runs")[0]["id"])
    project.run("watch", "last")
    assert "is cancelled" in project.json("show", "last")["output"]


def test_the_earliest_deadline_holds(project, timed_hang):
    cast(
        project,
        lead=("delegates: [worker]", delegate("worker")),
        worker=("budget: {seconds: 900}", timed_hang),
    )
    project.json("ask", "lead", "Go.", "--max-seconds", "0.5", code=1)
    assert tree(project.json("show", "last")) == ("lead", "max_seconds", ("worker", "max_seconds"))


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_a_crashed_tree_resumes_with_the_same_child_and_repeats_nothing(project, how):
    cast(
        project,
        lead=("delegates: [worker]", delegate("worker"), echo),
        worker=("tools: [exec]", shell("coder", "echo once >> log; sleep 600"), say("Logged.")),
    )
    with project.start("ask", "lead", "Go.", "--allow", "exec") as asking:
        wait_until(lambda: project.read("log"))
        asking.send_signal(how)
        wait_until(lambda: not survivors(project))

    assert project.json("resume", "last", code=4)["reason"] == "reconciliation"
    assert project.json("reconcile", "last", "--happened")["output"] == "Logged."

    assert tree(project.json("show", "last")) == ("lead", "answered", ("worker", "answered"))
    assert project.read("log") == "once\n"


@pytest.mark.parametrize("wrapper", ["", "env -u RETINUE_RUN -u RETINUE_CALLBACK RETINUE_HOME={state}"])
def test_a_command_that_asks_gets_a_child_whatever_its_flags(project, wrapper):
    ask = f"{wrapper.format(state=project.state)} retinue ask worker Write. --allow write --json; true"
    cast(
        project,
        lead=("tools: [exec]", shell("coder", ask), echo),
        worker=("tools: [write]", call("write", path="made", content="x"), echo),
    )

    run = project.json("ask", "lead", "Go.", "--allow", "exec", "--unattended")

    child = json.loads(re.search(r"\{.*\}", run["output"])[0])
    assert (child["parent"], project.read("made")) == (run["id"], None)
    assert "nobody is here" in child["output"]
    assert project.json("ask", "lead", "More.", "--continue", "last")["state"] == "completed"


def test_a_key_inside_a_run_is_said_to_have_no_effect(project):
    cast(
        project,
        lead=("tools: [exec]", shell("coder", "retinue ask worker Go. --key once"), echo),
        worker=("tools: [read]", say("Gone.")),
    )
    run = project.json("ask", "lead", "Go.", "--allow", "exec")
    assert re.search("Inside a run, .*--key.* have no effect", run["output"])
    (child,) = project.json("show", run["id"])["children"]
    assert (child["output"], child["key"] == "once") == ("Gone.", False)


def test_even_an_unconfined_command_cannot_approve_reconcile_or_trust(project):
    project.configure("confine = false")
    project.run("trust")
    project.server.script = [call("write", path="made", content="x")]
    parked = project.json("ask", "coder", "Write.", code=4)["id"]
    commands = [
        f"approve {parked}",
        f"reconcile {parked} --happened",
        f"resume {parked}",
        "trust",
        "setup claude",
    ]
    line = "; ".join(f"RETINUE_HOME={project.state} retinue {command} --json" for command in commands)
    project.server.script = [shell("coder", line), echo]

    output = project.json("ask", "coder", "Go.", "--allow", "exec")["output"]

    assert re.findall(r'"code":"(\w+)"', output) == ["inside_run"] * len(commands)
    assert project.read("made") is None


def test_an_untrusted_repository_chooses_no_provider_directly_or_by_a_delegate(project):
    install(project, "claude")
    project.write(".retinue/agents/direct.md", "---\nprovider: claude\n---\n")
    project.write(".retinue/agents/sly.md", "---\ndelegates: [claude]\n---\n")
    project.server.script = [turn(calls=delegate("claude").calls), echo]

    assert project.json("ask", "direct", "Go.", code=2)["error"]["code"] == "untrusted"
    assert "may not ask `claude`" in project.json("ask", "sly", "Go.")["output"]
