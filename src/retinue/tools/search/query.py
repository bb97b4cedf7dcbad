"""Ranking the indexed files for some words, over a connection that cannot write."""

import os
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import closing
from math import log
from pathlib import Path
from time import monotonic

from retinue.core.ports.tools import ToolContext
from retinue.tools.limits import PAGE_BYTES
from retinue.tools.search import limits
from retinue.tools.search.index import CHUNK_BITS, in_thread, open_for_reading
from retinue.tools.search.refresh import WITHIN, bounds
from retinue.tools.search.snippets import Snippets
from retinue.tools.search.words import exact, joined, parts_of, token
from retinue.tools.workspace.paths import WorkspacePath
from retinue.tools.workspace.sensitive import is_withheld

_MATCHES = f"""
FROM chunks CROSS JOIN files ON id = chunks.rowid >> {CHUNK_BITS} WHERE chunks MATCH :match AND {WITHIN}
"""
_NEWEST = f"SELECT chunks.rowid {_MATCHES} ORDER BY chunks.rowid DESC LIMIT 1 OFFSET :most"
# A word counts most where it is defined, then in the path, then in the text.
_RANKED = f"""
SELECT name, chunks.rowid % {1 << CHUNK_BITS} {_MATCHES} AND chunks.rowid > :after
ORDER BY bm25(chunks, 8, 12, 1), name LIMIT :limit
"""
_STEPS_PER_DEADLINE_CHECK = 200_000


async def query(
    index: Path, words: list[str], place: WorkspacePath, limit: int, context: ToolContext
) -> tuple[str, list[str]]:
    """Return the best lines of the best files, and notes on the search."""
    with closing(open_for_reading(index)) as database:
        search = _Query(database, words, place, context)
        return await in_thread(lambda: search.run(limit), search.stop)


class _Query:
    def __init__(
        self, database: sqlite3.Connection, words: list[str], place: WorkspacePath, context: ToolContext
    ) -> None:
        self._database = database
        self._place = place
        self._context = context
        self._deadline = monotonic() + limits.QUERY_SECONDS
        database.set_progress_handler(self._is_late, _STEPS_PER_DEADLINE_CHECK)
        parts = list(dict.fromkeys(part for word in words for part in parts_of(word)))
        self._notes: list[str] = []
        if max(len(words), len(parts)) > limits.QUERY_WORDS:
            self._notes.append(f"Only the first {limits.QUERY_WORDS} words were used.")
        words, self._parts = words[: limits.QUERY_WORDS], parts[: limits.QUERY_WORDS]
        # Sets of terms that must all occur, the most specific first
        self._tiers = [
            {exact(words[0]) if len(words) == 1 else joined("".join(words))},
            {exact(word) if len(parts_of(word)) > 1 else joined(word) for word in words},
            set(map(joined, words)),
            set(self._parts),
        ]

    def stop(self) -> None:
        self._deadline = 0

    def _is_late(self) -> bool:
        return monotonic() > self._deadline

    def run(self, limit: int) -> tuple[str, list[str]]:
        found: list[str] = []
        room = PAGE_BYTES
        try:
            for lines, is_loose in self._snippets():
                room -= len(lines.encode()) + 1
                if room < 0:
                    break
                if is_loose and not found:
                    self._notes.append("Nothing has all of the words close together. These have some.")
                found.append(lines)
                if len(found) == limit:
                    break
        except sqlite3.OperationalError:
            if not self._is_late():
                raise
        if self._is_late():
            self._notes.append(f"Stopped after {limits.QUERY_SECONDS:g} s. Use fewer words, or a `path`.")
        elif room < 0 or len(found) == limit:
            self._notes.append("More files may match. Add words, or give a `path`.")
        return "\n".join(found), list(dict.fromkeys(self._notes))

    def _snippets(self) -> Iterator[tuple[str, bool]]:
        counts = {term: self._count(term) for term in set().union(*self._tiers)}
        ((total,),) = self._database.execute("SELECT current + outdated FROM state")
        weights = {term: log(1 + total / count) for term, count in counts.items() if count}
        tiers = {_match("AND", tier): (tier, False) for tier in self._tiers if tier <= weights.keys()}
        if rare := self._rarest(counts):
            tiers.setdefault(_match("OR", rare), (rare, len(self._parts) > 1))
        snippets, seen = Snippets(self._context.root, weights), set[str]()
        for match, (terms, is_loose) in tiers.items():
            is_broad = min(counts[term] for term in terms) > limits.RANKED_CHUNKS
            for name, chunk in self._broad(match, terms) if is_broad else self._ranked(match):
                if self._is_late():
                    return
                if name not in seen and not is_withheld(name, self._context):
                    seen.add(name)
                    if lines := snippets.of(name, chunk):
                        yield lines, is_loose

    def _count(self, term: str) -> int:
        rows = self._database.execute("SELECT count(*) FROM chunks(?)", (_match("AND", [term]),))
        return int(rows.fetchone()[0])

    def _rarest(self, counts: dict[str, int]) -> set[str]:
        """Return the query's rarest terms. Very common ones say little, and cost the most to rank."""
        terms = sorted((counts[term], term) for term in {*self._parts, *self._tiers[2]} if counts[term])
        while len(terms) > 1 and sum(count for count, _ in terms) > limits.RANKED_CHUNKS:
            terms.pop()
        return {term for _, term in terms}

    def _broad(self, match: str, terms: set[str]) -> Iterator[tuple[str, int]]:
        """Yield the chunks for a match that is too common to score in full, the likeliest ones first."""
        values = {"match": match, "most": limits.RANKED_CHUNKS, **bounds(self._place)}
        for (after,) in self._database.execute(_NEWEST, values).fetchall():
            self._notes.append("These words are so common that only some of their files were ranked.")
            yield from self._ranked(f"{match} AND {{path defined}}: ({_match('OR', terms)})")
            yield from self._ranked(match, after)
        yield from self._ranked(match)

    def _ranked(self, match: str, after: int = 0) -> Iterator[tuple[str, int]]:
        for limit in (limits.FIRST_CHUNKS, -1):
            values = {"match": match, "limit": limit, "after": after, **bounds(self._place)}
            rows = self._database.execute(_RANKED, values).fetchall()
            yield from ((os.fsdecode(name), chunk) for name, chunk in rows)
            if len(rows) < limit:
                return


def _match(operator: str, terms: Iterable[str]) -> str:
    return f" {operator} ".join(sorted(map(token, terms)))
