"""An output as it was when the hand-written code last agreed with it. Git ignores it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, json, msgpack

from retinue.codegen.runner.output import locked
from retinue.codegen.runner.ownership import (
    OWN_FOLDER,
    OWNED,
    SNAPSHOT,
    Owned,
    is_safe,
    read_regular,
    with_plain_line_ends,
)
from retinue.core.errors import ConflictError
from retinue.system.files import write_atomically

_FOLDER = f"{OWN_FOLDER}/baseline"
_STATE = f"{_FOLDER}/state"
_DECLARED = re.compile(
    rb"^(?: {0,4}(?:[a-z]+ )*(?:class|def|function|const|type|interface|fun|typealias) (\w+)"
    rb"|(\w+)(?:: \w+)? = )",
    re.MULTILINE,
)


class Baseline(Struct, frozen=True):
    snapshot: bytes
    """Empty where the output has none."""
    files: dict[str, str]
    """The hashes of the generated files that are there."""
    declared: dict[str, list[str]] = {}
    """The names that each file defines, where the API was about to change."""


def current(output: str) -> Baseline:
    files = {}
    with suppress(DecodeError, UnicodeError):
        files = json.decode(read_regular(f"{output}/{OWNED}") or b"", type=Owned).files
    present = {
        path: digest
        for path, digest in files.items()
        if is_safe(path) and os.path.lexists(f"{output}/{path}")
    }
    return Baseline(with_plain_line_ends(read_regular(f"{output}/{SNAPSHOT}") or b""), present)


def kept(output: str) -> Baseline | None:
    with suppress(DecodeError, UnicodeError):
        return msgpack.decode(read_regular(f"{output}/{_STATE}") or b"", type=Baseline)
    return None


def keep(output: str, coming: bytes) -> None:
    """Before a generation whose snapshot is `coming`. An earlier baseline stays."""
    _refuse_links(output)
    os.makedirs(output, exist_ok=True)
    with locked(output):
        earlier = kept(output)
        baseline = earlier or current(output)
        if baseline.snapshot not in (b"", coming) and not baseline.declared:
            baseline = Baseline(
                baseline.snapshot, baseline.files, {path: _declared(output, path) for path in baseline.files}
            )
        if baseline != earlier:
            write_atomically(Path(output, _FOLDER, ".gitignore"), b"*\n", writer="sync")
            write_atomically(Path(output, _STATE), msgpack.encode(baseline), writer="sync")


def forget(output: str) -> None:
    with suppress(ConflictError, FileNotFoundError):
        _refuse_links(output)
        os.unlink(f"{output}/{_STATE}")


def _declared(output: str, path: str) -> list[str]:
    found = _DECLARED.findall(read_regular(f"{output}/{path}") or b"")
    return sorted({(one or other).decode() for one, other in found})


def _refuse_links(output: str) -> None:
    for folder in (f"{output}/{OWN_FOLDER}", f"{output}/{_FOLDER}"):
        if os.path.islink(folder) or os.path.isfile(folder):
            raise ConflictError("output_conflict", f"{folder} is not a real folder.", "Move it away.")
