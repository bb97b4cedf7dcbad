"""Members whose programs are the real ones, on their real screens."""

import json

import pytest

from tests.support import screens
from tests.support.agents import PROVIDERS
from tests.support.model_server import say, turn
from tests.support.screens import USUAL, RealTeam, guarded_shell, retinue_tool
from tests.support.team import widen_hook_deadline

ANSWER = 'Two things:\n\n  1. a < b && "é"\n  2. `done`'
REMINDER = "a member of a Retinue team"
FULL = (900_000, 10)
COMPACTED = {
    "claude": "Compacted",
    "codex": "Context compacted",
    "gemini": "compress",
    "opencode": "Compaction ·",
}
FIRST_PROMPT = {"claude": [], "codex": [], "gemini": ["-i"], "opencode": ["--prompt"]}


@pytest.fixture
def team(project, tmux):
    widen_hook_deadline(project)
    return RealTeam(project, tmux)


def test_claude_code_and_codex_ask_and_answer_each_other_by_name_in_panes_too_small_for_the_letter(
    project, team
):
    screens.install(project, "claude", "codex")
    allowed = {"claude": ["--allowed-tools", "mcp__retinue__ask"], "codex": ["--yolo"]}
    names = {"claude": "lead", "codex": "reviewer"}
    for provider, name in names.items():
        team.start(name, provider, *USUAL[provider], *allowed[provider])
        team.tmux("resize-window", "-t", team.panes[name], "-x", "55", "-y", "18")
    for provider, other in (("claude", "reviewer"), ("codex", "lead")):
        name = names[provider]
        question = f"{'What do you see? ' * 35}{team.scenes.add(other, say(f'{other} sees nothing'))}"
        asking = retinue_tool(provider, "ask", agent=other, prompt=question)
        team.wait_for_box(name)
        asked = team.send(name, team.scenes.add(f"{name}-asks", asking, say("I have asked")))

        assert team.ended(asked).output == "I have asked"
        assert f"{other} sees nothing" in team.scenes.requests[f"{name}-asks"][1].results[-1]
        assert f" from {name}]\n{question}\n" in "".join(team.scenes.requests[other][0].prompts)


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_request_waits_out_a_draft_and_a_dialog_and_is_answered_exactly(project, team, provider):
    screens.install(project, provider)
    team.launch("coder", provider)
    team.press("coder", "!")
    team.until(lambda: team.box("coder") is None)
    team.press("coder", "!" if provider == "gemini" else "BSpace")
    team.wait_for_box("coder")

    team.press("coder", "-l", "I was about to")
    team.wait_for_box("coder", "I was about to")
    looking = turn("Let me look.", guarded_shell(provider, "touch approved").calls)
    first = team.send("coder", f"!touch ran\n{team.scenes.add('first', looking, say(ANSWER))}\n\nThanks")
    team.held(first, "draft")
    assert team.box("coder").text == "I was about to"
    team.press("coder", "C-u")

    team.wait_for("coder", "dialog")
    team.until(lambda: team.box("coder") is None)
    second = team.send("coder", team.scenes.add("second"))
    team.scenes.add("second", retinue_tool(provider, "reply", run=second, text="Second"), say("Sent"))
    team.held(second, "waits for a person")
    assert project.read("approved") is None
    team.confirm("coder", (project.root / "approved").exists)
    if provider == "gemini":
        team.shows("coder", "Allow execution of MCP tool")
        team.press("coder", "Enter")

    assert [team.ended(run).output for run in (first, second)] == [ANSWER, "Second"]
    assert (project.read("approved"), project.read("ran")) == ("", None)
    read = "".join(team.scenes.requests["first"][0].prompts)
    assert "!touch ran\n" in read and "I was about to" not in read
    # The second came while it was busy, so that only Gemini CLI needed another paste.
    events = json.dumps(project.events(second))
    assert ("continue the turn of" in events, "paste into" in events) == (
        provider != "gemini",
        provider == "gemini",
    )
    usage = team.request(first).usage
    is_given = provider in ("gemini", "opencode")
    assert (usage.input_tokens, usage.output_tokens) == ((200, 20) if is_given else (None, None))


