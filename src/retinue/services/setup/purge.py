"""Deletes Retinue's data. Its folders may hold other files too, so only known names are deleted."""

import re
import shutil
from contextlib import suppress
from pathlib import Path

from retinue.core.errors import ConflictError, RetinueError
from retinue.core.runs.run import short
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.checkout import Checkout
from retinue.services.runs.registry import executed_kind_of
from retinue.system.folders import CONFIG_FILE
from retinue.system.locks import probe
from retinue.system.process_info import is_alive

_TEMPORARY = r"\.retinue-\w+\.tmp"
# The names that are Retinue's in each folder
_STATE = {
    "": r"ledger\.(db(-wal|-shm|-journal)?|host|lock|restoring|format-\d+\.(db|draft))|(clock|upgrade)\.lock"
    r"|host|snapshot\.key",
    "artifacts": r"[0-9a-f]{2}",
    "backups": r".+-[0-9a-f]{12}",
    "baselines": r"[0-9a-f]{16}\.(db(-wal|-shm)?|lock)",
    "clones": r"[0-9a-f]{16}",
    "conversations": r"[0-9a-f]{16}",
    "extensions": r"copies|data|failures|outbox|hooked|(outbox|change)\.lock|[a-z0-9_-]+\.json",
    "landing": r"[0-9a-f]{16}\.lock",
    "locks": r"[0-9a-f]{16}|pane-[0-9a-f-]{36}|backup",
    "members": r"[0-9a-f-]{36}",
    "restores": r"draft|\d{8}T[\d.]+Z",
    "setup": r"[0-9a-f]{32}\.json|lock",
    "snapshots": r"[0-9a-f]{16}\.json|\w+\.lock|tried",
    "trust": r"(workspace|host)-.+",
    "worktrees": r"lock",
}
_CACHE = {"": "generated|models|prices|search"}
_USER_FILES = (CONFIG_FILE, "agents")


class Purge:
    """A plan to delete Retinue's data. Nothing is changed until `perform` is called."""

    def __init__(self, app: AppContext) -> None:
        self._app = app
        self._require_unused()
        self._checkouts: list[Checkout] = []
        self._unmerged: dict[Path, str] = {}
        for folder in sorted(app.folders.state.glob("worktrees/*/")):
            try:
                self._checkouts.append(self._merged_checkout(folder.name))
            except RetinueError as error:
                self._unmerged[folder] = error.message

    @property
    def steps(self) -> list[str]:
        folders = self._app.folders
        own, _ = self._partition()
        what = "Retinue's data" if self._app.reader.address else "all runs and Retinue's other data"
        steps = [f"delete {what} in {folders.state} and {folders.cache}"] if own else []
        return steps + [f"remove the merged worktree and branch {each.branch}" for each in self._checkouts]

    @property
    def kept(self) -> dict[str, str]:
        """The paths that are not deleted, each with the reason."""
        config = self._app.folders.config
        _, others = self._partition()
        user_files = [config / name for name in _USER_FILES if (config / name).exists()]
        foreign = (path for path in others if path.parent.name not in ("worktrees", "conversations"))
        reasons = dict.fromkeys(foreign, "Retinue does not recognize it as its own.") | dict.fromkeys(
            user_files, "It is yours."
        )
        shared = {"the ledger on PostgreSQL": "Other hosts may share it."} if self._app.reader.address else {}
        return shared | {str(path): reason for path, reason in (reasons | self._unmerged).items()}

    def perform(self) -> None:
        self._require_unused()
        for checkout in self._checkouts:
            checkout.require_merged()
            checkout.remove()
        self._app.close()
        for path in self._partition()[0]:
            if path.is_dir() and not path.is_symlink():
                shutil.rmtree(path)
            else:
                path.unlink()
        folders = self._app.folders
        for folder in (
            folders.cache,
            *(folders.state / name for name in _STATE if name),
            folders.state,
            folders.config,
        ):
            with suppress(OSError):  # The folder still holds files that are kept.
                folder.rmdir()

    def _partition(self) -> tuple[list[Path], list[Path]]:
        """Return the paths that are Retinue's, and those that are not."""
        folders = self._app.folders
        own: list[Path] = []
        others: list[Path] = []
        patterns = {
            root / name: pattern
            for root, table in ((folders.state, _STATE), (folders.cache, _CACHE))
            for name, pattern in table.items()
            if (root / name).is_dir()
        }
        for folder, pattern in patterns.items():
            for path in sorted(set(folder.iterdir()) - patterns.keys()):
                # An unmerged worktree's commits may still be in its conversation's folder.
                worktree = folders.state / "worktrees" / path.name
                is_needed = folder.name == "conversations" and worktree in self._unmerged
                if re.fullmatch(f"{pattern}|{_TEMPORARY}", path.name) and not is_needed:
                    own.append(path)
                else:
                    others.append(path)
        return own, others

    def _merged_checkout(self, name: str) -> Checkout:
        reader = self._app.reader
        run = reader.run(name) if reader.has_run(name) else None
        checkout = executed_kind_of(self._app, run).checkout(self._app, run) if run else None
        if not checkout:
            raise RetinueError("unmerged", "It may hold a member's work. `git worktree remove` deletes it.")
        checkout.require_merged()
        return checkout

    def _require_unused(self) -> None:
        reader = self._app.reader
        users = [f"run {short(run.id)}" for run in reader.runs_under_way()]
        running = (
            one
            for one in team.members(reader)
            if one.seat and not one.has_left and is_alive(one.seat.process)
        )
        users += [f"the member `{one.name}`" for one in running]
        with probe(self._app.folders.state / "clock.lock") as is_free:
            if not is_free:
                users.append("a worker or a server")
        if users:
            raise ConflictError("in_use", f"The data is in use by {', '.join(users)}.", "End that first.")
