"""What .gitignore files exclude, with or without a repository."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import Self

from retinue.core.permissions.globs import translate
from retinue.sandbox.files.protected import repository_of
from retinue.tools import limits
from retinue.tools.workspace.deadline import Deadline
from retinue.tools.workspace.opening import read_up_to

IGNORE_FILES = (".git/info/exclude", ".gitignore")


class IgnoreFile:
    """The rules of one file, which apply below `folder`."""

    def __init__(self, folder: str) -> None:
        self._folder = f"{folder.rstrip('/')}/"
        self._groups: list[tuple[bool, re.Pattern[str], re.Pattern[str]]] = []

    @classmethod
    def of(cls, folder: str, content: bytes) -> Self:
        """Compile a file's rules, with no deadline."""
        self = cls(folder)
        list(self.loading(content))
        return self

    def applies_to(self, path: str) -> bool:
        return path.startswith(self._folder)

    async def load(self, content: bytes, deadline: Deadline) -> Self:
        for _ in self.loading(content):
            if not await deadline.in_time():
                break
        return self

    def loading(self, content: bytes) -> Iterator[None]:
        """Compile a file's rules, and yield before each batch of them."""
        lines = re.split(r"\r?\n", os.fsdecode(content).removeprefix("\ufeff"))
        rules = [
            "".join(re.findall(r"\\.?| ++(?!$)|[^ ]", line))  # without trailing spaces
            for line in lines
            if line.strip(" ") and line[0] != "#" and len(line) <= limits.IGNORE_RULE_CHARACTERS
        ]
        # The last rule that matches decides, so neighbours that agree can be tried as one.
        for negated, group in groupby(reversed(rules), lambda rule: rule.startswith("!")):
            while batch := list(islice(group, limits.IGNORE_BATCH_RULES)):
                yield
                self._groups.append((not negated, *_compile([rule.removeprefix("!") for rule in batch])))

    def verdict(self, path: str, is_folder: bool) -> bool | None:
        """Return whether an absolute path is ignored, or None if no rule matches it."""
        path = path[len(self._folder) :]
        if is_folder:
            path += "/"
        name = path[path.rfind("/", 0, -1) + 1 :]
        for ignores, names, paths in self._groups:
            if names.fullmatch(name) or paths.fullmatch(path):
                return ignores
        return None


def _compile(rules: list[str]) -> tuple[re.Pattern[str], re.Pattern[str]]:
    """Compile one expression for the rules on names and one for those on paths. A folder ends in a slash."""
    names: list[str] = []
    paths: list[str] = []
    for rule in rules:
        glob = rule.removesuffix("/")
        expression = translate(glob.removeprefix("/")) + ("(?<!/)/" if rule.endswith("/") else "(?<!/)/?")
        if "/" in glob:
            paths.append(expression)
        else:
            names.append(expression)
    return re.compile("|".join(names)), re.compile("|".join(paths))


Rules = tuple[IgnoreFile, ...]
"""The ignore files that apply to a folder, the innermost first."""


def is_ignored(path: str, is_folder: bool, rules: Rules) -> bool:
    for file in rules:
        if (verdict := file.verdict(path, is_folder)) is not None:
            return verdict
    return False


async def rules_inside(folder: str, outer: Rules, deadline: Deadline) -> Rules:
    """Return `outer` with the ignore files of `folder` added."""
    for name in IGNORE_FILES:
        with suppress(OSError):
            content = read_up_to(f"{folder}/{name}", limits.IGNORE_FILE_BYTES)
            outer = (await IgnoreFile(folder).load(content, deadline), *outer)
    return outer


def read_rules(folder: str, outer: Rules) -> Rules:
    """Do as `rules_inside` does, with no deadline."""
    for name in IGNORE_FILES:
        with suppress(OSError):
            outer = (IgnoreFile.of(folder, read_up_to(f"{folder}/{name}", limits.IGNORE_FILE_BYTES)), *outer)
    return outer


async def rules_above(folder: Path, root: Path, deadline: Deadline) -> Rules:
    """Return the rules that apply to `folder` from the folders above it.

    Rules that ignore the folder itself are dropped, since a caller that names it wants to see inside.
    """
    top = repository_of(root) or root
    rules: Rules = ()
    for step in reversed((folder, *folder.parents)):
        if is_ignored(str(step), True, rules):
            rules = ()
        if step != folder and step.is_relative_to(top):
            rules = await rules_inside(str(step), rules, deadline)
    return rules
