import asyncio
import json
import sqlite3
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st
from mcp import Client, StdioServerParameters

from retinue.core.limits import PROMPT_BYTES
from retinue.drivers.pane import messages
from tests.support.daemons import PASSWORD
from tests.support.model_server import call, say
from tests.support.project import RETINUE, finish
from tests.support.waiting import wait_until

LEAD = "---\ntools: [delegate]\ndelegates: [ann]\n---\nYou lead."


def test_a_mebibyte_goes_there_and_back_exactly(project, team):
    team.launch("ann")
    start = "%%run retinue inbox $REQUEST --json >got.json; retinue reply $REQUEST - <sent%%\r\n\té\x1b[201~ "
    text = (start + "x" * (PROMPT_BYTES - len(start.encode()) - 1) + "\n").encode()
    project.write("sent", text)
    done = project.run("ask", "ann", "-", "--json", input=text, text=False)
    assert json.loads(done.stdout)["output"].encode() == text
    assert json.loads(project.read("got.json"))["text"].encode() == text
    assert project.json("ask", "ann", "-", input=text.decode() + "x", code=2)["error"]["code"] == "bad_prompt"


def test_odd_messages_stay_text(project, team):
    team.launch("ann")
    for text in (
        "!touch ran",
        "/exit",
        "a\x1b[201~\rb\x03",
        "@/etc/passwd",
        "ends with ;",
        "[retinue request",
    ):
        assert team.ended(team.send("ann", text)).output == f"ann: {text}"
    for typed in team.texts("ann", "submitted"):
        assert (typed.count("[retinue "), typed[0], typed.replace("\n", "").isprintable()) == (1, "[", True)
    assert project.json("ask", "ann", "-", input="a\0b", code=2)["error"]["code"] == "bad_prompt"


@given(st.text())
def test_a_text_is_pasted_only_if_no_key_or_command_hides_in_it(text):
    if messages.can_be_pasted(text):
        assert not [each for each in text if each != "\n" and (each < " " or "\x7f" <= each <= "\x9f")]
        assert messages.requests_in(text) == []


def test_a_request_takes_one_reply(project, team):
    team.launch("ann")
    run = team.send("ann", "%%hold never%%")
    for _ in range(2):
        project.run("reply", run, "- the answer")
    assert project.json("reply", run, "another", code=5)["error"]["code"] == "already_replied"
    for command in ("decline", "cancel"):
        project.run(command, run, code=5)
    assert team.request(run).output == "- the answer"


def test_a_reply_by_command_wins_over_the_turns_last_message(project, team):
    team.launch("ann")
    assert project.run("ask", "ann", "%%run retinue reply $REQUEST exact; echo chatter%%").stdout == "exact\n"


def test_a_recipient_declines_and_a_sender_cancels(project, team):
    team.launch("ann")
    declined = project.json("ask", "ann", "%%run retinue decline $REQUEST busy%%", code=1)
    assert (declined["reason"], declined["detail"]) == ("declined", "busy")
    first, second = team.send("ann", "%%hold go%%"), team.send("ann", "never seen")
    assert [entry["id"] for entry in project.json("inbox")] == [first, second]
    project.run("cancel", second)
    project.write("go", "")
    assert project.run("ask", "ann", "last").stdout == "ann: last\n"
    assert ("never seen" in team.texts("ann"), project.json("inbox")) == (False, [])


def test_only_the_parties_reply_or_cancel(team):
    team.launch("ann")
    team.launch("bob")
    run = team.send("ann", "%%hold never%%")
    for command in (f"reply {run} forged", f"cancel {run}"):
        code, said = team.runs("bob", f"retinue {command} --json")
        assert (code, json.loads(said)["error"]["code"]) == (2, "not_yours")
    assert "asks_itself" in team.runs("bob", "retinue ask bob hello --json")[1]


