"""Flags the edits of an agent that a reviewer should look at before trusting the checks."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from retinue.config.repository import check_argv
from retinue.core.permissions.shell import likely_commands, script_of
from retinue.services.sync.fixing.suspects import is_configuration, is_test, suppressions
from retinue.services.sync.fixing.tree import FileState, Inventory
from retinue.services.sync.generated.protected_files import Digests, ProtectedFiles
from retinue.services.sync.limits import FLAG_CHARACTERS
from retinue.services.sync.reporting.report import Flag
from retinue.services.sync.spec import SyncSettings


def flags(
    root: Path, settings: SyncSettings, protected: ProtectedFiles, inventory: Inventory, changes: Digests
) -> list[Flag]:
    commands = set(_programs(settings.checks.values()))
    outputs = tuple(f"{os.path.normpath(api.output)}/" for api in settings.paths)
    found = []
    for path, content in changes.items():
        verb = "deleted" if content is None else "changed" if path in inventory else "added"
        if path in protected.schemas:
            found.append(Flag(kind=f"{verb}_schema", path=path))
        elif path in protected.generated:
            found.append(Flag(kind=f"{verb}_generated_file", path=path))
        elif verb == "added" and path.startswith(outputs):  # It may shadow a generated module.
            found.append(Flag(kind="added_among_generated_files", path=path))
        elif path in protected.settings or path in commands or is_configuration(path):
            found.append(Flag(kind=f"{verb}_configuration", path=path))
        elif is_test(path) and verb != "added":
            found.append(Flag(kind=f"{verb}_test", path=path))
        found += _new_suppressions(root, path, inventory.get(path))
    return found


def _new_suppressions(root: Path, path: str, before: FileState | None) -> Iterator[Flag]:
    """Yield a flag for each added suppression. An old one on a moved or edited line is not new."""
    known = before.suppressions if before else {}
    present = list(suppressions(root / path))
    counts = Counter(each.marker for each in present)
    unmatched = Counter((marker, line) for marker, lines in known.items() for line in lines)
    flagged = set()
    for each in present:
        unmatched[each.marker, each.digest] -= 1
        is_more = counts[each.marker] > len(known.get(each.marker, ()))
        if is_more and unmatched[each.marker, each.digest] < 0 and each.line not in flagged:
            flagged.add(each.line)
            yield Flag(kind="new_suppression", path=path, line=each.line, text=each.text[:FLAG_CHARACTERS])


def _programs(commands: Iterable[str]) -> Iterator[str]:
    """Yield the workspace's files that a check may run, or that may shadow what it runs."""
    for argv in map(tuple, map(check_argv, commands)):
        for words in [argv, *likely_commands(script_of(argv) or "")]:
            program, *arguments = words
            yield os.path.normpath(program)
            if os.path.basename(program).rstrip("0123456789.") in ("sh", "bash", "python", "node"):
                script = next((word for word in arguments if not word.startswith("-")), ".")
                yield from (os.path.normpath(script), f"{script}.py", f"{script}/__main__.py")
