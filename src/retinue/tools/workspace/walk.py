"""Walking the entries below a folder for `list`, `grep` and `search`, and filtering them by a glob."""

import os
import re
from collections import deque
from collections.abc import AsyncIterator, Callable

from retinue.core.permissions.globs import translate
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.tools import limits
from retinue.tools.text import list_names
from retinue.tools.workspace.deadline import Deadline
from retinue.tools.workspace.ignore import is_ignored, rules_above, rules_inside
from retinue.tools.workspace.paths import WorkspacePath, is_private, unreadable_error


class Walk:
    """A breadth-first walk, so that a limit cuts off the deepest entries. It follows no symlink."""

    def __init__(self, start: WorkspacePath, context: ToolContext) -> None:
        self.ignored = 0
        self._start = start
        self._context = context
        self._unreadable: list[str] = []
        self._unfinished = False

    async def entries(self, depth: int | None = None) -> AsyncIterator[tuple[str, os.DirEntry[str]]]:
        """Yield the workspace name and the entry of everything that is not ignored, down to `depth`."""
        context = self._context
        deadline = Deadline(limits.WALK_SECONDS)
        room = limits.WALK_ENTRIES
        prefix = len(str(self._start.root).rstrip("/")) + 1
        folders = deque(
            [(str(self._start.path), await rules_above(self._start.path, self._start.root, deadline), 1)]
        )
        while folders:
            folder, rules, level = folders.popleft()
            rules = await rules_inside(folder, rules, deadline)
            kept = []
            try:
                with os.scandir(folder) as listing:
                    for entry in listing:
                        room -= 1
                        if room < 0 or not await deadline.in_time():
                            self._unfinished = True
                            break
                        is_folder = entry.is_dir(follow_symlinks=False)
                        if is_ignored(entry.path, is_folder, rules):
                            self.ignored += 1
                        elif entry.name != ".git" and not (is_folder and is_private(entry.path, context)):
                            kept.append(entry)
            except OSError as error:
                if level == 1:
                    raise unreadable_error(self._start, error) from None
                self._unreadable.append(folder[prefix:])
            for entry in sorted(kept, key=lambda entry: entry.name):
                await deadline.in_time()
                yield entry.path[prefix:], entry
                if level != depth and entry.is_dir(follow_symlinks=False):
                    folders.append((entry.path, rules, level + 1))
            if self._unfinished:
                return

    def notes(self) -> list[str | None]:
        """Return notes on what the walk could not cover."""
        return [
            f"Could not open: {list_names(self._unreadable)}." if self._unreadable else None,
            "Too many files to look at them all. Give a narrower `path`." if self._unfinished else None,
        ]


def name_filter(glob: str, folder: str) -> Callable[[str], object]:
    """Return a predicate for workspace paths. A glob with a slash starts at the root or at `folder`."""
    globs = _expand_braces(glob.removeprefix("!"))
    start = f"(?:{re.escape(folder)}/)?"
    choices = [
        (start if "/" in one else "(?:[^/]+/)*") + translate(one.removeprefix("./").strip("/"))
        for one in globs
    ]
    matches = re.compile("|".join(choices)).fullmatch
    return (lambda path: not matches(path)) if glob.startswith("!") else matches


def _expand_braces(glob: str) -> list[str]:
    done, pending = [], [glob]
    while pending:
        one = pending.pop()
        if braces := re.search(r"\{([^{}]*)\}", one):
            pending += [one[: braces.start()] + part + one[braces.end() :] for part in braces[1].split(",")]
        else:
            done.append(one)
        if len(done) + len(pending) > limits.GLOB_ALTERNATIVES:
            raise ToolError("bad_arguments", f"`glob` has over {limits.GLOB_ALTERNATIVES} alternatives.")
    return done
