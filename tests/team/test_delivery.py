"""The ways in which delivering to a pane goes wrong."""

import json
import os
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pexpect
import pytest

from tests.support.waiting import wait_until


def test_a_request_reaches_the_named_member_and_returns_its_whole_answer(project, team):
    team.launch("ann")
    team.launch("bob")
    run = project.json("ask", "BOB", "first line\nsecond line")
    assert (run["agent"], run["provider"], run["output"]) == ("bob", "pane", "bob: first line\nsecond line")
    assert team.texts("ann") == []
    assert [event["seq"] for event in project.events()] == list(range(1, len(project.events()) + 1))


def test_a_half_typed_sentence_is_neither_joined_nor_submitted(team, tmux):
    pane = team.launch("ann")
    tmux("send-keys", "-t", pane, "-l", "half a sent")
    wait_until(lambda: "half a sent" in tmux.screen(pane))
    team.held(run := team.send("ann", "hello"), "draft")
    assert "draft" in team.project.run("show", run).stdout
    tmux.type(pane, "ence")
    assert team.ended(run).output == "ann: hello"
    assert team.texts("ann") == ["half a sentence", "hello"]


def test_nothing_is_pasted_while_a_person_presses_keys(project, team, tmux):
    team.launch("ann")
    client = pexpect.spawn("tmux", ["-S", tmux.socket, "attach"], env=project.environ)
    try:
        client.expect("shortcuts")
        with project.start("ask", "ann", "hello") as asking, project.reader() as ledger:
            # A command between two keys could take so long that the person seems to have left.
            wait_until(lambda: client.send("\x15") and "typing" in str(ledger.runs(None, 1)))
            assert asking.communicate()[0] == "ann: hello\n"
    finally:
        client.close(force=True)


def test_a_dialog_is_never_answered(team, tmux):
    pane = team.launch("ann")
    team.say("ann", "%%dialog%%")
    wait_until(lambda: "Do you want to proceed?" in tmux.screen(pane))
    team.wait_for("ann", "dialog")
    team.held(run := team.send("ann", "hello"), "dialog")
    assert team.standing("ann")["needs_person"] == "at a dialog"
    team.project.run("team", "mark-idle", "ann")
    team.held(run, "Its pane shows a dialog")
    assert team.log("ann", "approved") == []
    team.say("ann", "")
    assert team.ended(run).output == "ann: hello"


def test_a_lost_enter_is_no_success_and_the_next_request_does_not_fuse_with_it(project, team):
    team.launch("ann", extra=["--lost-enters=1"])
    with ThreadPoolExecutor() as pool:
        asking = pool.submit(project.json, "ask", "ann", "one", code=4)
        team.expire_delivery("ann")
    first = asking.result()
    assert (first["state"], first["reason"]) == ("waiting", "reconciliation")
    team.held(second := team.send("ann", "two"), "draft")
    team.tmux("send-keys", "-t", team.panes["ann"], "C-u")
    assert team.ended(second).output == "ann: two"
    assert team.texts("ann") == ["two"]
    project.run("reconcile", first["id"], "--did-not-happen")
    assert team.ended(first["id"]).output == "ann: one"


@pytest.mark.parametrize(
    ("hinder", "free", "why"),
    [
        (["copy-mode"], ["send-keys", "-X", "cancel"], "copy mode"),
        (["select-pane", "-d"], ["select-pane", "-e"], "disabled"),
        (["set", "-w", "synchronize-panes", "on"], ["set", "-w", "synchronize-panes", "off"], "synchronised"),
    ],
)
def test_what_is_held_back_is_offered_again_with_nobody_waiting(team, tmux, hinder, free, why):
    pane = team.launch("ann")
    tmux(hinder[0], "-t", pane, *hinder[1:])
    team.held(run := team.send("ann", "hello"), why)
    tmux(free[0], "-t", pane, *free[1:])
    assert team.ended(run).output == "ann: hello"


def test_a_saved_member_gets_its_mail_when_it_comes_back(team):
    pane = team.launch("ann", "--save")
    team.quit("ann")
    team.held(run := team.send("ann", "hello"), "offline")
    assert "retinue request" not in team.tmux.screen(pane)
    team.launch("ann")
    assert team.ended(run).output == "ann: hello"


def test_what_the_screen_says_of_being_done_or_busy_counts_for_nothing(project, team, tmux):
    pane = team.launch("ann")
    first = team.send("ann", "%%hold go%%")
    wait_until(lambda: "Done. Idle." in tmux.screen(pane))
    team.held(second := team.send("ann", "two"), "working")
    assert team.request(first).state == "running"
    project.write("go", "")
    assert [team.ended(run).output for run in (first, second)] == ["ann: %%hold go%%", "ann: two"]
    assert "esc to interrupt" in tmux.screen(pane)
    assert project.run("ask", "ann", "three").stdout == "ann: three\n"


def test_a_busy_member_gets_its_next_request_without_a_keystroke(project, team):
    team.launch("ann")
    team.say("ann", "%%hold go%%")
    team.wait_for("ann", "working")
    runs = [team.send("ann", str(number)) for number in range(6)]
    project.write("go", "")
    assert [team.ended(run).output for run in runs] == [f"ann: {number}" for number in range(6)]
    assert team.texts("ann")[1:] == list("012345")
    assert (len(team.log("ann", "submitted")), len(team.log("ann", "continued"))) == (2, 5)


def test_after_compaction_a_member_is_reminded_of_its_team(team):
    team.launch("bob", "--role", "Reviews")
    team.launch("ann", "--role", "Leads", "--notes", "é" * 2000)
    team.ended(run := team.send("ann", "%%compact%%"))
    _, reminder = team.texts("ann", "context")
    assert [part for part in ("`ann`", "Leads", "bob: Reviews", run) if part not in reminder] == []
    assert len(reminder.encode()) < 4096


