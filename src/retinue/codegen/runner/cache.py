"""Whole results, by a hash of all that they follow from. A cache that fails is only a cache that misses."""

import os
import sys
import zlib
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path

from msgspec import DecodeError, msgpack

from retinue import codegen
from retinue.codegen.document.sources import Sources
from retinue.codegen.runner import limits
from retinue.codegen.runner.execution import Result
from retinue.codegen.runner.jobs import Task
from retinue.codegen.runner.process import import_path

# What the worker reads documents with, as the folders of their metadata start
_LIBRARIES = ("msgspec-", "pyyaml-", "yaml_rs-", "graphql_core-")


class CacheEntry:
    def __init__(self, folder: Path, task: Task, sources: Sources, guests: Mapping[str, bytes] = {}) -> None:
        files = {name: sha256(content).digest() for name, content in sources.files.items()}
        theirs = {os.fsencode(name): sha256(content).digest() for name, content in guests.items()}
        inputs = (
            task,
            sources.root,
            files,
            sources.failures,
            sys.version,
            _libraries(),
            _own_source(),
            theirs,
        )
        self.path = folder / sha256(msgpack.encode(inputs)).hexdigest()

    def load(self) -> Result | None:
        with suppress(OSError, DecodeError):
            stored = memoryview(self.path.read_bytes())
            if stored[:4] == _checksum(stored[4:]):
                with suppress(OSError):
                    os.utime(self.path)
                return msgpack.decode(stored[4:], type=Result)
        return None

    def store(self, result: Result) -> None:
        """The checksum shows up an entry that was written in part, or by two processes at once."""
        content = msgpack.encode(result)
        with suppress(OSError):
            for folder in reversed(self.path.parents[:3]):  # one of them may be Retinue's private home
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.path.open("wb") as file:
                file.writelines((_checksum(content), content))
            trim(self.path.parent, limits.CACHE_BYTES)


def trim(folder: Path, room: int) -> None:
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime_ns):
        if (room := room - entry.stat().st_size) < 0:
            os.unlink(entry)


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _libraries() -> list[str]:
    """Their versions, from the names of folders: `importlib.metadata` is slow to import."""
    found: list[str] = []
    for folder in import_path():
        with suppress(OSError):
            found += sorted(name for name in os.listdir(folder) if name.lower().startswith(_LIBRARIES))
    return found


@cache
def _own_source() -> bytes:
    """A hash of the engine, the generators and their templates."""
    total = sha256()
    for folder, inner, names in os.walk(codegen.__path__[0]):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(names):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                total.update(os.fsencode(name) + sha256(file.read()).digest())
    return total.digest()
