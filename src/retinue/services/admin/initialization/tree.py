"""Lists a repository's own files, without dependencies, build output or fixtures."""

import os
from collections import deque
from contextlib import suppress
from pathlib import Path, PurePosixPath

from msgspec import Struct

from retinue.codegen.runner import limits
from retinue.tools.workspace.deadline import Deadline
from retinue.tools.workspace.ignore import is_ignored, rules_above, rules_inside
from retinue.tools.workspace.opening import read_up_to

# Third-party code, build output, fixtures and examples
_SKIPPED_FOLDERS = frozenset(
    {
        *("node_modules", "site-packages", "vendor", "third_party", "__pycache__", "build", "dist", "target"),
        *("fixtures", "__fixtures__", "testdata", "examples"),
    }
)
_TESTS = frozenset({"test", "tests", "__tests__"})


class RepositoryFiles(Struct, frozen=True):
    root: Path
    files: list[PurePosixPath]
    """The regular files, by path from the root, with the shallowest first."""
    notes: list[str]
    """Notes for the user on what was left out. Code that searches the files adds to them."""

    def text(self, path: PurePosixPath) -> str:
        """Return a file's text, or an empty string if it cannot be read."""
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
    """List the files below `root`, without following links or including what git ignores."""
    deadline = Deadline(limits.SURVEY_SECONDS)
    entries_left = limits.SURVEY_ENTRIES
    files: list[PurePosixPath] = []
    folders = deque([(PurePosixPath(), await rules_above(root, root, deadline))])
    while folders:
        folder, rules = folders.popleft()
        rules = await rules_inside(str(root / folder), rules, deadline)
        with suppress(OSError), os.scandir(root / folder) as listing:
            for entry in sorted(listing, key=lambda entry: entry.name):
                entries_left -= 1
                if entries_left < 0 or not await deadline.in_time():
                    return RepositoryFiles(
                        root, files, [f"The search reached its limit in {folder}, and went no deeper."]
                    )
                is_folder = entry.is_dir(follow_symlinks=False)
                if not entry.name.isprintable() or is_ignored(entry.path, is_folder, rules):
                    continue
                if is_folder and not _is_skipped(entry):
                    folders.append((folder / entry.name, rules))
                elif entry.is_file(follow_symlinks=False):
                    files.append(folder / entry.name)
    return RepositoryFiles(root, files, [])


def _is_skipped(folder: os.DirEntry[str]) -> bool:
    """Return whether to skip a folder, such as a virtual environment, another workspace or generated code."""
    markers = ("pyvenv.cfg", "retinue.toml", ".retinue/files.json")
    is_marked = any(os.path.exists(f"{folder.path}/{marker}") for marker in markers)
    return folder.name in _SKIPPED_FOLDERS or folder.name.startswith(".") or is_marked
