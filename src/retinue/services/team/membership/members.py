"""Joining the team, and changing or removing a member."""

import re
import shutil
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from unicodedata import category, normalize

from msgspec import Struct
from msgspec.structs import asdict, replace

from retinue.config.agents import agent_files
from retinue.core import limits
from retinue.core.errors import ConflictError, NotFoundError, UsageError
from retinue.core.runs.run import PANE
from retinue.core.team.members import Activity, Presence, TeamMember, folded
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run
from retinue.services.team.delivery import turns
from retinue.services.team.delivery.absence import fail_requests
from retinue.services.team.delivery.scheduling import handle_absence, try_deliver
from retinue.services.team.presence import check_presence
from retinue.services.team.recovery import snapshots
from retinue.system.process_info import is_alive
from retinue.system.terminal import visible

_MAX_CHARACTERS = {
    "role": limits.ROLE_CHARACTERS,
    "notes": limits.NOTES_CHARACTERS,
    "status": limits.STATUS_CHARACTERS,
}


class ProfileChanges(Struct, frozen=True, kw_only=True):
    """Changes to a member's profile. A field that is None stays as it is."""

    role: str | None = None
    notes: str | None = None
    status: str | None = None
    saved: bool | None = None

    def apply_to(self, app: AppContext, member: TeamMember) -> TeamMember:
        """Validate these changes, and return `member` with them applied."""
        changes = {name: value for name, value in asdict(self).items() if value is not None}
        for name in changes.keys() & _MAX_CHARACTERS.keys():
            text = changes[name] = app.secrets.hide(changes[name]).strip()
            if (
                len(text) > _MAX_CHARACTERS[name]
                or visible(text) != text
                or ("\n" in text and name != "notes")
            ):
                shape = "plain text" if name == "notes" else "one line of plain text"
                raise UsageError(
                    "bad_usage", f"The {name} must be {shape}, of up to {_MAX_CHARACTERS[name]:,} characters."
                )
        return replace(member, **changes)


def checked_name(app: AppContext, name: str) -> str:
    """Normalize and validate a member's name.

    A name begins with a letter, so that it cannot be mistaken for a pane id, a flag or a list.
    """
    name = normalize("NFKC", name)
    if re.match(r"[%@$]\d|.*:\d|\d", name):
        message = f"`{name}` looks like the id of a pane, and a name begins with a letter."
        raise UsageError(
            "bad_name", message, "To adopt another pane, use `retinue team name NAME --pane ID`."
        )
    are_plain = all(each in "-_" or category(each)[0] in "LNM" for each in name)
    if not (name[:1].isalpha() and are_plain and len(name) <= limits.NAME_CHARACTERS):
        hint = f"Use up to {limits.NAME_CHARACTERS} letters, digits, `-` and `_`, beginning with a letter."
        raise UsageError("bad_name", f"{name[:100]!r} cannot be a member's name.", hint)
    files = [file for file in agent_files(app.workspace, app.folders.config) if file.origin != "built-in"]
    taken = dict.fromkeys([*app.providers, PANE], "a provider") | {one.name: str(one.path) for one in files}
    for other, what in taken.items():
        if folded(other) == folded(name):
            raise ConflictError("name_taken", f"`{name}` is the name of {what}.", "Choose another.")
    return name


def holder_of(app: AppContext, name: str) -> TeamMember | None:
    """Return the offline member that has `name`, if any. Raise if its holder may still be online."""
    if not (member := team.named(app.reader, name)) or member.has_left:
        return member
    check = check_presence(app, member)
    if check.presence is not Presence.OFFLINE:
        where = f"in pane {check.pane.label}." if check.pane else f"and may be there. {check.why}"
        raise ConflictError("name_taken", f"`{member.name}` is a member, {where}", "Choose another name.")
    return handle_absence(app, member, check)


def claim_name(app: AppContext, name: str, former: TeamMember | None, member: TeamMember) -> list[str]:
    """Free `name` and a place in the team for `member`, and return the senders who must be notified.

    `former` is the name's holder as last seen. Call this inside a ledger change.
    """
    ledger, holder = app.ledger, team.named(app.ledger, name)
    actual = (holder.id, holder.seat) if holder else None
    expected = (former.id, former.seat) if former else None
    if actual != expected:
        raise ConflictError("name_taken", f"`{name}` has just been taken by another process.")
    replaced = (member.id, holder.id if holder else None)
    others = [one for one in team.members(ledger) if one.id not in replaced]
    if len(others) >= limits.MEMBERS:
        if not (left := [one for one in others if one.has_left]):
            message = f"The team has {limits.MEMBERS} members, which is the limit."
            raise ConflictError("team_full", message, "Remove some with `retinue team remove`.")
        _delete(app, min(left, key=lambda one: one.since))
    return _delete(app, holder) if holder and holder.id != member.id else []


def update_profile(app: AppContext, member: TeamMember, traits: ProfileChanges) -> TeamMember:
    """Update a member's profile."""
    return _update(app, member, lambda current: traits.apply_to(app, current))


def rename(app: AppContext, member: TeamMember, name: str) -> TeamMember:
    name = checked_name(app, name)
    senders: list[str] = []
    former = member if folded(name) == folded(member.name) else holder_of(app, name)
    if former and former.saved and former.id != member.id:
        raise ConflictError("name_taken", f"`{former.name}` is a saved member.", "Remove it first.")

    def renamed(current: TeamMember) -> TeamMember:
        senders.extend(claim_name(app, name, former, current))
        return replace(current, name=name, needs_reminder=True)

    member = _update(app, member, renamed)
    after_change(app, senders)
    return member


def mark_idle(app: AppContext, member: TeamMember) -> TeamMember:
    def idle(current: TeamMember) -> TeamMember:
        current = turns.interrupt(app.ledger, current, f"{current.name} was marked idle before it replied.")
        return turns.with_activity(current, Activity.IDLE, datetime.now(UTC))

    member = _update(app, member, idle)
    try_deliver(app, member.id)
    return member


def remove(app: AppContext, member: TeamMember) -> None:
    """Remove a member from the team. Its agent, its pane and its worktree are left alone."""
    require_outside_run(app, "change the team")
    with app.ledger.change():
        senders = _delete(app, member)
    after_change(app, senders)


def after_change(app: AppContext, affected: Sequence[str]) -> None:
    """Try delivery to the affected members, and take a recovery snapshot."""
    for identifier in affected:
        try_deliver(app, identifier)
    snapshots.capture(app)


def folder_of(app: AppContext, member: TeamMember) -> Path:
    """Return the folder for the files that a member's launch needs."""
    return app.folders.state / "members" / member.id


def _update(app: AppContext, member: TeamMember, change: Callable[[TeamMember], TeamMember]) -> TeamMember:
    require_outside_run(app, "change the team")
    with app.ledger.change():
        if not (current := team.member(app.ledger, member.id)):
            raise NotFoundError("member_not_found", f"`{member.name}` has just been removed.")
        return team.save(app.ledger, change(current))


def _delete(app: AppContext, member: TeamMember) -> list[str]:
    senders = fail_requests(app.ledger, member, f"{member.name} was removed from the team.")
    team.delete(app.ledger, member.id)
    if not member.seat or is_alive(member.seat.process) is False:  # a running agent still uses those files
        shutil.rmtree(folder_of(app, member), ignore_errors=True)
    return senders
