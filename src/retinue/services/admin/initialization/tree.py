"""The files of a repository that are its own."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct

from retinue.codegen.runner import limits
from retinue.tools.workspace.deadline import Deadline
from retinue.tools.workspace.ignore import is_ignored, rules_above, rules_inside
from retinue.tools.workspace.opening import read_up_to

# Other people's code, what is built, and what only stands for the real thing
_ASIDE = frozenset(
    {
        *("node_modules", "site-packages", "vendor", "third_party", "__pycache__", "build", "dist", "target"),
        *("fixtures", "__fixtures__", "testdata", "examples"),
    }
)
_TESTS = frozenset({"test", "tests", "__tests__"})


class RepositoryFiles(Struct, frozen=True):
    root: Path
    files: list[PurePosixPath]
    """Regular files, from the root, the shallowest first."""
    notes: list[str]
    """What the user should know was left out. Whoever looks through the tree adds to it."""

    def text(self, path: PurePosixPath) -> str:
        """Empty where it cannot be read."""
        try:
            return read_up_to(self.root / path, limits.SURVEY_FILE_BYTES).decode("utf-8-sig", "replace")
        except OSError as error:
            if self.has(path):
                self.note(f"{path} cannot be read, and is left out: {error.strerror}.")
        return ""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def has(self, path: PurePosixPath) -> bool:
        return os.path.lexists(self.root / path)


def is_test(path: PurePosixPath) -> bool:
    return not _TESTS.isdisjoint(path.parts)


async def read_tree(root: Path) -> RepositoryFiles:
    """It follows no link, and leaves out what git ignores."""
    pace, room = Deadline(limits.SURVEY_SECONDS), limits.SURVEY_ENTRIES
    files: list[PurePosixPath] = []
    folders = deque([(PurePosixPath(), await rules_above(root, root, pace))])
    while folders:
        folder, rules = folders.popleft()
        rules = await rules_inside(str(root / folder), rules, pace)
        with suppress(OSError), os.scandir(root / folder) as listing:
            for entry in sorted(listing, key=lambda entry: entry.name):
                if (room := room - 1) < 0 or not await pace.in_time():
                    return RepositoryFiles(
                        root, files, [f"The search reached its limit in {folder}, and went no deeper."]
                    )
                is_folder = entry.is_dir(follow_symlinks=False)
                if not entry.name.isprintable() or is_ignored(entry.path, is_folder, rules):
                    continue
                if is_folder and not _is_aside(entry):
                    folders.append((folder / entry.name, rules))
                elif entry.is_file(follow_symlinks=False):
                    files.append(folder / entry.name)
    return RepositoryFiles(root, files, [])


def _is_aside(folder: os.DirEntry[str]) -> bool:
    """Those with these marks are an environment, a workspace of their own, or generated."""
    marks = ("pyvenv.cfg", "retinue.toml", ".retinue/files.json")
    is_marked = any(os.path.exists(f"{folder.path}/{mark}") for mark in marks)
    return folder.name in _ASIDE or folder.name.startswith(".") or is_marked
