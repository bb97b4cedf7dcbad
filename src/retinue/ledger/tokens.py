"""The server's tokens, by the hash of their secret. Call each function that writes within a change."""

import msgspec

from retinue.core.tokens import Token
from retinue.ledger.reader import LedgerReader
from retinue.ledger.writer import Ledger


def tokens(ledger: LedgerReader) -> list[Token]:
    """Return all tokens, oldest first."""
    return sorted(_tokens(ledger, ""), key=lambda token: token.created)


def with_digest(ledger: LedgerReader, digest: str) -> Token | None:
    return next(iter(_tokens(ledger, "WHERE digest = ?", digest)), None)


def save(ledger: Ledger, token: Token, digest: str) -> None:
    body = msgspec.json.encode(token).decode()
    ledger.execute("INSERT INTO tokens VALUES (?, ?, ?, ?)", token.id, digest, token.parent, body)


def delete(ledger: Ledger, identifier: str, *, with_sessions: bool) -> None:
    ledger.execute("DELETE FROM tokens WHERE id = ?", identifier)
    if with_sessions:
        ledger.execute("DELETE FROM tokens WHERE parent = ?", identifier)


def _tokens(ledger: LedgerReader, clause: str, *values: object) -> list[Token]:
    rows = ledger.execute(f"SELECT body FROM tokens {clause}", *values)
    return [msgspec.json.decode(row[0], type=Token) for row in rows]