def test_a_wait_that_ends_or_is_killed_loses_nothing(project, team):
    team.launch("ann")
    run = project.json("ask", "ann", "%%hold go%%", "--wait", "0.1", "--key", "k", code=4)["id"]
    with project.start("watch", run) as watching:
        watching.stdout.readline()
    project.write("go", "")
    assert project.json("ask", "ann", "%%hold go%%", "--key", "k")["id"] == run
    assert team.texts("ann") == ["%%hold go%%"]


def test_several_are_asked_at_once_or_none(project, team):
    team.launch("ann")
    team.launch("bob")
    project.server.script = lambda _: say("native")
    project.run("ask", "ann,nobody", "hello", code=3)
    runs = project.json("ask", "ann,bob,scout,ANN", "hello")
    assert [run["output"] for run in runs] == ["ann: hello", "bob: hello", "native"]
    assert team.texts("ann") == ["hello"]


def test_two_members_that_wait_for_each_other_are_told_so(project, team):
    team.launch("ann")
    team.launch("bob")
    for name, other in (("ann", "bob"), ("bob", "ann")):
        team.say(name, f"%%hold go%% %%run retinue ask {other} from-{name}%% %%hold free%%")
        team.wait_for(name, "working")
    project.write("go", "")
    for name in ("ann", "bob"):
        (ran,) = wait_until(lambda name=name: team.log(name, "ran"))
        assert (ran["code"], "who waits for it" in ran["text"]) == (4, True)
    project.write("free", "")
    assert {team.ended(run["id"]).output for run in project.json("runs")} == {
        "ann: from-bob",
        "bob: from-ann",
    }


def test_a_conversation_follows_its_member_through_a_rename(project, team):
    team.launch("ann")
    first = project.json("ask", "ann", "one")
    project.run("team", "rename", "ann", "anna")
    second = project.json("ask", "anna", "two", "--continue", first["id"])
    assert (second["conversation"], second["member"]) == (first["id"], first["member"])
    project.run("ask", "scout", "three", "--continue", first["id"], code=2)


@pytest.mark.parametrize("flags", [["--model", "openai:x"], ["--allow", "exec"], ["--max-cost", "1"]])
def test_settings_that_cannot_hold_in_a_pane_are_refused(project, team, flags):
    team.launch("ann")
    assert "cannot apply" in project.run("ask", "ann", "hello", *flags, code=2).stderr


def delegating(project, prompt):
    project.write(".retinue/agents/lead.md", LEAD)
    project.run("trust")
    project.server.script = lambda request: (
        say(request.results[-1]) if request.results else call("delegate", agent="ann", prompt=prompt)
    )


def test_a_run_needs_external_to_ask_a_member(project, team):
    team.launch("ann")
    delegating(project, "hello")
    assert "needs approval" in project.json("ask", "lead", "go", "--unattended")["output"]
    assert team.texts("ann") == []
    assert project.json("ask", "lead", "go", "--allow", "external")["output"] == "ann: hello"


def test_a_run_that_is_killed_while_it_waits_does_not_ask_again(project, team):
    team.launch("ann")
    delegating(project, "%%hold go%%")
    with project.start("ask", "lead", "go", "--allow", "external"):
        wait_until(lambda: team.texts("ann"))
    project.write("go", "")
    assert project.json("resume", "last")["output"] == "ann: %%hold go%%"
    assert len(team.texts("ann")) == 1


def test_cancelling_a_run_cancels_its_request(project, team):
    team.launch("ann")
    delegating(project, "%%hold never%%")
    run = project.json("ask", "lead", "go", "--allow", "external", "--detach")["id"]
    wait_until(lambda: team.texts("ann"))
    project.run("cancel", run)
    assert [child["state"] for child in project.json("show", run)["children"]] == ["cancelled"]


