"""What `runs --grep` searches: each run's prompt, and its answer and detail once it has ended.

They are stored folded, so that SQLite and PostgreSQL find the same, whatever their locale.
"""

import unicodedata
from collections.abc import Callable
from typing import Any, TypeAlias

_Execute: TypeAlias = Callable[..., list[Any]]
_QUERIED_TRIGRAMS = 64
_ADD = "INSERT INTO trigrams (rowid, body) VALUES (new.position, new.body);"
_REMOVE = "INSERT INTO trigrams (trigrams, rowid, body) VALUES ('delete', old.position, old.body);"
SQLITE_INDEX = (
    "CREATE VIRTUAL TABLE trigrams USING fts5"
    " (body, content = '', detail = none, columnsize = 0, tokenize = 'trigram case_sensitive 1')",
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
            *(position, f"{body}\n"),
        )


def containing(text: str, *, is_shared: bool) -> tuple[str, list[object]]:
    """Return an SQL condition on `runs` that holds for those with this text, and its values."""
    text = folded(text)
    find = "strpos" if is_shared else "instr"
    exact = f"EXISTS (SELECT 1 FROM texts WHERE texts.position = runs.position AND {find}(body, ?) > 0)"
    trigrams = list(dict.fromkeys(text[start : start + 3] for start in range(len(text) - 2)))
    if is_shared or not trigrams:
        return exact, [text]
    every = " ".join('"{}"'.format(each.replace('"', '""')) for each in trigrams[:_QUERIED_TRIGRAMS])
    return f"position IN (SELECT rowid FROM trigrams WHERE trigrams MATCH ?) AND {exact}", [every, text]
