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

UNASKED = tuple(capability for capability in Capability if capability is not Capability.DELEGATE)
"""What a program can do by itself. Delegation is Retinue's to perform."""


class Capabilities(Struct, frozen=True, kw_only=True):
    """Asking for one that a provider lacks fails before anything starts."""

    create: bool = True
    exact_resume: bool = True
    """An interrupted run goes on in the very session that it began in."""
    observe: bool = True
    """It reports its calls as it makes them."""
    continues: bool = True
    cancel: bool = True
    steer: bool = False
    instructions: Literal["field", "prefix"] = "field"
    """How guidance travels: in a field of its own, or before the prompt. The stored prompt has none."""
    measures: frozenset[str] = frozenset({"turns", "tool_calls", "tokens", "cost", "seconds"})
    """The budgets that it reports on while it works."""
    asks: bool = True
    """Whether every call comes to the gate first, so that a denial can be kept."""
    confines: bool = False
    """Whether a command that it runs is held to the policy's `write`, `network` and `external`."""


class Profile(Struct, frozen=True, kw_only=True):
    """A provider, as its driver describes it to the rest of Retinue."""

    id: ProviderId
    title: str
    capabilities: Capabilities
    driver: "Callable[[DriverConfig], Driver]"
    """Imports the driver, and builds it."""
    command: tuple[str, ...] = ()
    """Empty for a provider that is no program of its own."""
    settings: ProviderSettings = ProviderSettings()
    needs: tuple[Capability, ...] = ()
    """All that it may do without asking, by which the policy judges it beforehand."""
    oldest: tuple[int, ...] = ()
    """The oldest version that is known to keep the policy."""
    install: str = "Check its `command` in config.toml."
    login: str = "Run it by itself, and sign in."
    keys: tuple[str, ...] | None = ()
    """The variables with models' keys that it may see. None is all of them."""
    logins: tuple[str, ...] = ()
    """Further variables that it signs in with, whose values are hidden as keys are."""
    project_files: tuple[str, ...] = ()
    """What it loads from a repository, and may run."""
    guidance_file: str | None = None
    """What it would read as guidance, had it not been told to ignore an untrusted repository's files."""
    registration: "Callable[[Mapping[str, str], Sequence[str]], Registration] | None" = None
    hooks: "Callable[[Mapping[str, str], Sequence[str]], HookSettings | HookFile] | None" = None
    """Where the user's own settings take a hook's command."""
    skills: Callable[[Mapping[str, str]], Path] | None = None
    """The folder of the user's skills."""
    project_skills: str | None = None
    """The folder of a repository's skills, which native agents use too."""

    @property
    def is_external(self) -> bool:
        """Whether the provider is another program, and not part of Retinue."""
        return bool(self.command)
