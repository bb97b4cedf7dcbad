"""Finding the workspace."""

import os
from pathlib import Path

from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.errors import UsageError

SETTINGS_FILE = "retinue.toml"


def has_content(path: Path) -> bool:
    """Whether it is there, and is no empty folder such as a killed sandbox leaves behind."""
    try:
        with os.scandir(path) as entries:
            return any(entries)
    except OSError:
        return os.path.lexists(path)


class Workspace(Struct, frozen=True):
    root: Path
    url: str | None = None
    """Of a worker's checkout, where it came from."""
    stands_for: str | None = None
    """Of a worker's checkout, the id of the workspace that the run was asked in."""
    prefix: str = ""
    """Of a worker's checkout, the way from the repository's top, with a slash at its end."""

    @classmethod
    def find(cls, start: Path) -> "Workspace":
        try:
            start = start.resolve(strict=True)
        except OSError as error:
            message = f"Cannot work in {start}: {error.strerror}."
            raise UsageError("no_workspace", message, "Change to a folder that exists.") from error
        # As an editor may have named it. That is then refused, and not passed over for a folder above.
        for markers in ((SETTINGS_FILE, f"{SETTINGS_FILE}.txt"), (".git",)):
            for folder in (start, *start.parents):
                if any(has_content(folder / marker) for marker in markers):
                    return cls(folder)
        return cls(start)

    @property
    def id(self) -> str:
        return self.stands_for or digest(os.fsencode(self.root))[:16]

    def own_file(self, path: Path) -> Path:
        """Refuses a link that would have Retinue read some other file on the repository's behalf."""
        target = Path(os.path.realpath(path))
        inside = target.is_relative_to(self.root) and ".git" not in target.relative_to(self.root).parts
        if not inside or target.suffix.lower() != path.suffix.lower():
            raise UsageError(
                "bad_settings",
                f"{path} is a link to {target}.",
                f"It may only lead to a {path.suffix} file in the workspace.",
            )
        return path
