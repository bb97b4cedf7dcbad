"""Who may use a server, and what is wrong with settings."""

import re
from pathlib import Path

import pytest

from tests.support.model_server import say


@pytest.mark.parametrize(
    ("policy", "flags"), [('exec = "deny"', ["--allow", "exec"]), ("", ["--unattended"])]
)
def test_a_denied_server_is_never_spawned_and_the_run_goes_on(project, unruly, policy, flags):
    unruly(more=f"[policy]\n{policy}")
    project.server.script = [say("Done.")]
    assert "goes on without the MCP server `shop`" in project.run("ask", "clerk", "Go", *flags).stderr
    assert project.read("seen") is None


def test_a_repositorys_agent_has_servers_only_once_it_is_trusted(project, unruly):
    unruly(more='[policy]\nallow = ["tool start:shop"]')
    project.write(".retinue/agents/visitor.md", "---\nmcp: [shop]\n---\n")
    project.server.script = [say("Done.")]
    assert "cannot use the MCP tools of shop" in project.run("ask", "visitor", "Go", "--allow", "exec").stderr
    assert project.read("seen") is None
    project.environ["RETINUE_TRUST"] = "1"
    project.run("ask", "visitor", "Go")
    assert "shop__act" in project.server.requests[-1].tools


@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({}, "either a `command` or a `url`"),
        ({"command": "npx server"}, "config.toml:2: `mcp.shop.command`: Expected `list`"),
        ({"command": ["x"], "token_env": "KEY"}, "config.toml:3: `mcp.shop.token_env`: this is only for"),
        ({"command": ["x"], "env": ["KEY=value"]}, "this takes variables' names"),
        ({"command": ["x"], "capabilities": []}, "`mcp.shop.capabilities`"),
        ({"command": ["x"], "chosen": "shp"}, "has no `[mcp.shp]`"),
    ],
)
def test_bad_settings_are_refused_with_their_place(project, set_up, settings, problem):
    set_up(**settings)
    assert problem in project.run("ask", "clerk", "Go", code=2).stderr


def test_another_provider_cannot_be_given_servers(project, unruly):
    unruly()
    project.write(project.state / "agents/clerk.md", "---\nprovider: claude\nmcp: [shop]\n---\n")
    assert "has its own settings for MCP servers" in project.run("ask", "clerk", "Go", code=2).stderr


def test_the_manuals_example_is_valid(project):
    manual = (Path(__file__).parents[3] / "docs/guides/mcp.md").read_text()
    settings, agent = re.findall(r"^```\w+\n(.*?)^```", manual, re.M | re.S)
    project.configure(settings)
    project.write(project.state / "agents/clerk.md", agent)
    assert "clerk.md" in project.run("agents", "validate").stdout
