"""What the sandboxes of one run have in common."""

import os
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path

from msgspec import Struct, field

from retinue.core.permissions.hosts import Destination
from retinue.core.permissions.policy import DEFAULT_POLICY, Policy, SandboxSettings
from retinue.core.runs.events import Fact
from retinue.core.secrets import Secrets

UNAPPROVED = "it is not an allowed host"
"""The reason for refusing a host that a setting would allow."""


async def _ask_nobody(destination: Destination) -> str | None:
    return UNAPPROVED


class SandboxScope(Struct, frozen=True, kw_only=True):
    """A run, as its sandboxes need to know it."""

    run: str
    root: Path
    """The resolved folder that the run works in."""
    workspace: str
    """The folder or URL by which the user's settings know the workspace."""
    environ: Mapping[str, str]
    """The user's whole environment."""
    private: tuple[Path, ...] = ()
    """Retinue's own folders, resolved."""
    worktree: Path | None = None
    """The run's own worktree, resolved. It lies in one of the private folders, and contains `root`."""
    repository: Path | None = None
    """The checkout or bare clone that the worktree belongs to."""
    private_git: Path | None = None
    """The folder in which the worktree's private git folder is kept."""
    folder: Path | None = None
    """The folder for the private files of the run's conversation."""
    settings: SandboxSettings = SandboxSettings()
    variables: tuple[str, ...] = ()
    """The names of the further variables that commands may see."""
    callback: Mapping[str, str] = {}
    """The variables by which a command reaches its run."""
    ports: tuple[int, ...] = ()
    """The loopback ports of Retinue's own servers for the run."""
    policy: Callable[[], Policy] = lambda: DEFAULT_POLICY
    """Returns the policy, with what a person has allowed so far."""
    is_trusted: Callable[[], bool] = lambda: True
    """Returns whether the user's grants apply in the workspace."""
    ask: Callable[[Destination], Awaitable[str | None]] = _ask_nobody
    """Asks for approval of a host, and returns why it is refused, or None."""
    record: Callable[[Fact], None] = lambda _: None
    secrets: Secrets = field(default_factory=lambda: Secrets({}, ()))
    """What is hidden from the model and the ledger. The values of secret files that are opened join it."""
    revealed: set[str] = set()
    """The secret files that an approved call has named."""
    noted: set[str] = set()
    """The notes on the worktree that were recorded, which each sandbox would otherwise repeat."""

    @property
    def home(self) -> str:
        """The user's home folder. A user who has none gets the temporary folder."""
        home = os.path.normpath(self.environ.get("HOME") or os.path.expanduser("~"))
        return home if os.path.isabs(home) and os.path.realpath(home) != "/" else "/tmp"

    def expand(self, path: str) -> str:
        """Return a path from the settings with its `~` replaced."""
        return os.path.normpath(self.home + path[1:] if path.startswith("~") else path)
