"""Gemini CLI, through ACP."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.core.ports.providers import Capabilities, Profile, install_hint
from retinue.drivers.gemini.registration import hooks, registration, skills

if TYPE_CHECKING:  # A hook imports this package.
    from retinue.core.ports.drivers import Driver, DriverConfig


def _driver(config: "DriverConfig") -> "Driver":
    from retinue.drivers.external.driver import ProgramDriver
    from retinue.drivers.gemini.session import GeminiSession
    from retinue.drivers.gemini.setup import GeminiSetup

    return ProgramDriver(config, GeminiSession, GeminiSetup)


def _restrictions(environ: Mapping[str, str], project_files: Sequence[Path]) -> list[str]:
    from retinue.drivers.gemini.setup import restrictions

    return restrictions(environ, project_files)


PROFILE = Profile(
    id="gemini",
    title="Gemini CLI",
    capabilities=Capabilities(
        instructions="prefix", measures=Capabilities().measures - {"cost"}, metered=True
    ),
    driver=_driver,
    command=("gemini",),
    oldest=(0, 72),
    drops_unanswered=True,
    install=install_hint("@google/gemini-cli", "gemini-cli"),
    login="Set GEMINI_API_KEY, or with a Code Assist licence run `gemini` and sign in.",
    keys=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
    project_files=(".gemini", ".env"),
    guidance_file="GEMINI.md",
    restricted_by=".gemini",
    restrictions=_restrictions,
    registration=registration,
    hooks=hooks,
    skills=skills,
    project_skills=".gemini/skills",
)
