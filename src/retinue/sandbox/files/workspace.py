"""The files of one sandbox: its mounts, its guards, and what is put right after each call."""

import os
import shutil
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from pathlib import Path

from msgspec.structs import replace

from retinue.core.ports.sandbox import SandboxError, SandboxRequest
from retinue.sandbox.files import grants
from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.files.guards import Guards
from retinue.sandbox.files.machine import Machine
from retinue.sandbox.files.paths import WorktreePaths
from retinue.sandbox.files.plan import is_under
from retinue.sandbox.files.protected import is_protected
from retinue.sandbox.files.submodules import read_submodules
from retinue.sandbox.helper.protocol import COPY, PRIVATE, READ, WRITE, Mounts, above
from retinue.sandbox.hints import WITHOUT_NAMESPACES
from retinue.sandbox.scope import SandboxScope
from retinue.system.scratch import scratch_folder


class SandboxFiles:
    def __init__(
        self,
        scope: SandboxScope,
        request: SandboxRequest,
        environment: Mapping[str, str],
        paths: WorktreePaths,
        *,
        shares_network: bool,
    ) -> None:
        """Plan the mounts and search the workspace, changing nothing in it."""
        self._scope = scope
        self._request = request
        self._git = GitFolders.find(scope)
        self._paths = paths
        copied = paths.layout.copied if paths.layout else ()
        self._guards = Guards(scope, self._git, keeps_proxy=shares_network, copied=copied)
        self._shared_guards: Guards | None = None
        """What guards the shared folders, as they are guarded in the user's checkout."""
        if self._git and paths.shared:
            self._shared_guards = Guards(
                replace(scope, root=Path(paths.shown(str(scope.root))), worktree=None, folder=None),
                self._git._replace(top=Path(paths.checkout)),
                keeps_proxy=shares_network,
                within=list(paths.shared.values()),
            )
        self._found: Mounts | None = self._guards.find()
        self._fixed: Mounts = {}
        self._current: Mounts = {}
        self._git_files: dict[Path, bytes] = {}
        self._stack = ExitStack()
        machine = Machine(scope, request, environment, shares_network=shares_network)
        self.mounts, self._granted = machine.mounts(self._git, paths), machine.granted
        self.environment = {**environment, "HOME": scope.home, "TMPDIR": "/tmp"}
        self.environment |= dict.fromkeys(environment.keys() & {"TMP", "TEMP"}, "/tmp")
        self.stand_ins: Path | None = None
        """Without namespaces, the real folder that stands in for the private ones."""

    @property
    def has_namespaces(self) -> bool:
        return self.stand_ins is None

    @property
    def masked(self) -> list[str]:
        return self._guards.masked

    @property
    def all_mounts(self) -> Mounts:
        return self.mounts | self._current

    @property
    def shown_mounts(self) -> Mounts:
        """The mounts as the helper must make them."""
        paths, git = self._paths, self._git
        return paths.shown_mounts(self.mounts, git.common) if git and paths.is_mounted else self.mounts

    def prepare(self, *, has_namespaces: bool) -> None:
        """Make what the mounts need on the disk."""
        scope, git = self._scope, self._git
        _clear_mount_points(self.mounts)
        if has_namespaces and git and scope.private_git:
            from retinue.sandbox.files.private_git import PrivateGit
            from retinue.sandbox.files.worktree import worktree_mounts

            layout, kind = self._paths.layout, READ if self._request.is_read_only else COPY
            untracked = [f"{git.top}/{name}" for name in sorted(layout.names)] if layout else []
            self.mounts |= {folder: (kind, source) for folder, source in self._paths.shared.items()}
            self.environment = self._paths.shown_environment(self.environment)
            granted = self._granted_in_checkout(git, scope.private_git)
            for folders, folder in self._repositories():
                private = PrivateGit(folder, folders, scope.environ)
                replaced = {**granted, **self._request.replaced} if folders == git else {}
                mounts, guards = worktree_mounts(private, folders, replaced, self._guards.hidden, untracked)
                self.mounts |= mounts
                self._fixed |= guards
            for own, source in granted.items():
                self.mounts |= _moved(self.mounts | {source: (self._granted[source], "")}, source, own)
        elif git and (git.common / "lfs").is_dir():  # Its filter stores each file that `git status` looks at.
            self.environment |= {"GIT_CONFIG_COUNT": "1", "GIT_CONFIG_KEY_0": "lfs.storage"}
            self.environment["GIT_CONFIG_VALUE_0"] = "/tmp/git-lfs"
        if not has_namespaces:
            self.stand_ins = self._stack.enter_context(scratch_folder())
            grants.make_stand_ins(str(self.stand_ins), self.mounts)
            self.environment = grants.with_stand_ins(str(self.stand_ins), self.mounts, self.environment)
            files = (folders.top / ".git" for folders, _ in self._repositories())
            self._git_files = {
                file: file.read_bytes() for file in files if file.is_file() and not file.is_symlink()
            }

    def guards(self) -> Mounts:
        """Return the rules that the helper must apply before the next call."""
        # The first search was made moments ago.
        found, self._found = self._guards.find() if self._found is None else self._found, None
        self._current = found | self._fixed
        if self._git and self._paths.is_mounted:
            shared = self._shared_guards.find() if self._shared_guards else {}
            return self._paths.shown_guards(shared | self._current, self._git.common)
        if not self.stand_ins:
            return self._current
        root = str(self._scope.root)
        for path, (kind, _) in found.items():
            if kind != READ and is_under(path, [root]):
                message = (
                    f"without namespaces, {os.path.relpath(path, root)} cannot be hidden in the workspace."
                )
                advice = "A --worktree has no untracked secrets, unless it is told to copy them."
                raise SandboxError(f"{message} {advice} {WITHOUT_NAMESPACES}")
        if self._scope.worktree:  # Nothing there is read as settings, and `repair` restores its `.git` file.
            self._current = {
                path: each for path, each in found.items() if not is_protected(os.path.basename(path))
            }
        return grants.grants_for(str(self.stand_ins), self.all_mounts)

    def repair(self) -> list[str]:
        """Undo what a call did that no rule could prevent, and return notes on it."""
        notes = self._guards.set_aside()
        for file, content in self._git_files.items():
            if _restore(file, content):
                notes.append(
                    f"No command may change {os.path.relpath(file, self._scope.root)}, so it was restored."
                )
        return notes

    def close(self) -> None:
        with suppress(OSError, SandboxError):
            self._guards.remember_own_files()
        self._stack.close()

    def _granted_in_checkout(self, git: GitFolders, conversation: Path) -> dict[str, str]:
        """Return the places in the worktree for what the user has opened of the checkout that it covers."""
        from retinue.sandbox.files.worktree import is_free

        paths, found = self._paths, dict[str, str]()
        for source in sorted(self._granted) if paths.is_mounted else ():
            if source.startswith(f"{paths.checkout}/") and not is_under(
                source, [str(git.common), *found.values()]
            ):
                own = f"{git.top}{source.removeprefix(paths.checkout)}"
                if paths.source(own) == own and is_free(conversation, git.top, own):
                    found[own] = source
        return found

    def _repositories(self) -> list[tuple[GitFolders, Path]]:
        """Return the repositories of the run's worktree, each with the folder for its private files."""
        git, conversation = self._git, self._scope.private_git
        if not (git and conversation):
            return []
        submodules = (each for each in read_submodules(conversation) if each.is_in(git.top))
        return [
            (git, conversation),
            *((each.folders(git.top), each.private_folder(conversation)) for each in submodules),
        ]


