"""The workspace's files that a call sends, each given as `{"file": PATH}`."""

import errno
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from retinue.core.digests import digest
from retinue.core.permissions.effects import Capability, Effect
from retinue.core.ports.tools import ToolContext, ToolError
from retinue.tools.api import limits
from retinue.tools.api.catalog import Body
from retinue.tools.workspace.opening import read_up_to
from retinue.tools.workspace.paths import WorkspacePath, locate_existing, require_regular, unreadable_error


class FileArgument(Struct, frozen=True):
    """A file as it was when the call was planned, which is what the call sends."""

    content: bytes
    name: str
    media_type: str | None
    """The type that the file's name suggests."""
    effect: Effect
    """The reading of the file, with the digest of its content."""


def path_in(value: Any) -> str | None:
    """Return the path in a value of the form `{"file": PATH}`."""
    path = value.get("file") if isinstance(value, dict) and len(value) == 1 else None
    return path if isinstance(path, str) else None


def read_uploads(body: Body | None, value: Any, context: ToolContext) -> dict[str, FileArgument]:
    """Read the files that a body names, and return them by their paths as given."""
    uploads: dict[str, FileArgument] = {}
    room = limits.API_UPLOAD_BYTES
    for given in map(path_in, _file_values(body, value)):
        if given is not None:
            uploads[given] = _read(given, room, context)
            room -= len(uploads[given].content)
    return uploads


def _file_values(body: Body | None, value: Any) -> Iterator[Any]:
    if body and body.medium == "binary":
        yield value
    elif body and body.parts and isinstance(value, list):
        yield from (item for index, item in enumerate(value) if body.part(index).file)
    elif body and body.medium == "multipart" and isinstance(value, dict):
        for member in (value[slot.name] for slot in body.slots(value) if slot.file):
            yield from member if isinstance(member, list) else [member]


def _read(given: str, room: int, context: ToolContext) -> FileArgument:
    from mimetypes import guess_type

    place = locate_existing(given, context)
    require_regular(place)
    if not context.may_read(place.name):
        raise ToolError("denied", f"The policy denies this: read {place.name}. Do not try it another way.")
    content = _content(place, room)
    if context.holds_secret(content):
        raise ToolError("secret_file", f"Not sent: {place.name} holds one of the user's credentials.")
    name = PurePosixPath(given).name
    media_type, compression = guess_type(f"./{name}")
    summary = f"read {place.name}"
    effect = Effect(
        "read", summary, (Capability.READ,), place.name, caution=place.caution, digest=digest(content)
    )
    return FileArgument(content, name, None if compression else media_type, effect)


def _content(place: WorkspacePath, room: int) -> bytes:
    try:
        return read_up_to(place.path, room)
    except OSError as error:
        if error.errno != errno.EFBIG:
            raise unreadable_error(place, error) from None
        message = f"Not sent: the files of one call may have {limits.API_UPLOAD_BYTES:,} bytes together."
        raise ToolError("too_large", message) from None
