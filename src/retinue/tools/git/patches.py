"""Git's patches as text. Git passes on each file's own bytes, and takes UTF-16 for binary."""

import codecs
import os
import re
from contextlib import suppress
from pathlib import Path

from retinue.tools import limits
from retinue.tools.files.diffs import unified_diff
from retinue.tools.git.repository import Repository
from retinue.tools.text import TextEncoding, decode, printable
from retinue.tools.workspace.deadline import Deadline
from retinue.tools.workspace.opening import read_up_to

_BLOBS = re.compile(rb"^index (\w+)\.\.(\w+)", re.MULTILINE)
_BODY = re.compile(rb"^(?:@@ |Binary files )", re.MULTILINE)


async def patch_text(patch: bytes, repository: Repository, root: Path, names: list[str]) -> str:
    """Decode a patch of the files `names`, each in the encoding that `read` takes it for."""
    deadline = Deadline(limits.GIT_SECONDS)
    parts: list[str] = []
    size = 0
    for section in re.split(rb"(?m)^(?=diff --git )", patch):
        is_shown = size <= limits.DIFF_BYTES and await deadline.in_time()
        text = await _transcoded(section, repository, root, names) if is_shown else None
        parts.append(text or section.decode(errors="replace"))
        size += len(parts[-1])
    return "".join(parts)


async def _transcoded(section: bytes, repository: Repository, root: Path, names: list[str]) -> str | None:
    """Return the text of one file's patch, or None if it is to be read as UTF-8."""
    blobs, body = _BLOBS.search(section), _BODY.search(section)
    if not (blobs and body):
        return None
    head, hunks = section[: body.start()], section[body.start() :]
    is_binary = body[0] != b"@@ "
    if not is_binary:
        with suppress(UnicodeDecodeError):
            return section.decode()
    if not (name := _name(head, names)):
        return None
    new = await _version(blobs[2].decode(), repository, root / name)
    old = await _version(blobs[1].decode(), repository) if new else None
    if not (old and new):
        return None
    if is_binary:
        before = old[0] if blobs[1].strip(b"0") else None
        return head.decode(errors="replace") + unified_diff(name, before, new[0])
    lines = [(old if line.startswith(b"-") else new)[1].decode(line) for line in hunks.split(b"\n")]
    return head.decode(errors="replace") + printable("\n".join(lines))


def _name(head: bytes, names: list[str]) -> str | None:
    """Return the name that a patch's first line ends with. Git quotes an unusual one as C does."""
    line = head.partition(b"\n")[0]
    plain = os.fsdecode(codecs.escape_decode(line.removesuffix(b'"'))[0])
    return max((name for name in names if plain.endswith(f"b/{name}")), key=len, default=None)


async def _version(
    blob: str, repository: Repository, file: Path | None = None
) -> tuple[str, TextEncoding] | None:
    """Decode one side of a change. A blob that git does not hold is the working `file`."""
    if not blob.strip("0"):
        return decode(b"")
    if await repository.line("rev-parse", "--verify", "--quiet", f"{blob}^{{object}}"):
        content, whole = await repository.run("cat-file", "blob", blob)
        return decode(content) if whole else None
    with suppress(OSError):
        return decode(read_up_to(file, limits.FILE_BYTES)) if file else None
    return None
