"""Snapshots and `team restore`, on a real tmux with stand-in agents."""

import json
import os
import shlex
import shutil
import signal
import time

import psutil
import pytest

from retinue.services.context.app import AppContext
from retinue.services.team.recovery import snapshots, store, taking
from retinue.services.team.recovery.requests import RELAUNCH_CHARACTERS
from tests.support.project import finish
from tests.support.team import Team, widen_hook_deadline
from tests.support.waiting import wait_until


@pytest.fixture
def team(project, tmux):
    project.environ["SHELL"] = "/bin/sh"
    # A login shell may forget PATH.
    (project.home / ".profile").write_text(f"PATH={shlex.quote(project.environ['PATH'])}\n")
    widen_hook_deadline(project)
    return Team(project, tmux)


def capture(project):
    with AppContext(project.root, project.environ) as app:
        snapshots.capture(app)


def files(project):
    return sorted((project.state / "snapshots").glob("*.json"))


def planned(project, **options):
    """Each window's panes, in words."""
    windows = project.json("team", "restore", "--dry-run", **options)["windows"]
    return [
        [f"{pane['action']} {pane['member'] or ''}".strip() for pane in each["panes"]] for each in windows
    ]


def recorded(project):
    (snapshot,) = (json.loads(file.read_text()) for file in files(project))
    return len(snapshot["windows"]), sorted(one["name"] for one in snapshot["members"].values())


def panes(tmux):
    return tmux("list-panes", "-a", "-F", "#S:#I #{pane_id} #{pane_pid}").splitlines()


def came_back(team, name, times=1):
    return wait_until(lambda: team.log(name, "ready")[times:])[0]


def test_after_a_reboot_each_agent_continues_its_own_conversation(project, tmux, team):
    first = team.launch("ann")
    beside = tmux("split-window", "-hdPF", "#{pane_id}", "-t", first, "-c", str(project.root), "sh")
    team.launch("bob", "--save", pane=beside)
    for name in ("ann", "bob"):
        project.run("ask", name, "something confidential")
    sessions = {name: team.log(name, "read")[0]["session"] for name in ("ann", "bob")}
    project.run("team", "snapshot")
    tmux.kill()
    shutil.rmtree(tmux.folder)
    project.run("team", "rename", "ann", "anna")
    queued = team.send("bob", "sent meanwhile")

    (file,) = files(project)
    snapshot = json.loads(text := file.read_text())
    assert (file.stat().st_mode & 0o777, snapshot["version"]) == (0o600, 1)
    assert all(one["conversation"] for one in snapshot["members"].values())
    assert not any(word in text for word in ["confidential", project.environ["PATH"], *sessions.values()])
    assert planned(project) == [["resume anna", "resume bob"]]
    assert "--yes" in project.run("team", "restore", code=2).stderr
    assert not os.path.exists(tmux.folder)

    assert "Restored 1 window" in project.run("team", "restore", "--yes").stdout
    assert {name: came_back(team, name)["session"] for name in sessions} == sessions
    assert team.ended(queued).output == "bob: sent meanwhile"
    assert project.run("ask", "anna", "again").stdout == "ann: again\n"
    before = panes(tmux)
    assert project.json("team", "restore", "--yes") == {"restored": False, "windows": [], "problems": []}
    assert panes(tmux) == before

    tmux.kill()
    assert project.json("team", "restore", "--yes")["restored"]
    assert {name: came_back(team, name, 2)["session"] for name in sessions} == sessions
    assert len(panes(tmux)) == 2


def test_a_new_server_keeps_its_panes_and_displaces_no_snapshot(project, tmux, team):
    for name in ("ann", "bob", "cy"):
        team.launch(name)
    tmux.kill()
    team.resume("bob")
    project.run("team", "remove", "cy")
    (existing,) = panes(tmux)
    preview = project.run("team", "restore", "--dry-run").stdout
    assert "bob has had another pane since" in preview and "cy is no longer a member" in preview
    with project.terminal("team", "restore") as terminal:
        terminal.expect("resume ann.*Restore these")
        terminal.sendline("n")
        assert (finish(terminal), panes(tmux)) == (1, [existing])
    with project.terminal("team", "restore") as terminal:
        terminal.expect("Restore these")
        terminal.sendline("y")
        assert finish(terminal) == 0
    came_back(team, "ann")
    assert [line.split()[0] for line in panes(tmux)] == ["work:0", "work:1", "work:2", "work:3"]
    assert (panes(tmux)[0], tmux("display-message", "-p", "-t", "work:", "#I")) == (existing, "0")
    assert [len(team.log(name, "ready")) for name in ("bob", "cy")] == [2, 1]


def test_a_member_who_was_not_restored_outlasts_another_reboot(project, tmux, team):
    tmux.open()
    team.launch("ann")
    tmux.kill()
    team.launch("bob")
    tmux.kill()
    assert planned(project) == [["resume bob"], ["resume ann"]]


