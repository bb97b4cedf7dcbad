"""Members, and the runs that are requests to them. Call each function that writes within a change.

A team belongs to one host, and cannot see another host's team.
"""

from typing import TYPE_CHECKING

import msgspec

from retinue.core.errors import ConflictError, NotFoundError
from retinue.core.limits import OPEN_REQUESTS
from retinue.core.runs.run import Run
from retinue.core.runs.usage import Usage
from retinue.core.team.members import Stage, TeamMember, folded
from retinue.ledger.reader import LedgerReader

if TYPE_CHECKING:
    from retinue.ledger.writer import Ledger

_OPEN = "member IS NOT NULL AND state IN ('queued', 'running', 'waiting')"


def members(ledger: LedgerReader) -> list[TeamMember]:
    """Return the members sorted by name, including those that have left."""
    return _members(ledger, "ORDER BY folded")


def member(ledger: LedgerReader, identifier: str) -> TeamMember | None:
    return next(iter(_members(ledger, "AND id = ?", identifier)), None)


def named(ledger: LedgerReader, name: str) -> TeamMember | None:
    key = folded(name).encode(errors="replace").decode()
    return next(iter(_members(ledger, "AND folded = ?", key)), None)


def save(ledger: "Ledger", saved: TeamMember) -> TeamMember:
    ledger.execute(
        "INSERT INTO members VALUES (?, ?, ?, ?)"
        " ON CONFLICT (id) DO UPDATE SET folded = excluded.folded, body = excluded.body",
        *(saved.id, ledger.host, folded(saved.name), msgspec.json.encode(saved).decode()),
    )
    return saved


def delete(ledger: "Ledger", identifier: str) -> None:
    ledger.execute("DELETE FROM members WHERE id = ?", identifier)
    unbind(ledger, identifier)


def bind(ledger: "Ledger", identifier: str, provider: str, session: str) -> None:
    """Store the provider's session for the member with this id."""
    ledger.execute(
        "INSERT INTO bindings VALUES (?, ?, ?)"
        " ON CONFLICT (conversation) DO UPDATE SET provider = excluded.provider, session = excluded.session",
        *(identifier, provider, session),
    )


def unbind(ledger: "Ledger", identifier: str) -> None:
    ledger.execute("DELETE FROM bindings WHERE conversation = ?", identifier)


def open_requests(
    ledger: LedgerReader, recipient: str | None = None, stage: Stage | None = None
) -> list[Run]:
    """Return this host's requests to members that have not ended, oldest first."""
    wanted = {name: value for name, value in (("member", recipient), ("stage", stage)) if value}
    wanted["host"] = ledger.host
    return ledger.runs_where(" AND ".join([_OPEN, *(f"{name} = ?" for name in wanted)]), *wanted.values())


def untold(ledger: LedgerReader, sender: str) -> list[Run]:
    """Return the member's requests whose end it has not been told of, including those that are open."""
    return ledger.runs_where("sender = ? AND told = 0", sender)


def stage_of(ledger: LedgerReader, run: str) -> Stage:
    return Stage(ledger.execute("SELECT stage FROM runs WHERE id = ?", run)[0][0])


def set_stage(ledger: "Ledger", run: str, stage: Stage) -> None:
    ledger.execute("UPDATE runs SET stage = ? WHERE id = ?", stage, run)


def set_told(ledger: "Ledger", run: str, *, is_told: bool = True) -> None:
    """Record whether a request's sender has been told of its end."""
    ledger.execute("UPDATE runs SET told = ? WHERE id = ?", int(is_told), run)


def set_detail(ledger: "Ledger", run: str, detail: str) -> None:
    ledger.execute("UPDATE runs SET detail = ? WHERE id = ?", detail, run)


def set_reply(ledger: "Ledger", run: str, text: str, usage: Usage) -> None:
    spent = msgspec.json.encode(usage).decode()
    ledger.execute("UPDATE runs SET output = ?, usage = ? WHERE id = ?", text, spent, run)


def require_room(ledger: LedgerReader, identifier: str) -> None:
    """Refuse a new request to a member that has left or has too many open ones."""
    if not (recipient := member(ledger, identifier)) or recipient.has_left:
        raise NotFoundError("member_not_found", "That member has just left.", "See `retinue team list`.")
    count = ledger.execute(f"SELECT COUNT(*) FROM runs WHERE {_OPEN} AND member = ?", identifier)[0][0]
    if count >= OPEN_REQUESTS:
        message = f"`{recipient.name}` has {OPEN_REQUESTS:,} open requests, which is the limit."
        raise ConflictError("inbox_full", message, "See `retinue inbox`, and cancel some.")


def _members(ledger: LedgerReader, clause: str, *values: object) -> list[TeamMember]:
    rows = ledger.execute(f"SELECT body FROM members WHERE host = ? {clause}", ledger.host, *values)
    return [msgspec.json.decode(row[0], type=TeamMember) for row in rows]
