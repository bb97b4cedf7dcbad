"""Finding which member a caller is: the one whose process is the caller's nearest ancestor."""

from collections.abc import Iterable

from retinue.core.errors import NotFoundError, UsageError, suggest
from retinue.core.team.members import MEMBER_VARIABLE, TeamMember
from retinue.ledger import team
from retinue.ledger.reader import LedgerReader
from retinue.services.context.app import AppContext
from retinue.system.process_info import ProcessStatus, is_alive, lineage


def member_above(ledger: LedgerReader, ancestors: Iterable[ProcessStatus]) -> TeamMember | None:
    """Return the member whose process comes first in a list of ancestors."""
    by_process = {one.seat.process: one for one in team.members(ledger) if one.seat and not one.has_left}
    if not by_process:  # Reading the ancestors is slow.
        return None
    return next((by_process[each.process] for each in ancestors if each.process in by_process), None)


def caller(app: AppContext) -> TeamMember | None:
    """Return the member that this process belongs to, or None for a person.

    A member's sandbox can hide its ancestors. That is an error, so that it cannot pass for a person.
    """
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
    """Return whether the environment or an ancestor suggests a member. Use this only to deny something."""
    return bool(app.environ.get(MEMBER_VARIABLE) or member_above(app.reader, lineage()))


def find_member(app: AppContext, name: str, *, even_left: bool = False) -> TeamMember:
    if (member := team.named(app.reader, name)) and (even_left or not member.has_left):
        return member
    names = [one.name for one in team.members(app.reader) if not one.has_left]
    hint = suggest(name, names) if names else "Start one with `retinue team launch NAME PROVIDER`."
    if member:
        hint = f"It has left. `retinue team resume {member.name}` brings it back."
    raise NotFoundError("member_not_found", f"There is no member `{name}`.", hint)
