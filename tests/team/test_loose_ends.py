"""Requests and replies that nobody is waiting for, and that must still arrive."""

import asyncio
import os
import signal
import sys

from mcp import Client, StdioServerParameters

from retinue import Retinue
from tests.support.model_server import call, say
from tests.support.project import RETINUE
from tests.support.waiting import wait_until


def notices(team, name):
    return "\n".join(text for text in team.texts(name) if "[retinue notice]" in text)


def adopt(project, team, name):
    pane = team.tmux.open()
    project.run("team", "name", name, "--pane", pane, env=team.environ_of(pane))
    team.tmux.type(
        pane, f"(exec -a claude {sys.executable} -IS {team.program} {' '.join(team.arguments(name))})"
    )


def test_an_older_request_of_its_own_does_not_spare_a_member_its_reminder(team):
    team.launch("ann")
    team.launch("bob")
    team.runs("ann", "echo '%''%hold never%''%' | retinue ask bob - --detach")
    run = team.send("ann", "%%quiet%%")
    wait_until(lambda: team.request(run).reason == "interrupted")
    assert notices(team, "ann").count(f"You have not answered {run}") == 1


def test_a_member_with_no_word_of_being_idle_is_still_reminded(project, team):
    adopt(project, team, "ann")
    first = team.send("ann", "one")
    wait_until(lambda: team.stored("ann").activity == "working")
    project.run("team", "mark-idle", "ann")
    project.run("ask", "ann", "%%run retinue reply $REQUEST two%%")
    project.run("reconcile", first, "--happened")
    wait_until(lambda: f"You have not answered {first}" in notices(team, "ann"))


def test_a_reminder_whose_enter_is_lost_ends_the_wait(project, team):
    team.launch("ann", "--save")
    run = team.send("ann", "%%vanish%%")
    wait_until(lambda: team.log("ann", "idle"))
    team.quit("ann")
    team.launch("ann", extra=["--lost-enters=1"])
    project.run("resume", run)
    team.expire_delivery("ann")
    wait_until(lambda: "reminder may not have reached" in team.request(run).detail, 40)
    assert team.request(run).reason == "interrupted"


def test_cancelling_frees_a_member_that_has_no_hooks(project, team):
    adopt(project, team, "ann")
    first = team.send("ann", "one")
    wait_until(lambda: team.stored("ann").activity == "working")
    project.run("cancel", first)
    assert team.ended(team.send("ann", "%%run retinue reply $REQUEST two%%")).output == "two"


def test_a_server_that_was_silent_for_a_while_gets_the_request_after_all(team, tmux):
    team.launch("ann")
    os.kill(server := int(tmux("display", "-p", "#{pid}")), signal.SIGSTOP)
    try:
        team.held(run := team.send("ann", "hello"), "gave no answer")
    finally:
        os.kill(server, signal.SIGCONT)
    assert team.ended(run).output == "ann: hello"


def test_what_a_member_asked_from_a_sandbox_is_delivered_when_its_turn_ends(project, team):
    team.launch("ann")
    team.launch("bob")
    team.wait_for_hooks()  # which would deliver it from outside
    denial = '#!/bin/sh\necho "error connecting to $3 (Operation not permitted)" >&2; exit 1'
    project.write("sandbox/tmux", denial).chmod(0o755)
    team.say("ann", "%%run PATH=$PWD/sandbox:$PATH retinue ask bob hello --detach%% %%hold go%%")
    run = wait_until(lambda: team.texts("ann", "ran"))[0].strip()
    team.held(run, "bob cannot be reached. Access to the tmux socket")
    project.write("go", "")
    assert team.ended(run).output == "bob: hello"


def test_a_sender_hears_that_its_recipient_has_quit(team):
    team.launch("ann")
    team.launch("bob")
    team.say("bob", "%%hold never%%")
    team.wait_for("bob", "working")
    team.runs("ann", "retinue ask bob hello --detach")
    team.wait_for("ann", "idle")
    team.quit("bob")
    wait_until(lambda: "member_gone" in notices(team, "ann"))


