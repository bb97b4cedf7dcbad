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
from retinue.services.context.callers import require_outside_run, require_person

Issued = tuple[Token, str]
"""A new token and its secret, which cannot be retrieved later."""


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
    workspace_ids = None if workspaces is None else tuple(dict.fromkeys(each.id for each in workspaces))
    return _add(app, _new(name, scopes, workspace_ids, days))


def issue_link(app: AppContext) -> Issued:
    """Issue a sign-in link with every scope.

    The person who starts the server has those at a terminal anyway.
    """
    require_person(app, "start the server")
    return _add(app, replace(_new("sign-in link", list(TokenScope), None, limits.LINK_DAYS), kind="link"))


def open_session(app: AppContext, token: Token) -> Issued:
    """Issue a browser's session for a token. It expires with that token, unless the token is a link."""
    session = _new(token.name, token.scopes, token.workspaces, limits.SESSION_DAYS)
    ends = [each for each in (session.expires, token.expires if token.kind != "link" else None) if each]
    return _add(app, replace(session, kind="session", parent=token.parent or token.id, expires=min(ends)))


def close(app: AppContext, token: Token) -> None:
    """Delete a session, or a link without the sessions that were opened with it."""
    with app.ledger.change():
        tokens.delete(app.ledger, token.id, with_sessions=False)


def verify(app: AppContext, secret: str) -> Token | None:
    """Return the unexpired token that has this secret, if there is one."""
    token = tokens.with_digest(app.reader, _hashed(secret))
    return token if token and not _has_expired(token) else None


def valid_tokens(app: AppContext) -> list[Token]:
    return [token for token in tokens.tokens(app.reader) if not _has_expired(token)]


def revoke(app: AppContext, reference: str) -> str:
    """Delete the tokens with this name, or the one with this id prefix, and their sessions.

    Return the name.
    """
    require_outside_run(app, "revoke a token")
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
        scopes=tuple(scope for scope in TokenScope if scope is TokenScope.READ or scope in scopes),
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
        # The token with the most sessions loses one, so that it cannot end the sessions of others.
        counts = Counter(each.parent for each in peers)
        peers.sort(key=lambda each: -counts[each.parent])
        for stale in (*filter(_has_expired, known), *peers[: 1 - limits.TOKENS]):
            tokens.delete(ledger, stale.id, with_sessions=False)
        tokens.save(ledger, token, _hashed(secret))
    return token, secret


def _hashed(secret: str) -> str:
    """Hash a secret. It is random, so a slow hash would add nothing."""
    return digest(secret.encode(errors="replace"))


def _has_expired(token: Token) -> bool:
    return bool(token.expires and token.expires <= datetime.now(UTC))