def test_a_members_pane_cannot_approve(project, team, tmux):
    project.server.script = lambda request: (
        say("done") if request.results else call("write", path="a", content="")
    )
    approval = project.json("ask", "coder", "write", code=4)["approval"]
    team.at_shell(pane := tmux.open(), "retinue team name ann")
    code, said = team.at_shell(pane, f"env -u TMUX -u TMUX_PANE retinue approve {approval}")
    assert (code, "member's pane" in said) == (2, True)
    tmux.type(pane, "retinue ask coder write; echo exit-$?")
    wait_until(lambda: "exit-4" in tmux.screen(pane))
    assert project.read("a") is None
    assert finish(project.terminal("approve", approval)) == 0


def test_the_mcp_tools_read_reply_and_decline(project, team):
    team.launch("ann")
    first, second = team.send("ann", "%%hold never%%"), team.send("ann", "two")
    wait_until(lambda: team.texts("ann"))

    async def use():
        server = StdioServerParameters(command=RETINUE, args=["mcp"], env=project.environ, cwd=project.root)
        async with Client(server) as client:
            calls = [
                ("inbox", {}),
                ("inbox", {"run": second}),
                ("reply", {"run": first, "text": "yes"}),
                ("reply", {"run": first, "text": "no"}),
                ("decline", {"run": second, "reason": "busy"}),
                ("status", {"text": "a person has none"}),
            ]
            return [await client.call_tool(*each) for each in calls]

    results = asyncio.run(use())
    assert [result.is_error for result in results] == [False, False, False, True, False, True]
    assert (first in results[0].content[0].text, results[1].content[0].text[-3:]) == (True, "two")
    assert (team.request(first).output, team.request(second).reason) == ("yes", "declined")


@pytest.mark.parametrize("payload", [b"", b"\xff{", b"[]", b'{"hook_event_name": 7}', b"[" * 100_000])
@pytest.mark.parametrize("provider", ["claude", "nobody"])
def test_a_hook_exits_0_and_silently_whatever_it_is_given(project, provider, payload):
    done = project.run("hook", provider, input=payload, text=False)
    assert (done.stdout, done.stderr) == (b"", b"")


def test_a_hook_does_not_wait_for_input_that_never_ends(project):
    with project.start("hook", "claude", stdin=subprocess.PIPE) as hook:
        assert (hook.wait(), hook.stdout.read()) == (0, "")


def test_what_a_hook_heard_while_the_ledger_was_busy_is_still_recorded(project, team):
    del project.environ["PYTHONPATH"]  # for the real deadline
    team.launch("ann")
    run = team.send("ann", "%%hold go%%")
    wait_until(lambda: team.request(run).detail == "ann has it.")
    database = sqlite3.connect(project.state / "ledger.db", isolation_level=None)
    database.execute("BEGIN IMMEDIATE")
    project.write("go", "")
    wait_until(lambda: team.log("ann", "idle"))
    database.close()
    assert team.ended(run).output == "ann: %%hold go%%"


@pytest.mark.parametrize("is_configured_later", [False, True])
def test_a_credential_in_a_members_answer_is_hidden(project, team, is_configured_later):
    project.environ["SHOP_TOKEN"] = "a-secret-value"
    settings = f'{team.settings}[credentials.shop]\nenv = "SHOP_TOKEN"\norigin = "https://shop.example"\n'
    project.configure(team.settings if is_configured_later else settings)
    team.launch("ann")
    if is_configured_later:
        project.configure(settings)
    assert project.run("ask", "ann", "%%run echo $SHOP_TOKEN%%").stdout == "[hidden: SHOP_TOKEN]\n"


def test_the_password_of_a_shared_ledger_is_hidden_in_a_members_answer(project, team, postgresql):
    project.share_ledger(postgresql.new_database())
    project.configure(team.settings)
    project.write("note", f"It is {PASSWORD}.")
    team.launch("ann")
    answer = team.ended(team.send("ann", "%%run cat note%%")).output
    assert answer.startswith("It is [hidden") and PASSWORD not in answer
