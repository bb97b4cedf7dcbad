"""Changing an output folder. Files are staged first, then moved into place, and moved back on failure.

Nothing is synced to disk, since generated code can be made again.
"""

import fcntl
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

from msgspec import json

from retinue.codegen.runner import limits
from retinue.codegen.runner.ownership import (
    OWNED,
    PENDING,
    RECORDS_FOLDER,
    OutputFolder,
    Owned,
    read_regular,
    with_plain_line_ends,
)
from retinue.core.errors import ConflictError

MANIFEST = f"{RECORDS_FOLDER}/manifest.json"
MAPS = f"{RECORDS_FOLDER}/maps"
IGNORE = f"{RECORDS_FOLDER}/.gitignore"
_IGNORED = b"/manifest.json\n/maps/\n/pending.json\n/staging/\n"


class Staging:
    """Files that are staged beside the output, and the moves that will put them in place."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.folder = f"{root}/{RECORDS_FOLDER}/staging"
        self._made = {""}
        self._moves: dict[str, bool] = {}
        """The paths to change, in order, each with True to replace it or False to remove it."""
        self._vacated: list[str] | None = None
        """The folders that removing stale files may leave empty. It is None until code is staged."""

    def add(self, path: str, content: bytes, moved_with: str = "") -> None:
        """Stage a file. `moved_with` names an enclosing folder that is moved into place as a whole."""
        folder = path.rpartition("/")[0]
        if folder not in self._made:
            os.makedirs(f"{self.folder}/new/{folder}", exist_ok=True)
            self._made.add(folder)
        descriptor = os.open(f"{self.folder}/new/{path}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        try:
            while content:
                content = content[os.write(descriptor, content) :]
        finally:
            os.close(descriptor)
        self._moves[moved_with or path] = True

    def update(self, path: str, content: bytes, moved_with: str = "") -> None:
        """Stage a file that git tracks, unless only its line ends differ, which git may have changed."""
        if content != with_plain_line_ends(read_regular(f"{self.root}/{path}") or b""):
            self.add(path, content, moved_with)

    def add_code(self, output_folder: OutputFolder, record: Owned | None) -> None:
        """Stage the changed files, the removal of stale ones, and the record of which files are generated.

        With no record, the folder is given up.
        """
        files, digests = output_folder.files, output_folder.digests
        written = output_folder.changes.added + output_folder.changes.changed
        if output_folder.changes:
            # This moves first, so that after a kill the next run knows both the old files and the new.
            claims = {path: [*output_folder.claims.get(path, ()), digests[path]] for path in written}
            self.add(PENDING, json.encode(output_folder.claims | claims))
        self._moves |= dict.fromkeys(output_folder.changes.removed, False)
        for path in written:
            self.add(path, files[path], output_folder.first_missing(path))
        for path in output_folder.changes.changed:
            os.chmod(f"{self.folder}/new/{path}", stat.S_IMODE(os.lstat(f"{self.root}/{path}").st_mode))
        for path, content in output_folder.copies.items():
            self.update(path, content, output_folder.first_missing(path))
        if record:
            self.update(OWNED, record.encoded())
        else:
            self._moves |= dict.fromkeys((MAPS, IGNORE, OWNED), False)
        folders = {path.rpartition("/")[0] for path in output_folder.claims.keys() - files.keys()}
        self._vacated = list(filter(output_folder.is_folder, folders))

    def move(self, done: list[tuple[str, str]]) -> None:
        """Move the staged files into place, and add to `done` the renames that would undo that."""
        for number, (path, replaced) in enumerate(self._moves.items()):
            place, new = f"{self.root}/{path}", f"{self.folder}/new/{path}"
            if path == PENDING:  # it must never be absent, and it stays true after an undo
                os.replace(new, place)
                continue
            if os.path.lexists(place):
                old = f"{self.folder}/{number}"
                _back_up(place, old, stays=replaced and not os.path.isdir(new))
                done.append((old, place))
                if replaced:
                    os.replace(new, place)
            elif replaced:
                os.rename(new, place)
                done.append((place, new))

    def finish(self) -> None:
        if self._vacated is None:
            return
        for folder in self._vacated:
            with suppress(OSError):
                while folder:
                    os.rmdir(f"{self.root}/{folder}")
                    folder = folder.rpartition("/")[0]
        with suppress(OSError):
            os.unlink(f"{self.root}/{PENDING}")


@contextmanager
def staged(roots: Sequence[str]) -> Iterator[list[Staging]]:
    """Stage changes to folders, which the caller has locked. If the block succeeds, commit all or none."""
    for own in (f"{root}/{RECORDS_FOLDER}" for root in roots):
        if os.path.islink(own) or os.path.isfile(own):
            raise ConflictError("output_conflict", f"{own} is not a real folder.", "Move it away.")
    stagings = list(map(Staging, roots))
    try:
        for staging in stagings:
            _remove(staging.folder)
            os.makedirs(f"{staging.folder}/new")
            if not os.path.lexists(f"{staging.root}/{IGNORE}"):
                staging.add(IGNORE, _IGNORED)
        yield stagings
        _commit(stagings)
    finally:
        for staging in stagings:
            with suppress(OSError):
                _remove(staging.folder)
                os.rmdir(f"{staging.root}/{RECORDS_FOLDER}")  # It is empty in a folder that was given up.


def _commit(stagings: Sequence[Staging]) -> None:
    """Move the staged files into place, and undo the moves if one fails."""
    done: list[tuple[str, str]] = []
    try:
        for staging in stagings:
            staging.move(done)
    except BaseException:
        for origin, target in reversed(done):
            with suppress(OSError):
                if os.path.isdir(target) and not os.path.islink(target):
                    _remove(target)
                os.replace(origin, target)
        raise
    for staging in stagings:
        staging.finish()


@contextmanager
def locked(root: str, timeout: float = limits.OUTPUT_BUSY_SECONDS) -> Iterator[None]:
    """Lock the output folder. The lock is on the folder itself, so nothing is written to take it.

    A folder that does not exist needs no lock.
    """
    if not os.path.isdir(root):
        yield
        return
    descriptor = os.open(root, os.O_RDONLY)
    try:
        deadline = time.monotonic() + timeout
        while not _try_lock(descriptor):
            if time.monotonic() > deadline:
                raise ConflictError("output_busy", f"Another generation is writing to {root}.", "Try again.")
            time.sleep(0.01)
        yield
    finally:
        os.close(descriptor)


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return not isinstance(error, BlockingIOError)  # some network file systems cannot lock a folder
    return True


def _back_up(place: str, backup: str, *, stays: bool) -> None:
    """Move a path to `backup`. With `stays`, hard-link it instead if the file system allows that."""
    if stays:
        with suppress(OSError):
            return os.link(place, backup, follow_symlinks=False)
    return os.rename(place, backup)


def _remove(path: str) -> None:
    """Remove a path and all below it. `shutil.rmtree` takes longer to import than this takes to run."""
    if os.path.isdir(path) and not os.path.islink(path):
        for name in os.listdir(path):
            _remove(f"{path}/{name}")
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)