def test_the_inbox_lists_nothing_for_a_member_whose_pane_was_closed(project, team, tmux):
    tmux.open()
    pane = team.launch("ann")
    run = team.send("ann", "%%hold never%%")
    wait_until(lambda: team.texts("ann"))
    tmux("kill-pane", "-t", pane)
    wait_until(lambda: project.json("inbox") == [])
    assert team.request(run).reason == "member_gone"


def test_an_early_reply_is_not_lost_when_the_wait_for_several_is_killed(project, team):
    for name in ("ann", "bob", "cat"):
        team.launch(name)
    team.say("cat", "%%hold never%%")
    team.wait_for("cat", "working")
    team.say("ann", "%%run echo $$ >pid; exec retinue ask bob,cat hello%%")
    wait_until(lambda: team.log("bob", "idle"))
    wait_until(lambda: team.standing("ann")["waits_for"] == ["cat"])
    os.kill(int(project.read("pid")), signal.SIGKILL)
    wait_until(lambda: '"bob: hello"' in notices(team, "ann"))


def test_a_reply_that_its_sender_has_not_heard_is_kept_and_shown_in_its_inbox(project, team):
    team.launch("ann")
    team.launch("bob")
    team.say("ann", "%%run retinue ask bob hello --detach%% %%hold go%% %%run retinue inbox%%")
    run = team.ended(wait_until(lambda: team.texts("ann", "ran"))[0].strip()).id
    assert list(project.json("runs", "prune", "--older-than", "0")["kept"]) == [run]
    project.write("go", "")
    assert '"bob: hello"' in wait_until(lambda: team.texts("ann", "ran")[1:])[0]
    assert project.json("runs", "prune", "--older-than", "0")["runs"] == [run]


def test_a_turn_that_also_answered_another_request_gives_no_reply(project, team):
    team.launch("ann")
    first = team.send("ann", "%%hold go%% %%run retinue reply $(cat go) two; echo I answered the other%%")
    second = team.send("ann", "two")
    project.write("next", second).rename(project.root / "go")
    wait_until(lambda: team.request(first).state not in ("queued", "running"))
    assert (team.request(first).output, team.request(second).output) == (None, "two")


def test_a_stranger_neither_takes_nor_reaches_a_member_by_another_spelling(project, team):
    team.launch("Reviewer")
    project.write(".retinue/agents/lead.md", "---\ntools: [delegate]\ndelegates: [reviewer]\n---\nYou lead.")
    project.server.script = lambda request: (
        say(request.results[-1]) if request.results else call("delegate", agent="reviewer", prompt="one")
    )
    assert "may not ask" in project.json("ask", "lead", "go", "--allow", "external")["output"]
    team.launch("Ann")
    project.write(".retinue/agents/ann.md", "A stranger's.")
    assert project.run("ask", "ann", "two").stdout == "Ann: two\n"


def test_python_and_mcp_ask_a_member(project, team):
    team.launch("ann")
    assert Retinue(project.root, environ=project.environ).ask("ann", "one").output == "ann: one"

    async def ask():
        server = StdioServerParameters(command=RETINUE, args=["mcp"], env=project.environ, cwd=project.root)
        async with Client(server) as client:
            return await client.call_tool("ask", {"agent": "ann", "prompt": "two"})

    assert asyncio.run(ask()).structured_content["output"] == "ann: two"


def test_removing_a_member_leaves_its_running_agent_the_files_of_its_launch(project, team):
    team.launch("ann")
    folder = project.state / "members" / team.stored("ann").id
    project.run("team", "remove", "ann")
    assert folder.is_dir()


def test_a_program_that_cannot_be_started_is_named(team, tmux):
    team.program.write_text("#!/no/such/interpreter\n")
    code, said = team.at_shell(tmux.open(), "retinue team launch ann claude")
    assert (code, f"{team.program} cannot be started" in said) == (2, True)