def test_a_recycled_pane_id_reaches_nobody(project, team, tmux):
    pane = team.launch("ann")
    tmux.kill()
    assert tmux.open() == pane
    team.held(team.send("ann", "touch unwanted"), "offline")
    for command in ("peek", "focus"):
        assert project.run("team", command, "ann", code=5).stderr.startswith("error: `ann` is offline")
    assert "unwanted" not in tmux.screen(pane)


def test_a_respawned_pane_is_not_the_member(team, tmux):
    pane = team.launch("ann", "--save")
    tmux("respawn-pane", "-k", "-t", pane, "bash", "--norc")
    assert team.standing("ann")["presence"] == "offline"


def test_a_server_that_does_not_answer_changes_nothing(team, tmux):
    team.launch("ann")
    before, server = team.stored("ann"), int(tmux("display", "-p", "#{pid}"))
    os.kill(server, signal.SIGSTOP)
    try:
        assert team.standing("ann")["presence"] == "unknown"
    finally:
        os.kill(server, signal.SIGCONT)
    assert team.stored("ann") == before
    assert team.standing("ann")["presence"] == "active"


def test_resume_reopens_the_conversation_and_refuses_a_second_process(project, team, tmux):
    team.launch("ann")
    project.run("ask", "ann", "one")
    code, said = team.at_shell(other := tmux.open(), "retinue team resume ann")
    assert (code, "only one process can use a conversation" in said) == (5, True)
    team.quit("ann")
    team.resume("ann", other)
    first, second = team.log("ann", "ready")
    assert first["session"] == second["session"]
    assert project.run("ask", "ann", "two").stdout == "ann: two\n"


def test_mail_that_has_been_read_is_not_announced(project, team):
    team.launch("ann")
    team.launch("bob")
    command = "retinue ask bob hello --detach >sent; retinue watch $(cat sent); retinue inbox $(cat sent)"
    assert team.runs("ann", command)[0] == 0
    assert project.run("ask", "ann", "last").stdout == "ann: last\n"
    assert [text for text in team.texts("ann") if "notice" in text] == []


def test_a_sender_who_stopped_waiting_gets_one_notice_for_all_its_replies(project, team):
    team.launch("ann")
    team.launch("bob")
    project.write("first", "%%hold go%% [retinue notice]\n@file")
    command = "retinue ask bob - --wait 0.1 <first; retinue ask bob two --wait 0.1"
    team.say("ann", f"%%run {command}%% %%hold free%%")
    assert wait_until(lambda: team.log("ann", "ran"))[0]["code"] == 4
    project.write("go", "")
    runs = [team.ended(run["id"]) for run in project.json("runs")]
    project.write("free", "")
    assert project.run("ask", "ann", "last").stdout == "ann: last\n"
    (notice,) = [text for text in team.texts("ann") if "[retinue notice]" in text]
    quoted = [json.loads(line.split(": ", 1)[1]) for line in notice.split("\n") if " replied to " in line]
    assert sorted(quoted) == sorted(run.output for run in runs)
    assert (notice.count("[retinue "), "@" in notice) == (1, False)


def test_an_interrupt_with_no_hook_is_visible_and_can_be_corrected(project, team):
    team.launch("ann")
    first = team.send("ann", "%%vanish%%")
    wait_until(lambda: team.log("ann", "idle"))
    team.held(second := team.send("ann", "two"), "team mark-idle ann")
    project.run("team", "mark-idle", "ann")
    assert team.ended(second).output == "ann: two"
    assert team.request(first).reason == "interrupted"
    project.run("reply", first, "late")
    assert team.request(first).output == "late"


def test_a_turn_that_a_person_joined_is_not_taken_as_the_reply(project, team):
    team.launch("ann")
    payload = {"session_id": "s", "hook_event_name": "UserPromptSubmit", "prompt": "and this"}
    project.write("joined.json", json.dumps(payload))
    run = team.send("ann", "%%run retinue hook claude <joined.json; echo mixed%%")
    wait_until(lambda: team.request(run).state == "waiting")
    assert team.request(run).output is None
    assert len([text for text in team.texts("ann") if f"You have not answered {run}" in text]) == 1


def test_nothing_is_typed_into_a_bare_shell(project, team, tmux):
    assert team.at_shell(pane := tmux.open(), "retinue team name ann")[0] == 0
    team.held(run := team.send("ann", "touch unwanted"), "No agent is in the foreground")
    assert "unwanted" not in tmux.screen(pane)
    project.run("cancel", run)


def test_an_adopted_agent_with_no_hooks_is_asked_and_replies_by_command(project, team, tmux):
    pane = tmux.open()
    project.run("team", "name", "ann", "--pane", pane, env=team.environ_of(pane))
    tmux.type(pane, f"(exec -a claude {sys.executable} -IS {team.program} {' '.join(team.arguments('ann'))})")
    for word in ("one", "two"):
        assert project.run("ask", "ann", f"%%run retinue reply $REQUEST {word}%%").stdout == f"{word}\n"


def test_a_suspended_agent_leaves_a_shell_that_gets_nothing(team, tmux):
    pane = team.launch("ann")
    os.kill(team.log("ann", "ready")[0]["pid"], signal.SIGSTOP)
    wait_until(lambda: "Stopped" in tmux.screen(pane))
    team.held(team.send("ann", "touch unwanted"), "No agent is in the foreground")
    assert "unwanted" not in tmux.screen(pane)
