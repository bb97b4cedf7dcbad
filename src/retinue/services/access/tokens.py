"""Issuing, checking and revoking the server's tokens."""

import os
import secrets
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from msgspec.structs import replace

from retinue.config.workspace import Workspace
from retinue.core import limits
from retinue.core.digests import digest
from retinue.core.errors import ConflictError, NotFoundError, UsageError
from retinue.core.tokens import Token, TokenScope
from retinue.ledger import tokens
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider, require_person

Issued = tuple[Token, str]
"""With its secret, which is never seen again."""


def issue(
    app: AppContext,
    name: str,
    scopes: Sequence[TokenScope],
    workspaces: Sequence[Workspace] | None,
    days: float | None,
) -> Issued:
    require_person(app, "create a token")
    if not (name.strip() and name.isprintable() and len(name) <= limits.NAME_CHARACTERS):
        message = f"A token's name is one line of up to {limits.NAME_CHARACTERS} characters."
        raise UsageError("bad_name", message)
    with app.ledger.change():
        for workspace in workspaces or ():
            app.ledger.add_workspace(workspace.id, workspace.root)
    reach = None if workspaces is None else tuple(dict.fromkeys(each.id for each in workspaces))
    return _add(app, _new(name, scopes, reach, days))


def issue_link(app: AppContext) -> Issued:
    """For whoever started the server, who can do all of it at a terminal anyway."""
    require_person(app, "start the server")
    return _add(app, replace(_new("sign-in link", list(TokenScope), None, limits.LINK_DAYS), kind="link"))


def open_session(app: AppContext, token: Token) -> Issued:
    """A browser gets a secret of its own. It outlasts a link, and no other token."""
    session = _new(token.name, token.scopes, token.workspaces, limits.SESSION_DAYS)
    ends = [each for each in (session.expires, token.expires if token.kind != "link" else None) if each]
    return _add(app, replace(session, kind="session", parent=token.parent or token.id, expires=min(ends)))


def close(app: AppContext, token: Token) -> None:
    """End a session, or a link without the sessions that came by it."""
    with app.ledger.change():
        tokens.delete(app.ledger, token.id, with_sessions=False)


def verify(app: AppContext, secret: str) -> Token | None:
    token = tokens.with_digest(app.reader, _hashed(secret))
    return token if token and not _has_expired(token) else None


def valid_tokens(app: AppContext) -> list[Token]:
    return [token for token in tokens.tokens(app.reader) if not _has_expired(token)]


def revoke(app: AppContext, reference: str) -> str:
    """By a unique prefix of its id, or all of that name. Their sessions end too. Returns the name."""
    require_outsider(app, "revoke a token")
    known = tokens.tokens(app.reader)
    if not (found := [token for token in known if token.name == reference]):
        found = [token for token in known if reference and token.id.startswith(reference)]
        if len(found) > 1:
            raise UsageError("ambiguous_id", f"Several tokens match `{reference}`.", "Give more of the id.")
    if not found:
        raise NotFoundError("token_not_found", f"No token matches `{reference}`.", "See `retinue tokens`.")
    with app.ledger.change():
        for token in found:
            tokens.delete(app.ledger, token.id, with_sessions=True)
    return found[0].name


def _new(
    name: str, scopes: Sequence[TokenScope], workspaces: tuple[str, ...] | None, days: float | None
) -> Token:
    now = datetime.now(UTC)
    return Token(
        id=os.urandom(8).hex(),
        name=name,
        scopes=tuple(right for right in TokenScope if right is TokenScope.READ or right in scopes),
        workspaces=workspaces,
        created=now,
        expires=now + timedelta(days=days) if days else None,
    )


def _add(app: AppContext, token: Token) -> Issued:
    secret, ledger = f"rt_{secrets.token_urlsafe(32)}", app.ledger
    with ledger.change():
        known = tokens.tokens(ledger)
        peers = [each for each in known if each.kind == token.kind and not _has_expired(each)]
        if token.kind == "token" and any(each.name == token.name for each in peers):
            raise ConflictError(
                "name_taken", f"There is a token `{token.name}`.", "Revoke it, or rename this."
            )
        if token.kind == "token" and len(peers) >= limits.TOKENS:
            raise ConflictError("too_many_tokens", f"There are {limits.TOKENS:,} tokens.", "Revoke some.")
        # Whoever has signed in most often makes room, so that one token cannot end the sessions of others.
        counts = Counter(each.parent for each in peers)
        peers.sort(key=lambda each: -counts[each.parent])
        for stale in (*filter(_has_expired, known), *peers[: 1 - limits.TOKENS]):
            tokens.delete(ledger, stale.id, with_sessions=False)
        tokens.save(ledger, token, _hashed(secret))
    return token, secret


def _hashed(secret: str) -> str:
    """The secret is random, so a slow hash would add nothing."""
    return digest(secret.encode(errors="replace"))


def _has_expired(token: Token) -> bool:
    return bool(token.expires and token.expires <= datetime.now(UTC))
