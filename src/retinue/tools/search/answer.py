"""One search from start to end: lock the index, refresh it and query it."""

import sqlite3
from time import time_ns

from retinue.core.ports.tools import ToolContext, ToolError
from retinue.tools.search.index import discard, index_of, locked
from retinue.tools.search.query import query
from retinue.tools.search.refresh import refresh
from retinue.tools.search.words import words_of
from retinue.tools.text import with_notes
from retinue.tools.workspace.paths import WorkspacePath

# Damage that SQLite does not notice shows as a value of the wrong kind.
_DAMAGE = (sqlite3.DatabaseError, ValueError, TypeError, FileNotFoundError)


async def answer(text: str, place: WorkspacePath, limit: int, context: ToolContext) -> str:
    if not (words := words_of(text)):
        raise ToolError("no_words", "The query has no letter or digit. Use `grep` to find punctuation.")
    index, asked_at = index_of(context), time_ns()

    async def attempt() -> str:
        gaps = await refresh(index, place, context, asked_at)
        found, notes = await query(index, words, place, limit, context)
        return with_notes(found or "No matches.", *notes, *gaps.notes_for(context))

    try:
        async with locked(index):
            try:
                return await attempt()
            except _DAMAGE as error:
                if getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_FULL:
                    raise
                discard(index)
                return await attempt()
    except (sqlite3.Error, OSError) as error:
        cause = getattr(error, "strerror", None) or error
        raise ToolError(
            "search_failed",
            f"The search index in Retinue's cache folder cannot be used ({cause}). Use `grep`.",
        ) from None
