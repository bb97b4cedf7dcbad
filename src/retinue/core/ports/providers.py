"""What Retinue knows about a provider before it starts anything."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from retinue.core.permissions.effects import Capability
from retinue.core.settings.providers import ProviderId, ProviderSettings

if TYPE_CHECKING:
    from retinue.core.ports.drivers import Driver, DriverConfig
    from retinue.core.ports.registration import HookFile, HookSettings, Registration

PROGRAM_CAPABILITIES = tuple(capability for capability in Capability if capability is not Capability.DELEGATE)
"""The capabilities that a program can use by itself. Only Retinue can delegate."""


class Capabilities(Struct, frozen=True, kw_only=True):
    """The features that a provider supports. A request that needs another fails before anything starts."""

    create: bool = True
    """Whether it can start a conversation."""
    exact_resume: bool = True
    """Whether an interrupted run continues in the same session that it began in."""
    observe: bool = True
    """Whether it reports its calls as it makes them."""
    continues: bool = True
    """Whether it can take a further prompt in an earlier conversation."""
    cancel: bool = True
    steer: bool = False
    """Whether it accepts a message from the user while it works."""
    instructions: Literal["field", "prefix"] = "field"
    """How instructions are sent: in a field of their own, or before the prompt.

    The stored prompt never includes them.
    """
    measures: frozenset[str] = frozenset({"turns", "tool_calls", "tokens", "cost", "seconds"})
    """The limits whose use it reports while it works."""
    metered: bool = False
    """Whether its requests with a key all pass Retinue, which counts their tokens and cost."""
    asks: bool = True
    """Whether every call comes to the gate first, so that a denial can be enforced."""

    @property
    def enforceable(self) -> frozenset[str]:
        """The limits that it can be held to."""
        return self.measures | {"tokens", "cost"} if self.metered else self.measures


class Profile(Struct, frozen=True, kw_only=True):
    """A provider, as its driver describes it to the rest of Retinue."""

    id: ProviderId
    title: str
    capabilities: Capabilities
    driver: "Callable[[DriverConfig], Driver]"
    """A function that imports the provider's driver and builds it."""
    command: tuple[str, ...] = ()
    """The command that starts the provider's program. It is empty for a provider inside Retinue."""
    settings: ProviderSettings = ProviderSettings()
    needs: tuple[Capability, ...] = ()
    """The capabilities that the program may use without asking. The policy judges them before it starts."""
    oldest: tuple[int, ...] = ()
    """The oldest version of the program that is known to obey the policy."""
    drops_unanswered: bool = False
    """Whether the program forgets a prompt if its model's first reply to it fails."""
    install: str = "Check its `command` in config.toml."
    """The hint to show when the program is missing."""
    login: str = "Run it by itself, and sign in."
    """The hint to show when the program is not signed in."""
    keys: tuple[str, ...] | None = ()
    """The variables with model API keys that the program sees if it is not confined, or None for all."""
    logins: tuple[str, ...] = ()
    """Further variables that the program signs in with. Their values are hidden like keys."""
    project_files: tuple[str, ...] = ()
    """The files that the program loads from a repository, and may run."""
    restrictions: Callable[[Mapping[str, str], Sequence[Path]], list[str]] = lambda *_: []
    """A function that returns what the settings in those files deny, given the user's environment."""
    trusted_content: Callable[[Path, bytes], bytes | None] = lambda _, content: content
    """A function that returns such a file without what the program adds by itself, or None if that is all."""
    guidance_file: str | None = None
    """The guidance file that the program would read if it were not told to ignore an untrusted repository."""
    restricted_by: str | None = None
    """If set, only this project file has it told so. It then starts no MCP server either."""
    registration: "Callable[[Mapping[str, str], Sequence[str]], Registration] | None" = None
    """A function that says where and how the program's settings register an MCP server."""
    hooks: "Callable[[Mapping[str, str], Sequence[str]], HookSettings | HookFile] | None" = None
    """A function that says where and how the program's settings register a hook's command."""
    skills: Callable[[Mapping[str, str]], Path] | None = None
    """A function that returns the folder of the user's skills for the program."""
    project_skills: str | None = None
    """The folder of a repository's skills, which native agents use too."""

    @property
    def is_external(self) -> bool:
        """Whether the provider is another program, and not part of Retinue."""
        return bool(self.command)


def install_hint(npm: str, homebrew: str) -> str:
    """Return how to get a program, given the names of its packages."""
    commands = f"`brew install {homebrew}` or `npm install -g {npm}@latest`"
    return f"Install or upgrade it with its own installer, {commands}."