def _moved(mounts: Mounts, source: str, place: str) -> Mounts:
    """Return the mounts that show at `place` what these show at `source`."""
    return {
        place + path.removeprefix(source): (kind, detail or (path if kind in (READ, WRITE, COPY) else ""))
        for path, (kind, detail) in mounts.items()
        if is_under(path, [source])
    }


def _restore(file: Path, content: bytes) -> bool:
    """Put a `.git` file back unless its folder is gone, and return whether that was needed."""
    if not file.parent.is_dir() or file.parent.resolve() != file.parent:
        return False
    if file.is_file() and not file.is_symlink() and file.read_bytes() == content:
        return False
    if file.is_dir() and not file.is_symlink():  # It may hold commits.
        file.rename(file.with_name(f".git.refused-{os.urandom(3).hex()}"))
    file.unlink(missing_ok=True)
    file.write_bytes(content)
    return True


def _clear_mount_points(mounts: Mounts) -> None:
    """Delete what stands in the way of a mount in a kept folder. A link there would lead the mount astray."""
    for folder, source in (
        (path, detail) for path, (kind, detail) in mounts.items() if kind == PRIVATE and detail
    ):
        for path in (path for path in mounts if path.startswith(f"{folder}/")):
            name = path.removeprefix(folder)
            for step in (*above(name), name):
                place = Path(os.fsdecode(source) + step)
                if place.is_symlink() or not place.is_dir():
                    place.unlink(missing_ok=True)
                elif step == name and not os.path.isdir(path) and mounts[path][0] != PRIVATE:
                    shutil.rmtree(place)
