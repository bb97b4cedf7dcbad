"""Which member a caller is: the one whose process is its nearest ancestor."""

from collections.abc import Iterable

from retinue.core.errors import NotFoundError, UsageError, suggest
from retinue.core.team.members import MEMBER_VARIABLE, TeamMember
from retinue.ledger import team
from retinue.ledger.reader import LedgerReader
from retinue.services.context.app import AppContext
from retinue.system.process_info import ProcessStatus, is_alive, lineage


def member_above(ledger: LedgerReader, line: Iterable[ProcessStatus]) -> TeamMember | None:
    seated = {one.seat.process: one for one in team.members(ledger) if one.seat and not one.has_left}
    return next((seated[each.process] for each in line if each.process in seated), None) if seated else None


def caller(app: AppContext) -> TeamMember | None:
    """None for a person. A member's sandbox hides its ancestors, and must not pass for one."""
    if member := member_above(app.reader, lineage()):
        return member
    claimed = team.member(app.reader, app.environ.get(MEMBER_VARIABLE, "").encode(errors="replace").decode())
    if claimed and claimed.seat and is_alive(claimed.seat.process) is None:
        message = f"This process may belong to `{claimed.name}`, and its sandbox hides whether it does."
        raise UsageError("sandboxed", message, "Use Retinue's MCP tools, which run outside the sandbox.")
    return None


def require_member(app: AppContext) -> TeamMember:
    if member := caller(app):
        return member
    raise NotFoundError(
        "member_not_found", "This is not a member's pane.", "Join with `retinue team name NAME`."
    )


def is_in_a_members_pane(app: AppContext) -> bool:
    """Either sign is enough to deny something."""
    return bool(app.environ.get(MEMBER_VARIABLE) or member_above(app.reader, lineage()))


def find_member(app: AppContext, name: str, *, even_left: bool = False) -> TeamMember:
    if (member := team.named(app.reader, name)) and (even_left or not member.has_left):
        return member
    names = [one.name for one in team.members(app.reader) if not one.has_left]
    hint = suggest(name, names) if names else "Start one with `retinue team launch NAME PROVIDER`."
    if member:
        hint = f"It has left. `retinue team resume {member.name}` brings it back."
    raise NotFoundError("member_not_found", f"There is no member `{name}`.", hint)
