"""A cache of whole results, keyed by a hash of all their inputs. Any failure of the cache is only a miss."""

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

# The libraries that the worker reads documents with, as prefixes of their metadata folders
_LIBRARIES = (
    "msgspec-",
    "pyyaml-",
    "yaml_rs-",
    "graphql_core-",
    "charset_normalizer-",
    "jsonpath_rfc9535-",
    "tree_sitter",
)


class CacheEntry:
    """The place in the cache for the result of one task."""

    def __init__(self, folder: Path, task: Task, sources: Sources, plugins: Mapping[str, bytes] = {}) -> None:
        files = {name: sha256(content).digest() for name, content in sources.files.items()}
        plugin_files = {os.fsencode(name): sha256(content).digest() for name, content in plugins.items()}
        inputs = (
            task,
            sources.root,
            files,
            sources.failures,
            sources.overlays,
            sources.documents,
            sys.version,
            _library_versions(),
            _source_hash(),
            plugin_files,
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
        """Store the result with a checksum, which exposes a partial write or two writes at once."""
        content = msgpack.encode(result)
        with suppress(OSError):
            for folder in reversed(self.path.parents[:3]):  # one of them may be Retinue's private home
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self.path.open("wb") as file:
                file.writelines((_checksum(content), content))
            trim(self.path.parent, limits.CACHE_BYTES)


def trim(folder: Path, room: int) -> None:
    """Delete the least recently used entries until the rest fit in `room` bytes."""
    for entry in sorted(os.scandir(folder), key=lambda entry: -entry.stat().st_mtime_ns):
        room -= entry.stat().st_size
        if room < 0:
            os.unlink(entry)


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4)


def _library_versions() -> list[str]:
    """Return the names of the libraries' metadata folders. `importlib.metadata` is slow to import."""
    found: list[str] = []
    for folder in import_path():
        with suppress(OSError):
            found += sorted(name for name in os.listdir(folder) if name.lower().startswith(_LIBRARIES))
    return found


@cache
def _source_hash() -> bytes:
    """Return a hash of the engine, the generators and their templates."""
    total = sha256()
    for folder, inner, names in os.walk(codegen.__path__[0]):
        inner[:] = sorted(set(inner) - {"__pycache__"})
        for name in sorted(names):
            with open(os.path.join(folder, name), "rb", buffering=0) as file:
                total.update(os.fsencode(name) + sha256(file.read()).digest())
    return total.digest()
