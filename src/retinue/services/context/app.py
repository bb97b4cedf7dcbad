"""The application context: a user's folders, environment and settings, and one workspace."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from copy import copy
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Self

from retinue.config.ledger import ledger_address
from retinue.config.workspace import Workspace
from retinue.core.digests import digest
from retinue.core.errors import ConflictError
from retinue.core.runs.run import Run, short
from retinue.ledger.reader import LedgerReader
from retinue.ledger.sqlite import storage_errors
from retinue.system.folders import Folders

if TYPE_CHECKING:
    from retinue.config.user import UserConfig
    from retinue.core.ports.providers import Profile
    from retinue.core.secrets import Secrets
    from retinue.ledger.writer import Ledger


class AppContext:
    """Everything that a service needs to handle one request.

    Each part is imported and opened on first use, so that a command that only reads creates nothing.
    """

    def __init__(self, start: Path | Workspace, environ: Mapping[str, str] = os.environ) -> None:
        self.environ = environ
        self.folders = Folders.find(environ)
        self.workspace = start if isinstance(start, Workspace) else Workspace.find(start)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Close the ledger. It opens again when it is next used."""
        for name in ("reader", "ledger"):
            if opened := vars(self).pop(name, None):
                opened.close()

    def at(self, workspace: Workspace, *, afresh: bool = False) -> "AppContext":
        """Return a context for another workspace that shares the open ledger.

        `afresh` reloads the settings.
        """
        view = copy(self)
        view.workspace = workspace
        view.reader = self.reader
        view.ledger = self.ledger
        if afresh:
            for name in ("config", "providers", "secrets"):
                vars(view).pop(name, None)
        return view

    @cached_property
    def reader(self) -> LedgerReader:
        return LedgerReader(self.folders.state, ledger_address(self.folders.config))

    @cached_property
    def ledger(self) -> "Ledger":
        from retinue.ledger.writer import Ledger

        listener = partial(_post_to_hooks, self.folders, self.environ)
        return Ledger(self.folders.state, self.reader.address, listener)

    @cached_property
    def config(self) -> "UserConfig":
        from retinue.config.user import UserConfig

        config = UserConfig.load(self.folders.config)
        if not os.path.exists(self.folders.extensions):
            return config
        from retinue.config.extensions.contents import with_extensions

        return with_extensions(self.folders, config)

    @cached_property
    def providers(self) -> "Mapping[str, Profile]":
        from retinue.drivers.registry import profiles

        return profiles(self.config.providers)

    @cached_property
    def secrets(self) -> "Secrets":
        from retinue.core.secrets import Secrets
        from retinue.models.registry import secret_variables

        of_servers = (name for server in self.config.mcp.values() for name in server.secret_variables)
        logins = (name for profile in self.providers.values() for name in profile.logins)
        names = secret_variables(self.config.models).union(of_servers, logins, self.config.own_secrets)
        return Secrets(self.environ, names, self.config.ledger_passwords)

    def make_state_folder(self) -> None:
        """Create the state folder with private permissions. Call this before writing anything inside it."""
        with storage_errors(self.folders.state):
            self.folders.state.mkdir(mode=0o700, parents=True, exist_ok=True)

    def find_run(self, reference: str) -> Run:
        """Find a run by a unique prefix of its id, or this workspace's `last`."""
        return self.reader.find_run(reference, self.workspace.id)

    def folder_of(self, run: Run) -> Path:
        """Return the folder that a run's tools work in."""
        if run.worktree:
            return Path(os.path.realpath(self.folders.state / run.worktree.path / run.worktree.prefix))
        return self.workspace_of(run).root

    def workspace_of(self, run: Run) -> Workspace:
        """Return the workspace that a run began in, or a worker's checkout of it for a remote run."""
        if run.worktree and run.url:
            return self.checkout_of(run.url, run.worktree.base, run.worktree.prefix, run.workspace)
        return Workspace(self.reader.workspace_root(run.workspace))

    def checkout_of(self, url: str, commit: str, prefix: str, stands_for: str) -> Workspace:
        """Return a worker's checkout of a commit, which stands for the workspace with the id `stands_for`."""
        return Workspace(self.clone_of(url).with_name(commit) / prefix, url, stands_for, prefix)

    def clone_of(self, url: str) -> Path:
        """Return the path of a repository's bare clone.

        Beside it lies a checkout of each commit that a run began from.
        """
        return self.folders.state.resolve() / "clones" / digest(url.encode())[:16] / "git"

    def require_here(self, run: Run) -> None:
        """Refuse a run whose files are on another host."""
        if self.reader.is_elsewhere(run):
            message = f"The files of run {short(run.id)} are on the host {run.host}."
            raise ConflictError("other_host", message, "Do that there.")


def _post_to_hooks(
    folders: Folders, environ: Mapping[str, str], position: int, events: Sequence[tuple[str, int, str]]
) -> None:
    """Pass committed events to extensions' hooks. A failure affects neither the commit nor the command."""
    if os.access(folders.hooked_events, os.F_OK):
        with suppress(Exception):
            from retinue.services.context.outbox import Outbox

            Outbox(folders).post(environ, position, events)