def test_panes_that_die_one_by_one_do_not_wear_the_snapshot_away(project, tmux, team):
    for name in ("ann", "bob", "cy"):
        team.launch(name)
    tmux.open()
    team.quit("ann")
    capture(project)
    tmux("kill-pane", "-t", team.panes["bob"])
    capture(project)
    project.run("team", "list")
    tmux.kill()
    capture(project)
    assert planned(project) == [["resume ann"], ["resume bob"], ["resume cy"]]
    project.run("team", "restore", "--yes")
    assert [one["name"] for one in project.json("team", "list")] == ["ann", "bob", "cy"]


def test_a_loss_counts_once_it_lasts_or_is_meant(project, tmux, team, monkeypatch):
    spare = [tmux.open() for _ in range(3)]
    team.launch("ann")
    tmux("kill-pane", "-t", spare[0])
    for _ in range(2):
        capture(project)
    assert recorded(project) == (4, ["ann"])
    monkeypatch.setattr(taking, "SHRINK_SECONDS", 0)
    capture(project)
    assert recorded(project) == (3, ["ann"])
    tmux("kill-pane", "-t", spare[1])
    team.launch("bob")
    assert recorded(project) == (3, ["ann", "bob"])
    project.run("team", "remove", "bob")
    tmux("kill-pane", "-t", spare[2])
    capture(project)
    assert recorded(project) == (3, ["ann"])
    assert project.json("team", "snapshot")[0]["windows"] == 2


def test_capturing_is_due_now_and_then_and_never_fails(project, tmux, team):
    app = AppContext(project.root, project.environ)
    assert snapshots.is_due(app)
    team.launch("ann")
    team.wait_for_hooks()
    assert not snapshots.is_due(app)
    for offset in (-3600, 3600):
        os.utime(project.state / "snapshots" / "tried", (time.time() + offset,) * 2)
        assert snapshots.is_due(app)
    with AppContext(project.root, {**project.environ, "PATH": str(project.root)}) as without_tmux:
        snapshots.capture(without_tmux)
    assert recorded(project) == (1, ["ann"])
    shutil.rmtree(project.state / "snapshots")
    (project.state / "snapshots").write_text("in the way")
    capture(project)
    assert project.json("team", "snapshot", code=1)["error"]["code"] == "ledger_unavailable"


def test_only_the_newest_snapshots_are_kept(project, tmux, team, monkeypatch):
    team.launch("ann")
    (own,) = files(project)
    for number in (1, 2, 3):
        os.utime(shutil.copy(own, own.with_stem(f"old{number}")), (number, number))
    monkeypatch.setattr(store, "SNAPSHOTS", 2)
    tmux.open()
    capture(project)
    assert set(files(project)) == {own, own.with_stem("old3")}


def test_restores_at_once_or_killed_half_way_make_each_window_once(project, tmux, team):
    tmux.open()
    for _ in range(11):
        tmux("new-window", "-d", "sh")
    team.launch("ann")
    tmux.kill()
    # The restore is stopped at its twelfth call to tmux, so that the kill is certain to come half way.
    counter = (
        f'echo >> {project.root}/calls; [ "$(wc -l < {project.root}/calls)" -lt 12 ] || kill -STOP $PPID'
    )
    project.write("bin/tmux", f'#!/bin/sh\n{counter}\nexec {shutil.which("tmux")} "$@"').chmod(0o755)
    slowed = {**project.environ, "PATH": f"{project.root / 'bin'}:{project.environ['PATH']}"}
    with project.start("team", "restore", "--yes", env=slowed) as doomed:
        wait_until(lambda: psutil.Process(doomed.pid).status() == psutil.STATUS_STOPPED)
        doomed.send_signal(signal.SIGKILL)
    assert 0 < len(planned(project)) < 13
    with project.start("team", "restore", "--yes") as one, project.start("team", "restore", "--yes") as other:
        assert (one.wait(60), other.wait(60)) == (0, 0)
    came_back(team, "ann")
    assert [line.split()[0] for line in panes(tmux)] == [f"work:{index}" for index in range(13)]
    assert len(team.log("ann", "ready")) == 2


