"""opencode, through ACP."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from retinue.core.ports.providers import Capabilities, Profile, install_hint
from retinue.drivers.opencode.registration import hooks, registration, skills

if TYPE_CHECKING:  # A hook imports this package.
    from retinue.core.ports.drivers import Driver, DriverConfig


def _driver(config: "DriverConfig") -> "Driver":
    from retinue.drivers.external.driver import ProgramDriver
    from retinue.drivers.opencode.session import OpencodeSession
    from retinue.drivers.opencode.setup import OpencodeSetup

    return ProgramDriver(config, OpencodeSession, OpencodeSetup)


def _restrictions(environ: Mapping[str, str], project_files: Sequence[Path]) -> list[str]:
    from retinue.drivers.opencode.setup import restrictions

    return restrictions(environ, project_files)


def _trusted_content(path: Path, content: bytes) -> bytes | None:
    from retinue.drivers.opencode.settings import without_own_additions

    return without_own_additions(path, content)


PROFILE = Profile(
    id="opencode",
    title="opencode",
    capabilities=Capabilities(
        instructions="prefix", measures=frozenset({"tool_calls", "seconds"}), metered=True
    ),
    driver=_driver,
    command=("opencode",),
    oldest=(1, 19),
    install=install_hint("opencode-ai", "opencode"),
    login="Run `opencode auth login`.",
    keys=None,
    project_files=(".opencode", "opencode.json", "opencode.jsonc"),
    guidance_file="AGENTS.md",
    restrictions=_restrictions,
    trusted_content=_trusted_content,
    registration=registration,
    hooks=hooks,
    skills=skills,
    project_skills=".opencode/skills",
)
