"""Which files are generated, and so not for tools to write. A check costs one stat per parent folder."""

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
from retinue.tools.workspace.protection import locate_writable

_FILE_LIST = ".retinue/files.json"
_RECORDS = re.compile(
    r"\.retinue/((files|manifest|pending|ejected)\.json$|\.gitignore$|(maps|staging|ejected)/)", re.I
)


def locate_editable(given: str, context: ToolContext, passages: Sequence[Passage] = ()) -> WorkspacePath:
    """Locate a path for writing, refusing generated files too. `passages` are what the call would replace."""
    place = locate(given, context)
    if output := output_of(place, context.root):
        if _RECORDS.match(place.path.relative_to(output).as_posix()):
            message = f"{place.name} is the generator's own record. Only generating again changes it."
            raise ToolError("generated_file", message)
        raise GeneratedFileError(place.name, passages)
    return locate_writable(given, context)


def output_of(place: WorkspacePath, root: Path) -> Path | None:
    """Return the output folder that has this file as generated code or as a record, if there is one."""
    folder, name = place.name, ""
    while folder:
        folder, _, last = folder.rpartition("/")
        name = f"{last}/{name}" if name else last
        file_list = f"{root}/{folder}/{_FILE_LIST}"
        if os.path.isfile(file_list) and (_RECORDS.match(name) or _is_listed(file_list, name, root / folder)):
            return root / folder
    return None


def _is_listed(file_list: str, name: str, output: Path) -> bool:
    """Return whether the list of generated files has `name`.

    The list is searched and not parsed, so it still protects when it holds merge conflict markers.
    """
    with suppress(OSError):
        content = read_up_to(file_list, limits.FILE_BYTES)
        entry = re.compile(rb'(%b)\s*:\s*"' % re.escape(json.encode(name)), re.IGNORECASE)
        for spelling in (json.decode(key) for key in entry.findall(content)):
            with suppress(OSError):  # some file systems ignore case
                if spelling == name or os.path.samefile(output / spelling, output / name):
                    return True
    return False
