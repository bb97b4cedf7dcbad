"""Changing an output folder. All is written aside first, then moved into place, and moved back on failure.

Nothing is synced to disk: generated code can be made again.
"""

import fcntl
import os
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from msgspec import json

from retinue.codegen.runner import limits
from retinue.codegen.runner.ownership import (
    OWNED,
    PENDING,
    RECORDS_FOLDER,
    OutputFolder,
    Owned,
    fingerprint,
    read_regular,
    with_plain_line_ends,
)
from retinue.core.errors import ConflictError

MANIFEST = f"{RECORDS_FOLDER}/manifest.json"
_IGNORE = f"{RECORDS_FOLDER}/.gitignore"
_IGNORED = b"/manifest.json\n/maps/\n/pending.json\n/staging/\n"


class Staging:
    """Files that wait beside the output, and the moves that will put them in place."""

    def __init__(self, root: str) -> None:
        self.root = root
        self.folder = f"{root}/{RECORDS_FOLDER}/staging"
        self._made = {""}
        self._moves: dict[str, bool] = {}
        """Each path to replace, or else to remove, in order."""
        self._vacated: list[str] | None = None
        """Folders that stale files leave. None until there is code to put in place."""

    def add(self, path: str, content: bytes, moved_with: str = "") -> None:
        """`moved_with` is a folder around the file that takes its place as a whole."""
        if (folder := path.rpartition("/")[0]) not in self._made:
            os.makedirs(f"{self.folder}/new/{folder}", exist_ok=True)
            self._made.add(folder)
        descriptor = os.open(f"{self.folder}/new/{path}", os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)
        try:
            while content:
                content = content[os.write(descriptor, content) :]
        finally:
            os.close(descriptor)
        self._moves[moved_with or path] = True

    def update(self, path: str, content: bytes) -> None:
        """For a file that git tracks, and may have given other line ends."""
        if content != with_plain_line_ends(read_regular(f"{self.root}/{path}") or b""):
            self.add(path, content)

    def add_code(self, survey: OutputFolder, files: dict[str, bytes]) -> None:
        digests = {path: fingerprint(files[path]) for path in sorted(files)}
        written = survey.changes.added + survey.changes.changed
        if survey.changes:
            # This moves first, so that after a kill the next run knows both the old files and the new.
            claims = {path: [*survey.claims.get(path, ()), digests[path]] for path in written}
            self.add(PENDING, json.encode(survey.claims | claims))
        self._moves |= dict.fromkeys(survey.changes.removed, False)
        for path in written:
            self.add(path, files[path], survey.first_missing(path))
        for path in survey.changes.changed:
            os.chmod(f"{self.folder}/new/{path}", stat.S_IMODE(os.lstat(f"{self.root}/{path}").st_mode))
        self.update(OWNED, Owned(digests).encoded())
        folders = {path.rpartition("/")[0] for path in survey.claims.keys() - files.keys()}
        self._vacated = list(filter(survey.is_folder, folders))

    def commit(self) -> None:
        done: list[tuple[str, str]] = []
        try:
            for number, (path, replaced) in enumerate(self._moves.items()):
                place, new = f"{self.root}/{path}", f"{self.folder}/new/{path}"
                if path == PENDING:  # never absent, not even for a moment, and true whatever follows
                    os.replace(new, place)
                    continue
                if os.path.lexists(place):
                    old = f"{self.folder}/{number}"
                    _keep(place, old, stays=replaced and not os.path.isdir(new))
                    done.append((old, place))
                    if replaced:
                        os.replace(new, place)
                elif replaced:
                    os.rename(new, place)
                    done.append((place, new))
        except BaseException:
            for origin, target in reversed(done):
                with suppress(OSError):
                    if os.path.isdir(target) and not os.path.islink(target):
                        _remove(target)
                    os.replace(origin, target)
            raise
        if self._vacated is not None:
            self._finish(self._vacated)

    def _finish(self, vacated: list[str]) -> None:
        for folder in vacated:
            with suppress(OSError):
                while folder:
                    os.rmdir(f"{self.root}/{folder}")
                    folder = folder.rpartition("/")[0]
        with suppress(OSError):
            os.unlink(f"{self.root}/{PENDING}")


@contextmanager
def staged(root: str) -> Iterator[Staging]:
    """Hold the folder's lock around this."""
    own = f"{root}/{RECORDS_FOLDER}"
    if os.path.islink(own) or os.path.isfile(own):
        raise ConflictError("output_conflict", f"{own} is not a real folder.", "Move it away.")
    staging = Staging(root)
    _remove(staging.folder)
    try:
        os.makedirs(f"{staging.folder}/new")
        if not os.path.lexists(f"{root}/{_IGNORE}"):
            staging.add(_IGNORE, _IGNORED)
        yield staging
        staging.commit()
    finally:
        with suppress(OSError):
            _remove(staging.folder)


@contextmanager
def locked(root: str, patience: float = limits.OUTPUT_BUSY_SECONDS) -> Iterator[None]:
    """The lock is on the folder itself, so taking it writes nothing. One that is not there needs none."""
    if not os.path.isdir(root):
        yield
        return
    descriptor = os.open(root, os.O_RDONLY)
    try:
        deadline = time.monotonic() + patience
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


def _keep(place: str, backup: str, *, stays: bool) -> None:
    """A file that is about to be replaced stays where it is, if the file system has hard links."""
    if stays:
        with suppress(OSError):
            return os.link(place, backup, follow_symlinks=False)
    return os.rename(place, backup)


def _remove(path: str) -> None:
    """As `shutil.rmtree`, which takes longer to import than this takes to run."""
    if os.path.isdir(path) and not os.path.islink(path):
        for name in os.listdir(path):
            _remove(f"{path}/{name}")
        os.rmdir(path)
    elif os.path.lexists(path):
        os.unlink(path)
