"""Changes as patches, which git writes in a repository of its own."""

import os
import stat
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from retinue.core.limits import MIB
from retinue.core.runs.run import Run
from retinue.services.context.app import AppContext
from retinue.services.history.steps import Contents
from retinue.services.snapshots.changes import PathChange, PathVersion
from retinue.system.git import run_git
from retinue.system.scratch import scratch_folder

_SHOWN_BYTES = MIB
_NO_SETTINGS = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_DIR": "."}


class Patch(NamedTuple):
    diff: bytes
    notes: list[str]
    """A sentence on each change that the diff cannot show."""


def patches_of(
    app: AppContext, run: Run, groups: Sequence[Sequence[PathChange]], *, is_whole: bool = False
) -> list[Patch]:
    """Return a patch for each group of a run's changes. Unless it is whole, it leaves large files out."""
    if not groups:
        return []
    contents, commands, notes = Contents(app, run), [], []
    for number, changes in enumerate(groups):
        sides: tuple[list[bytes], list[bytes]] = [], []
        notes.append(list(_add_changes(contents, changes, sides, is_whole)))
        for files in sides:
            commands += [
                b"commit refs/heads/%d\ncommitter - <-> %d +0000\ndata 0\ndeleteall\n" % (number, number),
                *files,
            ]
    separator, branches = os.urandom(16).hex(), "".join(f"{number}\n" for number in range(len(groups)))
    log = [
        "log",
        "--no-walk=unsorted",
        "--stdin",
        f"--format=tformat:{separator}",
        "--binary",
        "--find-renames",
    ]
    with scratch_folder() as folder:
        environ = {"PATH": app.environ.get("PATH", os.defpath)}
        run_git(environ, folder, ["init", "--bare", "--template="], _NO_SETTINGS)
        run_git(environ, folder, ["fast-import", "--quiet"], _NO_SETTINGS, given=b"".join(commands))
        output = run_git(environ, folder, [*log, "--"], _NO_SETTINGS, given=branches.encode())
    diffs = [diff.lstrip(b"\n") for diff in output.split(separator.encode())[1:]]
    return [Patch(*each) for each in zip(diffs, notes, strict=True)]


def _add_changes(
    contents: Contents, changes: Sequence[PathChange], sides: Sequence[list[bytes]], is_whole: bool
) -> Iterator[str]:
    """Add each file's two versions to the two sides, and yield a note on each change that is left out."""
    around = {change.path.rpartition(b"/")[0] for change in changes}
    for change in changes:
        if not (is_whole or change.omission) and any(each.size > _SHOWN_BYTES for each in change.versions):
            yield f"{change.name} changed, and is too large to show without `--patch`."
            continue
        files = [each if each and not each.is_folder else None for each in (change.before, change.after)]
        texts = [contents.to_show(change.path, version) if version else b"" for version in files]
        if change.omission:
            yield f"{change.name} changed, and is left out, since {change.omission}."
        elif None in texts:
            yield f"{change.name} changed. Its content is secret, or was not kept."
        elif not any(files) and (change.path not in around or len(change.versions) == 2):
            what = "was removed" if not change.after else "got another mode" if change.before else "was made"
            yield f"The folder {change.name} {what}."
        else:
            for side, version, text in zip(sides, files, texts, strict=True):
                side += [_file_command(change.path, version, text or b"")] if version else []


def _file_command(path: bytes, version: PathVersion, content: bytes) -> bytes:
    mode = b"120000" if not version.is_file else b"755" if version.mode & stat.S_IXUSR else b"644"
    quoted = b"".join(b"\\%03o" % byte for byte in path)
    return b'M %b inline "%b"\ndata %d\n%b\n' % (mode, quoted, len(content), content)
