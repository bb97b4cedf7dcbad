"""Finding the workspace."""

import os
from pathlib import Path

from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.errors import UsageError

SETTINGS_FILE = "retinue.toml"


def has_content(path: Path) -> bool:
    """Return whether `path` exists and is not an empty folder, such as a killed sandbox leaves behind."""
    try:
        with os.scandir(path) as entries:
            return any(entries)
    except OSError:
        return os.path.lexists(path)


class Workspace(Struct, frozen=True):
    root: Path
    url: str | None = None
    """For a worker's checkout, the URL that it was fetched from."""
    stands_for: str | None = None
    """For a worker's checkout, the id of the workspace in which the run was requested."""
    prefix: str = ""
    """For a worker's checkout, the path from the repository's root, with a trailing slash."""

    @classmethod
    def find(cls, start: Path) -> "Workspace":
        """Return the nearest folder upward with `retinue.toml`, else the git root, else `start`."""
        try:
            start = start.resolve(strict=True)
        except OSError as error:
            message = f"Cannot work in {start}: {error.strerror}."
            raise UsageError("no_workspace", message, "Change to a folder that exists.") from error
        # An editor may have added `.txt`. That file is later refused, instead of losing to a folder above.
        for markers in ((SETTINGS_FILE, f"{SETTINGS_FILE}.txt"), (".git",)):
            for folder in (start, *start.parents):
                if any(has_content(folder / marker) for marker in markers):
                    return cls(folder)
        return cls(start)

    @property
    def id(self) -> str:
        return self.stands_for or digest(os.fsencode(self.root))[:16]

    def own_file(self, path: Path) -> Path:
        """Return `path`, unless it is a link to outside the workspace, into .git or to another file type."""
        target = Path(os.path.realpath(path))
        inside = target.is_relative_to(self.root) and ".git" not in target.relative_to(self.root).parts
        if not inside or target.suffix.lower() != path.suffix.lower():
            raise UsageError(
                "bad_settings",
                f"{path} is a link to {target}.",
                f"It may only lead to a {path.suffix} file in the workspace.",
            )
        return path
