"""Carrying a reversal out on the disk. Every file is replaced atomically."""

import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from retinue.services.history.reversal import Reversal
from retinue.services.snapshots.changes import PathVersion
from retinue.services.snapshots.omissions import is_cache
from retinue.system.files import sync_folder, temporary_path, write_atomically

# One name, so that a second attempt replaces what a first has left.
_WRITER = "undo"


def restore(root: Path, reversal: Reversal) -> None:
    changes = {root / os.fsdecode(path): change for path, change in sorted(reversal.changes.items())}
    with _writable({path.parent for path in changes}):
        for path, change in reversed(changes.items()):
            before, after = change.before, change.after
            if before and not (after and after.is_folder == before.is_folder):
                _remove(path, before)
        for path, change in changes.items():
            if change.after and change.after.is_folder:
                path.mkdir(0o700, exist_ok=True)
            elif change.after:
                _write(path, change.after, reversal.content(change.path, change.after))
    for path, change in reversed(changes.items()):
        if change.after and change.after.is_folder:
            path.chmod(stat.S_IMODE(change.after.mode))
    _clean_outputs(
        root,
        {os.fsdecode(path): output for path, output in reversal.outputs.items() if path in reversal.changes},
    )


def _remove(path: Path, version: PathVersion) -> None:
    if not version.is_folder:
        path.unlink()
        return
    for cache in (each for each in path.iterdir() if is_cache(bytes(each))):
        shutil.rmtree(cache)
    path.rmdir()


def _write(path: Path, version: PathVersion, content: bytes) -> None:
    if version.is_file:
        write_atomically(path, content, writer=_WRITER, mode=stat.S_IMODE(version.mode))
        return
    draft = temporary_path(path, _WRITER)
    draft.unlink(missing_ok=True)
    os.symlink(content, draft)
    draft.replace(path)
    sync_folder(path.parent)


@contextmanager
def _writable(folders: Iterable[Path]) -> Iterator[None]:
    """Let the owner change these folders during the block, even if a command has made them read-only."""

    def reset(folder: Path, mode: int) -> None:
        if _is_real_folder(folder):
            folder.chmod(mode)

    with ExitStack() as stack:
        for folder in sorted(folders):
            if _is_real_folder(folder) and not os.access(folder, os.W_OK):
                mode = stat.S_IMODE(folder.stat().st_mode)
                folder.chmod(mode | stat.S_IRWXU)
                stack.callback(reset, folder, mode)
        yield


def _is_real_folder(path: Path) -> bool:
    return os.path.isdir(path) and path.resolve() == path


def _clean_outputs(root: Path, reverted: dict[str, str]) -> None:
    """Remove the manifests, maps and empty folders that reverted generations leave behind.

    The first two describe code that is gone, and Python would import an empty folder.
    """
    for output in set(reverted.values()):
        own = root / output / ".retinue"
        if own.resolve() == own:
            shutil.rmtree(own / "maps", ignore_errors=True)
            (own / "manifest.json").unlink(missing_ok=True)
            if [each.name for each in own.glob("*")] == [".gitignore"]:
                (own / ".gitignore").unlink()
    folders = {
        folder
        for path, output in reverted.items()
        for folder in Path(path).parents[:-1]
        if folder.is_relative_to(output)
    }
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):
            (root / folder).rmdir()
