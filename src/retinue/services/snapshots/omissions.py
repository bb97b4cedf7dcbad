"""Which paths of a working tree snapshots leave out, and whether any of those has changed."""

import os
import stat
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from zlib import crc32

from retinue.core.permissions.secret_files import is_secret
from retinue.sandbox.files.protected import repository_of
from retinue.services.snapshots.baseline import Omission
from retinue.services.snapshots.repository import GitObjects
from retinue.tools.workspace.ignore import IGNORE_FILES, Rules, is_ignored, read_rules

_INSTALLED = (b"node_modules", b".venv")


def is_cache(folder: bytes) -> bool:
    """Return whether a folder says that its content can be made again. So do some environments, wrongly."""
    is_tagged = os.path.lexists(folder + b"/CACHEDIR.TAG") and not os.path.lexists(folder + b"/pyvenv.cfg")
    return is_tagged or folder.endswith(b"/__pycache__")


class Omissions:
    """Paths are relative to the root."""

    def __init__(self, root: Path, private: Iterable[Path], git: GitObjects) -> None:
        self.root = os.fsencode(root).rstrip(b"/") + b"/"
        self.named: set[bytes] = set()
        """The paths that a call has named, which are kept even if they are ignored."""
        self.is_settled = False
        """Whether what is scanned stays so, since the run itself may have written any new rule."""
        self._top = str(repository_of(root) or root)
        self._private = set(map(os.fsencode, private))
        self._git = git
        self._rules: dict[str, tuple[Rules, bool]] = {}

    def refresh(self) -> None:
        """Forget the ignore files, which may have changed."""
        self._rules.clear()

    def outer_rules(self) -> int:
        """Return a checksum that changes with the ignore files above the root."""
        folders = [each for each in Path(os.fsdecode(self.root)).parents if each.is_relative_to(self._top)]
        files = (folder / name for folder in folders for name in IGNORE_FILES)
        return crc32(str([file.stat().st_ctime_ns for file in files if file.is_file()]).encode())

    def of(self, path: bytes, mode: int) -> Omission | None:
        """Return why a path is left out by its name, if it is."""
        real, is_folder, name = self.root + path, stat.S_ISDIR(mode), path.rpartition(b"/")[2]
        if path == b".git" or real in self._private:
            return Omission.CACHE
        if name == b".git":
            return Omission.IGNORED
        if is_folder and is_cache(real):
            omission = Omission.CACHE
        elif (is_folder and name in _INSTALLED) or self._is_ignored(os.fsdecode(real), is_folder):
            omission = Omission.IGNORED
        else:
            return None
        # The records in generated output must go back with the code that they describe.
        is_wanted = not is_folder and (path in self.named or is_secret(os.fsdecode(path)))
        is_kept = is_wanted or b"/.retinue/" in path or self._git.tracks(path)
        return None if is_kept else omission

    def has_changed(self, folder: bytes, since: int, spared: Collection[bytes]) -> bool:
        """Return whether anything in a folder has changed since a time, apart from caches and `spared`."""
        folders = [folder]
        while folders:
            folder = folders.pop()
            if folder in spared or is_cache(self.root + folder):
                continue
            with suppress(OSError), os.scandir(self.root + folder) as scan:
                entries = {b"%b/%b" % (folder, entry.name): entry for entry in scan}
                inner = [path for path, entry in entries.items() if entry.is_dir(follow_symlinks=False)]
                for path in entries.keys() - {*inner, *spared}:
                    if entries[path].stat(follow_symlinks=False).st_ctime_ns >= since:
                        return True
                # A change to the folder itself is a deletion, unless something new in it explains that.
                changed = os.lstat(self.root + folder).st_ctime_ns
                if changed >= since and not self._is_explained(entries, changed, spared):
                    return True
                folders += inner
        return False

    def _is_explained(self, paths: Iterable[bytes], since: int, spared: Collection[bytes]) -> bool:
        return any(
            os.lstat(self.root + path).st_ctime_ns >= since
            and (is_cache(self.root + path) or any((each + b"/").startswith(path + b"/") for each in spared))
            for path in paths
        )

    def _is_ignored(self, real: str, is_folder: bool) -> bool:
        rules, is_in_ignored = self._rules_in(os.path.dirname(real))
        return is_in_ignored or is_ignored(real, is_folder, rules)

    def _rules_in(self, folder: str) -> tuple[Rules, bool]:
        """Return the rules inside a folder, and whether it is ignored itself. The root never is."""
        if folder not in self._rules:
            outer = () if folder == self._top else self._rules_in(os.path.dirname(folder))[0]
            is_inside = len(os.fsencode(folder)) >= len(self.root)
            is_excluded = is_inside and self._is_ignored(folder, True)
            if not is_inside and is_ignored(folder, True, outer):
                outer = ()
            self._rules[folder] = read_rules(folder, outer), is_excluded
        return self._rules[folder]
