"""Which files are generated, and so no tool's to write. Asking costs one look for each folder above."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import json

from retinue.core.ports.tools import GeneratedFileError, Passage, ToolContext, ToolError
from retinue.tools import limits
from retinue.tools.workspace.opening import read_up_to
from retinue.tools.workspace.paths import WorkspacePath, locate
from retinue.tools.workspace.protection import writable

_OWNED = ".retinue/files.json"
_RECORDS = re.compile(r"\.retinue/((files|manifest|pending)\.json$|\.gitignore$|(maps|staging)/)", re.I)


def hand_writable(given: str, context: ToolContext, passages: Sequence[Passage] = ()) -> WorkspacePath:
    """`passages` are what the call would replace."""
    place = locate(given, context)
    if output := output_of(place, context.root):
        if _RECORDS.match(place.path.relative_to(output).as_posix()):
            message = f"{place.name} is the generator's own record. Only generating again changes it."
            raise ToolError("generated_file", message)
        raise GeneratedFileError(place.name, passages)
    return writable(given, context)


def output_of(place: WorkspacePath, root: Path) -> Path | None:
    """The output folder that owns the file, or keeps it as a record."""
    folder, name = place.name, ""
    while folder:
        folder, _, last = folder.rpartition("/")
        name = f"{last}/{name}" if name else last
        owned = f"{root}/{folder}/{_OWNED}"
        if os.path.isfile(owned) and (_RECORDS.match(name) or _lists(owned, name, root / folder)):
            return root / folder
    return None


def _lists(owned: str, name: str, output: Path) -> bool:
    """The list is searched and not parsed, so it still protects with a merge's markers in it."""
    with suppress(OSError):
        content = read_up_to(owned, limits.FILE_BYTES)
        entry = re.compile(rb'(%b)\s*:\s*"' % re.escape(json.encode(name)), re.IGNORECASE)
        for spelling in (json.decode(key) for key in entry.findall(content)):
            with suppress(OSError):  # some file systems ignore case
                if spelling == name or os.path.samefile(output / spelling, output / name):
                    return True
    return False
