"""What `runs --grep` searches: each run's prompt, and its answer and detail once it has ended.

They are stored folded, so that SQLite and PostgreSQL find the same, whatever their locale.
"""

import unicodedata
from collections.abc import Callable
from typing import Any, TypeAlias

_Execute: TypeAlias = Callable[..., list[Any]]
_QUERIED_TRIGRAMS = 64
_LAST_CHARACTER = "\U0010ffff"
_ADD = "INSERT INTO trigrams (rowid, body) VALUES (new.position, new.body);"
_REMOVE = "INSERT INTO trigrams (trigrams, rowid, body) VALUES ('delete', old.position, old.body);"
SQLITE_INDEX = (
    "CREATE VIRTUAL TABLE trigrams USING fts5"
    " (body, content = '', detail = none, columnsize = 0, tokenize = 'trigram case_sensitive 1')",
    "CREATE VIRTUAL TABLE known_trigrams USING fts5vocab (trigrams, row)",
    f"CREATE TRIGGER text_added AFTER INSERT ON texts BEGIN {_ADD} END",
    f"CREATE TRIGGER text_changed AFTER UPDATE ON texts BEGIN {_REMOVE} {_ADD} END",
    f"CREATE TRIGGER text_removed AFTER DELETE ON texts BEGIN {_REMOVE} END",
)
"""Lists the texts that have each three characters. PostgreSQL would need an extension, so it reads all."""


def folded(*texts: str | None) -> str:
    """Return texts without their case and layout, one on a line, so that no match spans two."""
    plain = (text.encode(errors="replace").decode().replace("\0", " ") for text in texts if text)
    return "\n".join(" ".join(unicodedata.normalize("NFKC", text).casefold().split()) for text in plain)


def add(execute: _Execute, position: int, *texts: str | None) -> None:
    """Add to the text of the run at a position. Call this within a change."""
    if body := folded(*texts):
        execute(
            "INSERT INTO texts VALUES (?, ?)"
            " ON CONFLICT (position) DO UPDATE SET body = texts.body || excluded.body",
            *(position, f"{body}\n\n"),  # So that every character begins a trigram.
        )


def containing(execute: _Execute, text: str, *, is_shared: bool) -> tuple[str, list[object]]:
    """Return an SQL condition on `runs` that holds for those with this text, and its values."""
    text = folded(text)
    find = "strpos" if is_shared else "instr"
    exact = f"EXISTS (SELECT 1 FROM texts WHERE texts.position = runs.position AND {find}(body, ?) > 0)"
    if is_shared or not (candidates := _candidates(execute, text)):
        return exact, [text]
    return f"position IN (SELECT rowid FROM trigrams WHERE trigrams MATCH ?) AND {exact}", [candidates, text]


def _candidates(execute: _Execute, text: str) -> str | None:
    """Return a query of the index for the texts that may have this one, unless too many may."""
    if len(text) >= 3:
        trigrams = dict.fromkeys(text[start : start + 3] for start in range(len(text) - 2))
        return " AND ".join(map(_quoted, list(trigrams)[:_QUERIED_TRIGRAMS]))
    query = "SELECT term FROM known_trigrams WHERE term >= ? AND term <= ? LIMIT ?"
    longer = [row[0] for row in execute(query, text, text + 2 * _LAST_CHARACTER, _QUERIED_TRIGRAMS)]
    return " OR ".join(map(_quoted, longer or [text.ljust(3)])) if len(longer) < _QUERIED_TRIGRAMS else None


def _quoted(trigram: str) -> str:
    return '"' + trigram.replace('"', '""') + '"'
