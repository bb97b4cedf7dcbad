"""What a sandbox shows in a run's own worktree: a private git folder, and the trusted settings."""

import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from retinue.core.permissions.globs import literal
from retinue.sandbox.files.git import GitFolders
from retinue.sandbox.files.private_git import PrivateGit
from retinue.sandbox.files.redaction import read_settings
from retinue.sandbox.helper.protocol import LINK, READ, TEXT, WRITE, Mounts
from retinue.system.files import opened_beneath

_MOUNT_POINTS = "mount-points"


def worktree_mounts(
    private: PrivateGit,
    git: GitFolders,
    replaced: Mapping[str, str],
    hidden: Collection[str],
    untracked: Collection[str],
) -> tuple[Mounts, Mounts]:
    """Prepare the worktree for a sandbox, and return the mounts and the guards that it needs.

    `untracked` has the paths that came from the user's checkout.
    """
    private.create()
    private.skip([*replaced, *hidden])
    mounts: Mounts = {str(private.folder): (WRITE, ""), str(private.link): (LINK, str(git.common))}
    guards: Mounts = {f"{git.top}/.git": (TEXT, os.fsencode(f"gitdir: {private.folder}\n"))}
    for path, source in replaced.items():
        _make_mount_point(private.folder.parent, git.top, path, is_folder=os.path.isdir(source))
        mounts[path] = READ, os.path.realpath(source)
    if unlisted := [path for path in (*replaced, *untracked) if path.startswith(f"{git.top}/")]:
        excluded = read_settings(f"{git.common}/info/exclude") or ""
        excluded += "".join(f"\n/{literal(os.path.relpath(path, git.top))}" for path in unlisted)
        guards[f"{private.folder}/info/exclude"] = TEXT, os.fsencode(excluded)
    return mounts, guards


def remove_mount_points(conversation: Path, top: Path) -> None:
    """Remove the empty files that sandboxes made in a worktree, which would otherwise be committed."""
    for name in _mount_points(conversation):
        with suppress(OSError), opened_beneath(top, os.path.dirname(name)) as folder:
            if os.lstat(os.path.basename(name), dir_fd=folder).st_size == 0:
                os.unlink(os.path.basename(name), dir_fd=folder)
            else:
                os.rmdir(os.path.basename(name), dir_fd=folder)
    (conversation / _MOUNT_POINTS).unlink(missing_ok=True)


def is_free(conversation: Path, top: Path, path: str) -> bool:
    """Return whether a path's folder is a real one of the worktree, with at most a mount point there."""
    if os.path.realpath(path) != path or not os.path.isdir(os.path.dirname(path)):
        return False
    return not os.path.lexists(path) or os.path.relpath(path, top) in _mount_points(conversation)


def _mount_points(conversation: Path) -> list[str]:
    return (read_settings(str(conversation / _MOUNT_POINTS)) or "").split("\0")[:-1]


def _make_mount_point(conversation: Path, top: Path, path: str, *, is_folder: bool) -> None:
    if os.path.lexists(path):
        return
    name = os.path.relpath(path, top)
    with open(conversation / _MOUNT_POINTS, "ab") as record:
        record.write(os.fsencode(f"{name}\0"))
    with suppress(FileExistsError), opened_beneath(top, os.path.dirname(name)) as folder:
        (os.mkdir if is_folder else os.mknod)(os.path.basename(name), dir_fd=folder)
