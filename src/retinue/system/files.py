"""Atomic, durable file writes that survive a power failure."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from retinue.core.digests import digest


def write_atomically(
    path: Path, content: bytes, *, writer: str = "", new_mode: int = 0o666, mode: int | None = None
) -> None:
    """Replace or create `path` durably, keeping its owner where allowed, and its mode unless one is given.

    A named `writer` can find and remove its temporary file after a crash: see `temporary_path`.
    """
    draft = temporary_path(path, writer or os.urandom(8).hex())
    make_folders(path.parent)
    try:
        existing = path.stat() if mode is None else path.lstat()
    except FileNotFoundError:
        existing = None
    if existing and mode is None:
        mode = stat.S_IMODE(existing.st_mode)
    draft.unlink(missing_ok=True)
    descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, new_mode if mode is None else 0o600)
    try:
        with open(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            if existing:
                with suppress(OSError):  # It is EINVAL for an owner with no id in this namespace.
                    os.fchown(descriptor, existing.st_uid, existing.st_gid)
            if mode is not None:
                os.fchmod(descriptor, mode)
            os.fsync(descriptor)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise
    sync_folder(path.parent)


def temporary_path(path: Path, writer: str) -> Path:
    """Return the temporary file that `writer` uses to write `path`."""
    return path.with_name(f".retinue-{writer}.tmp")


@contextmanager
def opened_beneath(folder: Path, relative: str) -> Iterator[int]:
    """Yield a descriptor of a folder inside one that others can write. A symlink on the way is an error."""
    with ExitStack() as stack:
        stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY | os.O_DIRECTORY))
        for name in filter(None, relative.split("/")):
            descriptor = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=descriptor)
            stack.callback(os.close, descriptor)
        yield descriptor


def make_folders(folder: Path) -> None:
    """Create a folder and its missing parents durably."""
    if not folder.is_dir():
        make_folders(folder.parent)
        folder.mkdir(exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def current_digest(path: Path) -> str | None:
    """Return the digest of a file, or None if it does not exist.

    Anything but a regular file gets a value that matches no content.
    """
    try:
        return digest(path.read_bytes()) if stat.S_ISREG(path.lstat().st_mode) else "not a file"
    except (FileNotFoundError, NotADirectoryError):
        return None
