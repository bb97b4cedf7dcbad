"""Bringing the index up to date with the files below one path."""

import json
import os
import sqlite3
from collections import deque
from collections.abc import AsyncIterator
from contextlib import closing
from functools import partial
from hashlib import sha256
from pathlib import Path
from time import time_ns
from typing import NamedTuple

from retinue.core.limits import MIB
from retinue.core.permissions.secret_files import is_secret
from retinue.core.ports.tools import ToolContext
from retinue.tools.search import limits
from retinue.tools.search.index import CHUNK_BITS, in_background, in_thread, open_for_writing
from retinue.tools.search.words import DEFINED, Tokenizer, chunks_of
from retinue.tools.text import decode, list_names, with_plain_line_ends
from retinue.tools.workspace.deadline import Deadline
from retinue.tools.workspace.opening import read_up_to
from retinue.tools.workspace.paths import WorkspacePath
from retinue.tools.workspace.walk import Walk

WITHIN = "(name = :name OR name >= :low AND name < :high)"


class Gaps(NamedTuple):
    """What a refresh did not cover. It is shared among runs, whatever their policies."""

    skipped: dict[str, str]
    """The reason why each file was skipped, by name."""
    notes: list[str | None]

    def notes_for(self, context: ToolContext) -> list[str | None]:
        """Return the notes for one run, naming only the files that it may read."""
        named = [f"{name} ({cause})" for name, cause in self.skipped.items() if context.may_read(name)]
        return [f"Not searched: {list_names(named)}." if named else None, *self.notes]


class _File(NamedTuple):
    name: bytes
    stamp: int | None
    digest: bytes
    chunks: list[tuple[str, str, str]]


class _Batch:
    """What one transaction writes. It holds whole files only."""

    def __init__(self) -> None:
        self.gone: list[bytes] = []
        self.restamped: list[tuple[int | None, bytes]] = []
        self.new: list[_File] = []
        self.size = 0


def bounds(place: WorkspacePath) -> dict[str, bytes]:
    """Return the parameters of `WITHIN`. "0" follows "/", and no name sorts after 256 bytes of 0xFF."""
    name = os.fsencode(place.name)
    low, high = (b"", b"\xff" * 256) if place.name == "." else (name + b"/", name + b"0")
    return {"name": name, "low": low, "high": high}


def text_of(content: bytes) -> str | None:
    decoded = decode(content)
    return with_plain_line_ends(decoded[0]) if decoded else None


async def refresh(index: Path, place: WorkspacePath, context: ToolContext, asked_at: int) -> Gaps:
    """Update the index, unless a refresh of the same path began after `asked_at`.

    Such a refresh has seen all of the caller's changes, so searches that waited for the lock share one.
    """
    with closing(await in_thread(lambda: open_for_writing(index))) as database:
        ((scope, began, notes),) = database.execute("SELECT scope, began, notes FROM state")
        if scope == place.name and asked_at < began < time_ns():
            return Gaps(*json.loads(notes))
        return await _Refresh(database, index, place, context).run()


