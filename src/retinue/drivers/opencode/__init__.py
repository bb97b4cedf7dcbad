"""opencode, through ACP."""

from typing import TYPE_CHECKING

from retinue.core.ports.providers import Capabilities, Profile
from retinue.drivers.opencode.registration import hooks, registration, skills

if TYPE_CHECKING:  # A hook imports this package.
    from retinue.core.ports.drivers import Driver, DriverConfig


def _driver(config: "DriverConfig") -> "Driver":
    from retinue.drivers.external.driver import ProgramDriver
    from retinue.drivers.opencode.session import OpencodeSession

    return ProgramDriver(config, OpencodeSession)


PROFILE = Profile(
    id="opencode",
    title="opencode",
    capabilities=Capabilities(instructions="prefix", measures=frozenset({"tool_calls", "seconds"})),
    driver=_driver,
    command=("opencode",),
    oldest=(1, 19),
    install="Run `npm install -g opencode-ai@latest`.",
    login="Run `opencode auth login`.",
    keys=None,
    project_files=(".opencode", "opencode.json", "opencode.jsonc"),
    guidance_file="AGENTS.md",
    registration=registration,
    hooks=hooks,
    skills=skills,
    project_skills=".opencode/skills",
)
