"""Resolves and reads the file behind a settings path, and checks that it may be replaced."""

import os
import stat
from pathlib import Path

from retinue.core.errors import UsageError


def real_path(path: Path) -> Path:
    for step in (path, *path.absolute().parents):
        if os.path.islink(step) and not os.path.exists(step):
            raise UsageError("bad_settings", f"{step} is a link that leads nowhere.", "Fix it or remove it.")
    return Path(os.path.realpath(path))


def read(path: Path, limit: int) -> bytes | None:
    """Return a file's content, or None if there is no file."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UsageError("bad_settings", f"{path} is not a regular file.", "Move it away.")
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except FileNotFoundError:
        return None
    except OSError as error:
        raise UsageError("bad_settings", f"Cannot read {path}: {error.strerror}.") from error
    check_size(path, content, limit)
    return content


def check_size(path: Path, content: bytes, limit: int) -> None:
    if len(content) > limit:
        message = f"{path} is too large: setup edits files of up to {limit:,} bytes."
        raise UsageError("bad_settings", message, "Make the change by hand.")


def check_writable(path: Path) -> None:
    """Raise if a file must not be replaced.

    The mode is checked too, since a rename ignores a read-only file and root passes any access check.
    """
    folder = next(folder for folder in path.parents if folder.exists())
    if not folder.is_dir():
        raise UsageError("bad_settings", f"{folder} is not a folder.", "Move it away.")
    for place in (path, folder):
        if place.exists() and not (place.stat().st_mode & 0o222 and os.access(place, os.W_OK)):
            hint = "It was left as it is. Make it writable, or make the change where it comes from."
            raise UsageError("bad_settings", f"{place} is read-only.", hint)
    if path.exists() and path.stat().st_nlink > 1:
        message = f"{path} has other hard links, which replacing it would cut."
        raise UsageError("bad_settings", message, "Use a symlink, or make the change by hand.")


def missing_folders(path: Path) -> tuple[str, ...]:
    return tuple(str(folder) for folder in path.parents if not folder.exists())