class _Refresh:
    def __init__(
        self, database: sqlite3.Connection, index: Path, place: WorkspacePath, context: ToolContext
    ) -> None:
        self._database = database
        self._index = index
        self._place = place
        self._context = context
        self._began = time_ns()
        self._walk = Walk(place, context)
        self._tokenizer = Tokenizer()
        self._skipped: dict[str, str] = {}
        self._batch = _Batch()

    async def run(self) -> Gaps:
        changed = await self._changed()
        deadline = Deadline(limits.REFRESH_SECONDS)
        stop = self._database.interrupt
        while changed and not self._is_full() and await deadline.in_time():
            batch, self._batch = self._batch, _Batch()
            async with in_background(partial(self._write, batch), stop):
                while changed and self._batch.size < limits.BATCH_BYTES and await deadline.in_time():
                    await self._read(*changed.popleft(), deadline)
        advice = "It is full, so use `grep` too" if self._is_full() else "Search again to go on"
        unread = f"The index is partial, with {len(changed):,} of the files still unread. {advice}."
        gaps = Gaps(self._skipped, [unread if changed else None, *self._walk.notes()])
        await in_thread(partial(self._write, self._batch, gaps), stop)
        return gaps

    def _is_full(self) -> bool:
        return self._index.stat().st_size >= limits.INDEX_BYTES

    async def _changed(self) -> deque[tuple[str, int | None, bytes | None]]:
        """Return the files to read, each with its stamp and its former digest.

        A file that changed too recently to be told from its next version gets no stamp.
        """
        known: dict[bytes, tuple[bytes, int | None, bytes | None]] = {}
        columns = "name, stamp, digest"
        deadline = Deadline(limits.REFRESH_SECONDS)
        rows = self._database.execute(f"SELECT {columns} FROM files WHERE {WITHIN}", bounds(self._place))
        while some := rows.fetchmany(1000):
            known.update({row[0]: row for row in some})
            await deadline.in_time()
        changed: deque[tuple[str, int | None, bytes | None]] = deque()
        settled = self._began - limits.SETTLE_SECONDS * 1e9
        async for name, status in self._files():
            if status.st_size > limits.INDEXED_FILE_BYTES and not is_secret(name):
                self._skipped[name] = f"over {limits.INDEXED_FILE_BYTES // MIB} MiB"
                continue
            stamp = hash((status.st_size, status.st_mtime_ns, status.st_ctime_ns, status.st_ino))
            _, before, digest = known.pop(os.fsencode(name), (b"", None, None))
            if before != stamp and not is_secret(name):
                changed.append((name, stamp if status.st_ctime_ns < settled else None, digest))
        self._batch.gone += known
        return changed

    async def _files(self) -> AsyncIterator[tuple[str, os.stat_result]]:
        if not self._place.is_folder:
            yield self._place.name, self._place.path.lstat()
            return
        async for name, entry in self._walk.entries():
            if entry.is_file(follow_symlinks=False):
                try:
                    yield name, entry.stat(follow_symlinks=False)
                except OSError as error:
                    self._skip(name, error)

    def _skip(self, name: str, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            self._skipped[name] = error.strerror or "unreadable"

    async def _read(self, name: str, stamp: int | None, before: bytes | None, deadline: Deadline) -> None:
        key, batch = os.fsencode(name), self._batch
        try:
            content = read_up_to(f"{self._context.root}/{name}", limits.INDEXED_FILE_BYTES)
        except OSError as error:
            self._skip(name, error)
            batch.gone.append(key)
            return
        digest = sha256(content).digest()[:16]
        if before == digest:
            batch.restamped.append((stamp, key))
            return
        if before:
            batch.gone.append(key)
        tokens, chunks = self._tokenizer.tokens, []
        if (text := text_of(content)) is not None:
            path = tokens(name)
            for start, end in chunks_of(text):
                chunk = text[start:end]
                chunks.append((path, tokens(" ".join(DEFINED.findall("\n" + chunk))), tokens(chunk)))
                batch.size += sum(map(len, chunks[-1]))
                await deadline.in_time()
        batch.new.append(_File(key, stamp, digest, chunks))

    def _write(self, batch: _Batch, gaps: Gaps | None = None) -> None:
        """Write a batch in one transaction. `gaps` is given with the last batch of a refresh."""
        if not (gaps or batch.gone or batch.restamped or batch.new):
            return
        with self._database as database:
            outdated, rows = 0, []
            for name in batch.gone:
                for (chunks,) in database.execute("SELECT chunk_count FROM files WHERE name = ?", (name,)):
                    outdated += chunks
                database.execute("DELETE FROM files WHERE name = ?", (name,))
            database.executemany("UPDATE files SET stamp = ? WHERE name = ?", batch.restamped)
            for file in batch.new:
                values = (file.name, file.stamp, file.digest, len(file.chunks))
                number = database.execute("INSERT INTO files VALUES (NULL, ?, ?, ?, ?)", values).lastrowid
                assert number
                rows += [(rowid, *chunk) for rowid, chunk in enumerate(file.chunks, number << CHUNK_BITS)]
            database.executemany("INSERT INTO chunks (rowid, path, defined, text) VALUES (?, ?, ?, ?)", rows)
            scope = self._place.name if gaps else None
            database.execute(
                "UPDATE state SET current = current + ?, outdated = outdated + ?,"
                " scope = ?, began = ?, notes = ?",
                (len(rows) - outdated, outdated, scope, self._began, json.dumps(gaps)),
            )
