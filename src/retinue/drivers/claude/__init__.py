"""Claude Code, through stream-json and its control channel."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.core.ports.providers import Capabilities, Profile, install_hint
from retinue.drivers.claude.registration import hooks, registration, skills

if TYPE_CHECKING:  # A hook imports this package.
    from retinue.core.ports.drivers import Driver, DriverConfig


def _driver(config: "DriverConfig") -> "Driver":
    from retinue.drivers.claude.session import ClaudeSession
    from retinue.drivers.claude.setup import ClaudeSetup
    from retinue.drivers.external.driver import ProgramDriver

    return ProgramDriver(config, ClaudeSession, ClaudeSetup)


def _restrictions(environ: Mapping[str, str], project_files: Sequence[Path]) -> list[str]:
    from retinue.drivers.claude.setup import restrictions

    return restrictions(environ, project_files)


PROFILE = Profile(
    id="claude",
    title="Claude Code",
    capabilities=Capabilities(steer=True),
    driver=_driver,
    command=("claude",),
    oldest=(2, 1, 334),
    install=install_hint("@anthropic-ai/claude-code", "claude-code"),
    login="Run `claude auth login`, or set ANTHROPIC_API_KEY.",
    keys=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    logins=("CLAUDE_CODE_OAUTH_TOKEN", "AWS_BEARER_TOKEN_BEDROCK"),
    project_files=(".claude", ".mcp.json"),
    guidance_file="CLAUDE.md",
    restrictions=_restrictions,
    trusted_content=lambda path, content: None if "/.claude/.cc-writes/" in f"{path}/" else content,
    registration=registration,
    hooks=hooks,
    skills=skills,
    project_skills=".claude/skills",
)