def test_odd_folders_stay_text_and_missing_ones_are_named(project, tmux, team):
    tmux.open()
    folders = {
        "ann": project.root / "a; $(touch ran) #{pid} '\x1b[2J\n",
        "bob": project.root / "deep" / "gone",
    }
    for name, folder in folders.items():
        folder.mkdir(parents=True)
        pane = tmux("new-window", "-dPF", "#{pane_id}", "-c", str(folder).replace("#", "##"), "sh")
        team.launch(name, pane=pane)
    (project.root / "\udcff").mkdir()
    tmux(
        "new-session", "-d", "-s", "x; #(touch ran)".replace("#", "##"), "-c", f"{project.root}/\udcff", "sh"
    )
    project.run("team", "snapshot")
    tmux.kill()
    folders["bob"].rmdir()
    assert planned(project) == [["shell"], ["resume ann"], ["shell"], ["shell"]]
    preview = project.run("team", "restore", "--yes").stderr
    assert f"{folders['bob']} is gone. bob is not resumed" in preview and "\x1b" not in preview
    assert came_back(team, "ann")["folder"] == str(folders["ann"])
    assert tmux("list-sessions", "-F", "#S").splitlines() == ["work", "x; #(touch ran)"]
    assert not list(project.root.rglob("ran"))


def test_an_agent_that_cannot_start_is_reported_and_leaves_a_shell(project, tmux, team):
    team.launch("ann")
    tmux.kill()
    team.program.rename(away := team.program.with_name("away"))
    (problem,) = project.json("team", "restore", "--yes", code=1)["problems"]
    pane = tmux("list-panes", "-F", "#{pane_id}")
    assert f"ann is not back. See pane {pane}" in problem and "There is no program" in tmux.screen(pane)
    away.rename(team.program)
    team.resume("ann", pane)


def test_what_cannot_be_read_or_asked_is_reported_and_kept(project, tmux, team):
    assert project.run("team", "restore").stdout == "There is nothing to restore.\n"
    assert not (project.state / "snapshots").exists()
    team.launch("ann")
    assert planned(project) == []
    tmux.kill()
    (own,) = files(project)
    own.with_stem("cut").write_bytes(own.read_bytes()[:50])
    own.with_stem("later").write_text('{"version": 2}')
    answer = project.json("team", "restore", "--dry-run", code=1)
    assert len(answer["windows"]) == 1
    assert "cut.json cannot be read" in answer["problems"][0] and "has format 2" in answer["problems"][1]
    without_tmux = {**project.environ, "PATH": str(project.root)}
    assert "no tmux program" in project.run("team", "restore", "--yes", env=without_tmux, code=1).stderr
    assert len(files(project)) == 3


@pytest.mark.parametrize("words", [["restore", "--yes"], ["snapshot"], ["relaunch", "--", "true"]])
def test_a_run_is_refused(project, words):
    inside = {**project.environ, "RETINUE_RUN": "0123456789abcdef"}
    assert "inside run" in project.run("team", *words, env=inside, code=2).stderr


EXTENSION = """#!/bin/sh
retinue team relaunch -- ./board "$@" && printf '%s\\n' "$@" >> started
while read -r line; do [ "$line" = quit ] && exit; retinue team relaunch --clear && touch cleared; done
"""


def test_a_program_in_the_foreground_is_relaunched_while_it_runs(project, tmux, team):
    project.write("board", EXTENSION).chmod(0o755)
    words = ["$a b; $(touch ran)", "--json", key := project.environ["OPENAI_API_KEY"]]
    started = "".join(f"{word}\n" for word in words)
    tmux.type(tmux.open(), shlex.join(["./board", *words]))
    wait_until(lambda: project.read("started") == started)
    assert key not in files(project)[0].read_text()
    tmux.kill()
    preview = project.run("team", "restore", "--yes").stderr
    assert "relaunch ./board '$a b; $(touch ran)' --json '[hidden: " in preview
    wait_until(lambda: project.read("started") == started * 2)

    tmux.type(pane := tmux("list-panes", "-F", "#{pane_id}"), "quit")
    wait_until(lambda: tmux("display-message", "-p", "-t", pane, "#{@retinue_ended}"))
    assert team.at_shell(pane, "retinue team snapshot")[0] == 0
    code, complaint = team.at_shell(pane, "retinue team relaunch -- true")
    assert code == 2 and "foreground" in complaint
    tmux.kill()
    assert planned(project) == [["shell"]]


def test_a_request_to_be_relaunched_can_be_taken_back(project, tmux, team):
    project.write("board", EXTENSION).chmod(0o755)
    tmux.type(pane := tmux.open(), "./board x")
    wait_until(lambda: project.read("started"))
    tmux.type(pane, "clear")
    wait_until((project.root / "cleared").exists)
    tmux.kill()
    assert planned(project) == [["shell"]]
    assert "either" in project.run("team", "relaunch", code=2).stderr


def test_a_command_to_relaunch_is_taken_up_to_its_limit(team, tmux):
    pane = tmux.open()

    def request(length):
        word = f"$(printf %0{length - len('echo ')}d 0)"
        return team.at_shell(pane, f"sh -c 'retinue team relaunch -- echo {word}; exit $?'")

    assert request(RELAUNCH_CHARACTERS)[0] == 0
    code, complaint = request(RELAUNCH_CHARACTERS + 1)
    assert (code, f"up to {RELAUNCH_CHARACTERS:,} characters" in complaint) == (2, True)
