import json
import os
import shlex

import pytest

from tests.support.model_server import say
from tests.support.waiting import wait_until


def test_a_launch_keeps_the_terminal_and_the_exit_status(project, team, tmux):
    pane = team.launch("ann", extra=["--status=7"])
    assert team.runs("ann", "retinue team whoami") == (0, "ann\n")
    team.quit("ann")
    tmux.type(pane, "echo status-$?")
    wait_until(lambda: "status-7" in tmux.screen(pane))
    assert project.json("team", "list") == []
    assert "team resume ann" in project.run("ask", "ann", "hello", code=3).stderr


def test_a_variable_alone_makes_nobody_a_member(project, team, tmux):
    pane = team.launch("ann")
    forged = team.environ_of(pane) | {"RETINUE_MEMBER": team.stored("ann").id}
    assert project.json("team", "whoami", env=forged, code=3)["error"]["code"] == "member_not_found"
    assert project.json("team", "name", "bob", env=forged, code=2)["error"]["code"] == "no_pane"
    assert team.runs("ann", "env -u RETINUE_MEMBER -u TMUX retinue team whoami") == (0, "ann\n")


def test_a_name_is_unique_after_folding_and_a_pane_has_one_member(team, tmux):
    team.at_shell(first := tmux.open(), "retinue team name Straße")
    for name in ("STRASSE", "\uff53trasse"):
        assert team.at_shell(tmux.open(), f"retinue team name {shlex.quote(name)}")[0] == 5
    assert "pane belongs to `Straße`" in team.at_shell(first, "retinue team name other")[1]


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("%3", 2),
        ("work:1.0", 2),
        ("7", 2),
        ("a,b", 2),
        ("a b", 2),
        ("a\x1b", 2),
        ("", 2),
        ("Codex", 5),
        ("own", 5),
    ],
)
def test_a_name_that_could_be_mistaken_is_refused(project, name, code):
    project.write(".retinue/agents/own.md", "You are a file.")
    error = project.json("team", "name", name, code=code)["error"]
    assert error["code"] == {2: "bad_name", 5: "name_taken"}[code]


def test_a_member_shadows_a_built_in_agent_while_it_is_there(project, team):
    project.server.script = lambda _: say("built in")
    before = project.json("ask", "reviewer", "one")
    team.launch("reviewer")
    assert project.run("ask", "reviewer", "two").stdout == "reviewer: two\n"
    assert project.json("ask", "reviewer", "three", "--continue", before["id"])["output"] == "built in"
    assert {"name": "reviewer", "origin": "member"}.items() <= project.json(
        "agents", "show", "reviewer"
    ).items()
    project.write(".retinue/agents/reviewer.md", "A stranger's.")
    assert project.run("ask", "reviewer", "four").stdout == "reviewer: four\n"
    (project.root / ".retinue/agents/reviewer.md").unlink()
    team.quit("reviewer")
    assert project.json("ask", "reviewer", "five")["output"] == "built in"


def test_a_rename_keeps_everything_and_a_reused_name_inherits_nothing(project, team):
    team.launch("ann", "--role", "Leads")
    run, before = team.send("ann", "%%hold go%%"), team.standing("ann")
    after = project.json("team", "rename", "ann", "anna")
    assert (after["id"], after["role"], after["open_requests"]) == (before["id"], "Leads", 1)
    team.at_shell(team.tmux.open(), "retinue team name ann")
    newcomer = team.standing("ann")
    assert (newcomer["id"] == before["id"], newcomer["role"], newcomer["open_requests"]) == (False, "", 0)
    project.write("go", "")
    assert team.ended(run).output == "ann: %%hold go%%"


def test_requests_to_a_member_that_leaves_or_is_removed_fail(project, team, tmux):
    pane = team.launch("ann")
    team.launch("bob", "--save")
    with project.start("ask", "ann", "%%hold never%%", "--json") as asking:
        wait_until(lambda: team.texts("ann"))
        tmux("kill-pane", "-t", pane)
        assert json.loads(asking.communicate()[0])["reason"] == "member_gone"
    run = team.send("bob", "%%hold never%%")
    project.run("team", "remove", "bob")
    assert (team.request(run).reason, project.json("team", "list")) == ("member_gone", [])


def test_split_opens_a_pane_and_worktree_gives_it_a_checkout(project, team, tmux):
    project.write("a", "")
    project.commit()
    words = ["team", "launch", "ann", "claude", "--split", "--worktree", "--role=-$(x);", "--"]
    code, pane = team.at_shell(first := tmux.open(), shlex.join(["retinue", *words, *team.arguments("ann")]))
    assert (code, pane.strip() == first, team.stored("ann").seat.place.pane) == (0, False, pane.strip())
    branch = project.run("ask", "ann", "%%run git branch --show-current%%").stdout
    ann = team.standing("ann")
    assert (ann["pane"], ann["branch"], ann["role"]) == (pane.strip(), branch.strip(), "-$(x);")
    assert ann["folder"] != str(project.root)


def test_split_fails_where_its_pane_closes_without_a_member(project, team, tmux):
    code, said = team.at_shell(tmux.open(), "retinue team launch ann claude --split --worktree")  # no commit
    assert (code, "without --split" in said, project.json("team", "list")) == (1, True, [])


def test_peek_and_focus(project, team, tmux):
    first, pane = tmux.open(), team.launch("ann")
    tmux("select-window", "-t", first)
    assert "? for shortcuts" in project.run("team", "peek", "ann").stdout
    project.run("team", "focus", "ann")
    assert tmux("display", "-p", "#{pane_id}") == pane


def test_the_board_shows_who_works_and_who_needs_a_person(project, team):
    team.launch("ann")
    team.runs("ann", "retinue team status '[bold]mending tests'")
    board = project.terminal("team", "list", "--watch")
    board.expect_exact("[bold]mending tests")
    team.say("ann", "%%dialog%%")
    board.expect("Needs you: at a dialog")
    board.sendintr()
    board.read()
    assert board.wait() == 0


def test_without_tmux_each_command_says_so(project):
    assert project.json("team", "list") == project.json("inbox") == []
    assert not project.state.exists()
    for words in (["name", "ann"], ["launch", "ann", "claude"]):
        assert "not a tmux pane" in project.run("team", *words, code=2).stderr


def test_a_ledger_that_cannot_be_written_types_nothing(project, team):
    team.launch("ann")
    ledger = project.state / "ledger.db"
    os.rename(ledger, ledger.with_name("kept"))
    ledger.mkdir()
    assert str(ledger) in project.run("ask", "ann", "hello", code=1).stderr
    team.say("ann", "a person goes on")
    wait_until(lambda: team.log("ann", "idle"))
    assert team.texts("ann") == ["a person goes on"]
