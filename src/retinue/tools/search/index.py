"""The index file: its tables, its lock, and the threads that use it."""

import asyncio
import os
import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from hashlib import sha256
from pathlib import Path
from time import monotonic
from typing import TypeVar

from retinue.core.ports.tools import ToolContext, ToolError
from retinue.system.locks import Lock
from retinue.tools.search import limits

# Raise it with any change to the tables, or to how text becomes chunks and tokens.
FORMAT = 2
# A chunk's rowid is its file's id, then this many bits for its number in the file.
CHUNK_BITS = 16

# A contentless table cannot forget a row. A changed file takes a new id, which orphans its old chunks.
_TABLES = f"""
BEGIN;
CREATE TABLE files (
    id INTEGER PRIMARY KEY AUTOINCREMENT, name BLOB NOT NULL UNIQUE,
    stamp INTEGER, digest BLOB NOT NULL, chunk_count INTEGER NOT NULL
);
CREATE VIRTUAL TABLE chunks USING fts5(path, defined, text, content='', tokenize='ascii');
INSERT INTO chunks (chunks, rank) VALUES ('hashsize', {4 * limits.BATCH_BYTES}), ('automerge', 8);
CREATE TABLE state (current, outdated, scope, began, notes);
INSERT INTO state VALUES (0, 0, NULL, 0, '[]');
PRAGMA user_version = {FORMAT};
COMMIT;
"""

_Result = TypeVar("_Result")


def index_of(context: ToolContext) -> Path:
    return context.cache / "search" / f"{sha256(os.fsencode(context.root)).hexdigest()[:32]}.db"


@asynccontextmanager
async def locked(index: Path) -> AsyncIterator[None]:
    """Hold the index's lock against other tasks and processes, so that SQLite never finds itself locked."""
    for folder in (index.parent.parent, index.parent):
        folder.mkdir(0o700, parents=True, exist_ok=True)
    deadline, path = monotonic() + limits.LOCK_SECONDS, index.with_suffix(".lock")
    while not (lock := Lock.acquire(path, 0)):
        if monotonic() > deadline:
            raise ToolError("timeout", "Another run is still busy with the search index. Use `grep` for now.")
        await asyncio.sleep(limits.LOCK_POLL_SECONDS)
    try:
        os.utime(path)
        yield
    finally:
        lock.release()


def open_for_writing(index: Path) -> sqlite3.Connection:
    """Open the index, or create a new one if it is missing, of another format or mostly outdated."""
    if index.exists():
        os.utime(index)
        database = sqlite3.connect(index, check_same_thread=False)
        with suppress(sqlite3.DatabaseError):
            is_usable = (
                "SELECT user_version = ? AND outdated <= max(current, ?) FROM state, pragma_user_version"
            )
            if database.execute(is_usable, (FORMAT, limits.OUTDATED_CHUNKS)).fetchall() == [(True,)]:
                return database
        database.close()
    discard(index)
    index.touch(0o600)
    database = sqlite3.connect(index, check_same_thread=False)
    database.executescript(_TABLES)
    return database


def open_for_reading(index: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False)


def discard(index: Path) -> None:
    for path in (index, Path(f"{index}-journal")):
        path.unlink(missing_ok=True)


@asynccontextmanager
async def in_background(
    work: Callable[[], _Result], stop: Callable[[], None]
) -> AsyncIterator[asyncio.Future[_Result]]:
    """Run `work` in a thread that never outlives the block, and so never outlives the index's lock.

    If the block fails, `stop` is called until the thread ends.
    """
    future = asyncio.get_running_loop().run_in_executor(None, work)
    try:
        yield future
        await asyncio.wait([future])
    finally:
        while not future.done():
            stop()
            with suppress(asyncio.CancelledError):
                await asyncio.wait([future], timeout=limits.LOCK_POLL_SECONDS)
        future.exception()
    future.result()


async def in_thread(work: Callable[[], _Result], stop: Callable[[], None] = lambda: None) -> _Result:
    async with in_background(work, stop) as future:
        pass
    return future.result()
