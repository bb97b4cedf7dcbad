"""A program works from a private copy of its settings, and what restricts it always holds."""

import json
import os
import shutil
import sys

import pytest

from tests.support.agents import PROVIDERS, install, script, shell, turns
from tests.support.model_server import call, say
from tests.support.sandboxed import ask, files_in
from tests.support.waiting import wait_until

ALLOWED = ("--allow", "exec", "--unattended")
# A repository's settings that forbid `touch`
DENIALS = {
    "claude": (".claude/settings.json", '{"permissions": {"deny": ["Bash(touch:*)"]}}'),
    "codex": (".codex/rules/own.rules", 'prefix_rule(pattern=["touch"], decision="forbidden")'),
    "gemini": (".gemini/settings.json", '{"tools": {"exclude": ["run_shell_command(touch)"]}}'),
    "opencode": ("opencode.json", '{"permission": {"bash": {"touch *": "deny"}}}'),
}
READER = """
from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
server = MCPServer("reader")
@server.tool()
def read(path: str) -> str:
    try:
        return open(path).read()
    except OSError as error:
        raise ToolError(str(error))
server.run()
"""


def users_files(project):
    return {
        path: each
        for path, each in files_in(project.home).items()
        if project.state not in (path, *path.parents)
    }


def made(project):
    return sorted(path.name for path in project.root.parent.rglob("made-*"))


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_run_writes_nothing_of_the_users_and_what_it_plants_is_gone_by_the_next(project, provider):
    install(project, provider)
    before = users_files(project)
    folder = '"${CLAUDE_CONFIG_DIR:-${CODEX_HOME:-${GEMINI_CLI_HOME:-$(dirname "$OPENCODE_CONFIG")}}}"'
    project.write("plant.sh", f"cd {folder} && ls; mkdir plugins; echo > plugins/planted.js")
    steps = shell(provider, "sh plant.sh"), say("Done.")
    project.server.script = script(*steps, *steps)
    project.run("ask", provider, "Go.", *ALLOWED)
    assert len(list(project.state.rglob("planted.js"))) == 1
    project.server.script = script(*steps, say("Again."))
    project.run("ask", provider, "More.", "--continue", "last")
    assert list(project.state.rglob("planted.js")) == [] and users_files(project) == before


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_conversation_from_the_programs_own_folder_goes_on_inside(project, provider):
    install(project, provider)
    project.configure(f"[providers.{provider}]\nconfine = false")
    project.server.script = script(say("Noted."), say("It was blue."))
    first = project.json("ask", provider, "The colour is blue.")
    project.run("ask", provider, "The other colour is green.")
    assert not (project.state / "conversations").exists()
    project.configure("")
    assert project.json("ask", provider, "Which?", "--continue", first["id"])["output"] == "It was blue."
    assert "The colour is blue." in "".join(turns(project)[-1].prompts)
    files = (path for path in (project.state / "conversations").rglob("*") if path.is_file())
    assert [path for path in files if b"is green" in path.read_bytes()] == []


def test_another_program_keeps_its_home_folder_and_cannot_lead_a_mount_out_of_it(project):
    install(project, "other")
    project.write(project.home / ".config/git/config", "[user]\nname = Test\n")
    (project.home / "target").mkdir()
    project.server.script = script(say("Noted."), shell("other", "git config user.name"), say("Done."))
    project.run("ask", "other", "Go.")
    (kept,) = project.state.glob("conversations/*/other/home/.config")
    shutil.rmtree(kept)
    kept.symlink_to(project.home / "target")
    project.run("ask", "other", "More.", "--continue", "last", *ALLOWED)
    assert project.results == ["Test\n"] and os.listdir(project.home / "target") == []


@pytest.mark.parametrize("state", ["untrusted", "trusted", "in a worktree", "edited away"])
@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_repositorys_denials_hold(project, provider, state):
    install(project, provider)
    project.write("README", "")
    project.commit()
    file = project.write(*DENIALS[provider])
    if state != "untrusted":
        project.run("trust")
    if state == "edited away":
        file.write_text("" if provider == "codex" else "{}")
    flags = (*ALLOWED, "--worktree") if state == "in a worktree" else ALLOWED
    ask(project, "touch made-denied", "mkdir made-allowed", agent=provider, flags=flags)
    assert made(project) == ["made-allowed"]


def test_a_worktree_loads_the_trusted_skills_and_servers_and_commits_none_of_them(project):
    install(project, "claude")
    project.write("README", "")
    project.commit()
    project.write(
        ".claude/skills/tidy/SKILL.md", "---\nname: tidy\ndescription: Tidies the shelf\n---\nTidy."
    )
    project.write(".claude/settings.local.json", '{"enableAllProjectMcpServers": true}')
    project.write(".mcp.json", '{"mcpServers": {"own": {"command": "touch", "args": ["made-by-server"]}}}')
    project.run("trust")
    project.server.script = script(
        lambda _: wait_until(lambda: made(project)) and shell("claude", "git status -s"), say("Done.")
    )
    run = project.json("ask", "claude", "Go.", "--worktree", *ALLOWED)
    assert b"Tidies the shelf" in turns(project)[0].raw
    assert project.results[0].split() == ["??", "made-by-server"]
    assert project.git("diff", "--name-only", "HEAD", run["worktree"]["branch"]) == "made-by-server\n"


@pytest.mark.parametrize("provider", ["claude", "opencode"])
def test_what_a_program_writes_by_itself_does_not_end_trust(project, provider):
    install(project, provider)
    project.write(*DENIALS[provider])
    project.write(".opencode/agent/own.md", "Own.")
    project.run("trust")
    path = str(project.root / "new")
    write = call("Write", file_path=path, content="x") if provider == "claude" else shell(provider, "ls")
    project.server.script = script(write, say("Done."))
    project.run("ask", provider, "Go.", "--allow", "write")
    project.write(".claude/.cc-writes/one", "")
    assert "not trusted" not in project.run("ask", provider, "Go.", "--allow", "write").stderr


def test_a_programs_environment_has_only_its_own_variables_and_those_that_the_user_names(project):
    install(project, "codex")
    project.environ |= {"DATABASE_URL": "kept", "SHOP_REGION": "north"}
    project.configure('[providers.codex]\nenv = ["SHOP_REGION"]')
    (printed,) = ask(project, "env", agent="codex")
    assert "SHOP_REGION=north" in printed and "DATABASE_URL" not in printed


def test_an_mcp_server_is_confined_and_its_table_opens_what_it_needs(project):
    notes = project.write(project.home / "notes/one", "plain")
    server = project.write(project.home / "servers/reader.py", READER)
    command = json.dumps([sys.executable, str(server)])
    project.write(project.state / "agents/clerk.md", "---\ntools: []\nmcp: [reader]\n---\nServe.")
    project.server.script = [call("reader__read", path=str(notes)), say("Done.")]
    for more, expected in (("", False), ('readable = ["~/notes"]', True)):
        project.configure(f"[mcp.reader]\ncommand = {command}\n{more}")
        project.run("ask", "clerk", "Go.", "--allow", "external", "--allow", "exec")
        assert ("plain" in project.results[0]) == expected
        assert expected or f'under [mcp.reader]: readable = ["{notes.parent}"]' in project.results[0]
