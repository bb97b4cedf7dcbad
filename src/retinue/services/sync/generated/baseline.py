"""The baseline: an output as it was when the hand-written code last agreed with it. Git ignores it."""

import os
import re
from contextlib import suppress
from pathlib import Path

from msgspec import DecodeError, Struct, msgpack

from retinue.codegen.runner.output import locked
from retinue.codegen.runner.outputs import recorded, recorded_files
from retinue.codegen.runner.ownership import (
    RECORDS_FOLDER,
    SNAPSHOT,
    Owned,
    read_regular,
    with_plain_line_ends,
)
from retinue.core.digests import digest
from retinue.core.errors import ConflictError, RetinueError
from retinue.services.context.git import Git
from retinue.system.files import write_atomically

_FOLDER = f"{RECORDS_FOLDER}/baseline"
_STATE = f"{_FOLDER}/state"
_SETTLED = f"{_FOLDER}/settled"
"""The digest of the snapshot with which a sync last passed."""
_DECLARATION = re.compile(
    rb"^(?: {0,4}(?:[a-z]+ )*(?:class|def|function|const|type|interface|fun|typealias) (\w+)"
    rb"|(\w+)(?:: \w+)? = )",
    re.MULTILINE,
)


class Baseline(Struct, frozen=True):
    snapshot: bytes
    """The API's snapshot, or empty if the output has none."""
    files: dict[str, str]
    """The hashes of the generated files that exist."""
    declared: dict[str, list[str]] = {}
    """The names that each file defines. They are recorded only when the API is about to change."""


def committed_records(output: str, git: Git) -> dict[str, Owned]:
    """Return the records of an output's folders in the last commit, by prefix."""
    start = os.path.relpath(os.path.realpath(output), os.path.realpath(git.folder))

    def read(path: str) -> bytes:
        return os.fsencode(git.query("cat-file", "blob", f"HEAD:./{start}/{path}") or "")

    return recorded(output, read)


def current(output: str) -> Baseline:
    """Return a baseline for the output as it is now."""
    files = recorded_files(recorded(output))
    present = {path: content for path, content in files.items() if os.path.lexists(f"{output}/{path}")}
    return Baseline(_snapshot(output), present)


def load(output: str) -> Baseline | None:
    """Return the output's saved baseline, if it has one."""
    with suppress(DecodeError, UnicodeError):
        return msgpack.decode(read_regular(f"{output}/{_STATE}") or b"", type=Baseline)
    return None


def save(output: str, new_snapshot: bytes, git: Git) -> None:
    """Save a baseline before a generation whose snapshot is `new_snapshot`, unless there is one already.

    `git` must run in the output folder.
    """
    _refuse_links(output)
    os.makedirs(output, exist_ok=True)
    with locked(output):
        earlier = load(output)
        baseline = earlier or _from_last_commit(output, git) or current(output)
        if baseline.snapshot not in (b"", new_snapshot) and not baseline.declared:
            baseline = Baseline(
                baseline.snapshot,
                baseline.files,
                {path: _declared_names(output, path) for path in baseline.files},
            )
        if baseline != earlier:
            _write(output, _STATE, msgpack.encode(baseline))


def accept(output: str) -> None:
    """Accept the output as it is now as the baseline."""
    with suppress(ConflictError, FileNotFoundError):
        _refuse_links(output)
        if snapshot := _snapshot(output):
            _write(output, _SETTLED, digest(snapshot).encode())
        os.unlink(f"{output}/{_STATE}")


def _from_last_commit(output: str, git: Git) -> Baseline | None:
    """Return the last commit's baseline, if `generate` has since applied a change that no sync has passed."""
    now = _snapshot(output)
    if not now or read_regular(f"{output}/{_SETTLED}") == digest(now).encode():
        return None
    with suppress(RetinueError):
        snapshot = with_plain_line_ends(git("cat-file", "blob", f"HEAD:./{SNAPSHOT}"))
        if snapshot != now:
            return Baseline(snapshot, recorded_files(committed_records(output, git)))
    return None


def _snapshot(output: str) -> bytes:
    return with_plain_line_ends(read_regular(f"{output}/{SNAPSHOT}") or b"")


def _write(output: str, name: str, content: bytes) -> None:
    write_atomically(Path(output, _FOLDER, ".gitignore"), b"*\n", writer="sync")
    write_atomically(Path(output, name), content, writer="sync")


def _declared_names(output: str, path: str) -> list[str]:
    found = _DECLARATION.findall(read_regular(f"{output}/{path}") or b"")
    return sorted({(one or other).decode() for one, other in found})


def _refuse_links(output: str) -> None:
    for folder in (f"{output}/{RECORDS_FOLDER}", f"{output}/{_FOLDER}"):
        if os.path.islink(folder) or os.path.isfile(folder):
            raise ConflictError("output_conflict", f"{folder} is not a real folder.", "Move it away.")
