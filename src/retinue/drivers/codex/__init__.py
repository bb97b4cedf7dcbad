"""Codex, through its app-server."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.core.ports.providers import Capabilities, Profile, install_hint
from retinue.drivers.codex.registration import hooks, registration, skills

if TYPE_CHECKING:  # A hook imports this package.
    from retinue.core.ports.drivers import Driver, DriverConfig


def _driver(config: "DriverConfig") -> "Driver":
    from retinue.drivers.codex.session import CodexSession
    from retinue.drivers.codex.setup import CodexSetup
    from retinue.drivers.external.driver import ProgramDriver

    return ProgramDriver(config, CodexSession, CodexSetup)


def _restrictions(environ: Mapping[str, str], project_files: Sequence[Path]) -> list[str]:
    from retinue.drivers.codex.setup import restrictions

    return restrictions(environ, project_files)


PROFILE = Profile(
    id="codex",
    title="Codex",
    capabilities=Capabilities(steer=True),
    driver=_driver,
    command=("codex",),
    oldest=(0, 172),
    install=install_hint("@openai/codex", "codex"),
    login="Run `codex login`, or set OPENAI_API_KEY.",
    keys=None,
    logins=("CODEX_API_KEY",),
    project_files=(".codex",),
    guidance_file="AGENTS.md",
    restrictions=_restrictions,
    registration=registration,
    hooks=hooks,
    skills=skills,
    project_skills=".agents/skills",
)