def test_codex_answers_through_notify_alone_and_the_users_own_notify_still_runs(project, team):
    screens.install(project, "codex")
    config, notified = project.home / ".codex/config.toml", project.home / "notified"
    own = ["sh", "-c", f'echo "$0" >> {notified}']
    config.write_text(f"notify = {json.dumps(own)}\n{config.read_text()}")
    team.start("coder", "codex")
    team.shows("coder", "Hooks need review")
    team.until(lambda: "Needs you: at a dialog" in project.run("team", "list").stdout)
    first = team.send("coder", team.scenes.add("first", say(ANSWER)))
    team.held(first, "dialog")
    team.press("coder", "3", "Enter")

    assert team.ended(first).output == ANSWER
    team.until(lambda: notified.exists() and "Two things" in notified.read_text())

    # No hook says that this dialog is open, so only the screen keeps Enter from approving it.
    team.wait_for_box("coder")
    team.say("coder", team.scenes.add("own", guarded_shell("codex", "touch approved"), say("Done")))
    team.shows("coder", "Would you like to run")
    second = team.send("coder", team.scenes.add("second", say("Second")))
    team.held(second, "shows a dialog")
    team.press("coder", "Escape")

    assert team.ended(second).output == "Second"
    assert project.read("approved") is None
    assert "trusted_hash" not in config.read_text()


@pytest.mark.parametrize("providers", [PROVIDERS[:2], PROVIDERS[2:]], ids="-".join)
def test_members_continue_their_own_conversations_after_tmux_dies_and_know_their_team_after_compaction(
    project, tmux, team, providers
):
    screens.install(project, *providers)
    own = {provider: screens.add_own_hook(project, provider) for provider in providers}
    members = {f"{provider}-member": provider for provider in providers}
    for name, provider in members.items():
        first = team.scenes.add(f"start-{name}", say(f"Secret of {name}"))
        team.start(name, provider, *USUAL[provider], *own[provider], *FIRST_PROMPT[provider], first)
    for name in members:
        team.shows(name, f"Secret of {name}")
        team.wait_for(name, "idle")
        assert f"You are `{name}`" in team.scenes.requests[f"start-{name}"][0].raw.decode()
    assert sorted(path.name for path in project.home.glob("heard-*")) == [f"heard-{one}" for one in providers]

    tmux.kill()
    asked = {
        name: team.send(
            name, team.scenes.add(f"back-{name}", say("Back", FULL if "gemini" in name else (100, 10)))
        )
        for name in members
    }
    project.run("team", "restore", "--yes")
    team.panes = {name: team.until(lambda name=name: team.standing(name)["pane"]) for name in members}

    for name, run in asked.items():
        assert team.ended(run).output == "Back"
        request = team.scenes.requests[f"back-{name}"][0]
        assert [one for one in members if f"Secret of {one}" in request.raw.decode()] == [name]
        assert "".join(request.prompts).count(f"%%start-{name}%%") == 1

    for name, provider in members.items():
        project.run("team", "set", name, "--role", "Keeps the keys")
        team.wait_for_box(name)
        if provider == "gemini":  # It compresses by itself, since its last reply filled the context.
            team.ended(team.send(name, team.scenes.add("filler", say("Nothing"))))
        else:
            team.say(name, "/compact")
    for name, provider in members.items():
        team.shows(name, COMPACTED[provider])
        assert team.ended(team.send(name, team.scenes.add(f"after-{name}", say("After")))).output == "After"
        request = team.scenes.requests[f"after-{name}"][0].raw.decode()
        assert (
            f"You are `{name}`, {REMINDER} of agents in terminal panes. Your role: Keeps the keys" in request
        )
