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
from retinue.core.team.members import PANE, Activity, Member, Presence, folded
from retinue.ledger import team
from retinue.services.context.app import Site
from retinue.services.context.callers import require_outsider
from retinue.services.team.delivery import turns
from retinue.services.team.delivery.absence import fail_requests, settle
from retinue.services.team.delivery.scheduling import offer
from retinue.services.team.presence import sight
from retinue.services.team.recovery import snapshots
from retinue.system.process_info import is_alive
from retinue.system.terminal import visible

_LONGEST = {
    "role": limits.ROLE_CHARACTERS,
    "notes": limits.NOTES_CHARACTERS,
    "status": limits.STATUS_CHARACTERS,
}


class Traits(Struct, frozen=True, kw_only=True):
    """None leaves one as it is."""

    role: str | None = None
    notes: str | None = None
    status: str | None = None
    saved: bool | None = None

    def given_to(self, site: Site, member: Member) -> Member:
        stated = {name: value for name, value in asdict(self).items() if value is not None}
        for name in stated.keys() & _LONGEST.keys():
            text = stated[name] = site.secrets.hide(stated[name]).strip()
            if len(text) > _LONGEST[name] or visible(text) != text or ("\n" in text and name != "notes"):
                shape = "plain text" if name == "notes" else "one line of plain text"
                raise UsageError(
                    "bad_usage", f"The {name} must be {shape}, of up to {_LONGEST[name]:,} characters."
                )
        return replace(member, **stated)


def checked_name(site: Site, name: str) -> str:
    """It begins with a letter, so that it cannot be taken for a pane id, a flag or a list."""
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
    files = [file for file in agent_files(site.workspace, site.folders.config) if file.origin != "built-in"]
    taken = dict.fromkeys([*site.providers, PANE], "a provider") | {one.name: str(one.path) for one in files}
    for other, what in taken.items():
        if folded(other) == folded(name):
            raise ConflictError("name_taken", f"`{name}` is the name of {what}.", "Choose another.")
    return name


def holder_of(site: Site, name: str) -> Member | None:
    """Whoever has the name, if it is offline. One that may be there keeps it."""
    if not (member := team.named(site.reader, name)) or member.has_left:
        return member
    if (sighting := sight(site, member)).presence is not Presence.OFFLINE:
        where = f"in pane {sighting.pane.label}." if sighting.pane else f"and may be there. {sighting.why}"
        raise ConflictError("name_taken", f"`{member.name}` is a member, {where}", "Choose another name.")
    return settle(site, member, sighting)


def make_way(site: Site, name: str, former: Member | None, member: Member) -> list[str]:
    """Within a change. `former` is the name's holder as last seen. Returns senders who must be told."""
    ledger, holder = site.ledger, team.named(site.ledger, name)
    if (holder and (holder.id, holder.seat)) != (former and (former.id, former.seat)):
        raise ConflictError("name_taken", f"`{name}` has just been taken by another process.")
    others = [one for one in team.members(ledger) if one.id not in (member.id, holder and holder.id)]
    if len(others) >= limits.MEMBERS:
        if not (left := [one for one in others if one.has_left]):
            message = f"The team has {limits.MEMBERS} members, which is the limit."
            raise ConflictError("team_full", message, "Remove some with `retinue team remove`.")
        _erase(site, min(left, key=lambda one: one.since))
    return _erase(site, holder) if holder and holder.id != member.id else []


def describe(site: Site, member: Member, traits: Traits) -> Member:
    return _changed(site, member, lambda now: traits.given_to(site, now))


def rename(site: Site, member: Member, name: str) -> Member:
    name, senders = checked_name(site, name), list[str]()
    former = member if folded(name) == folded(member.name) else holder_of(site, name)
    if former and former.saved and former.id != member.id:
        raise ConflictError("name_taken", f"`{former.name}` is a saved member.", "Remove it first.")

    def renamed(now: Member) -> Member:
        senders.extend(make_way(site, name, former, now))
        return replace(now, name=name, needs_reminder=True)

    member = _changed(site, member, renamed)
    after_change(site, senders)
    return member


def mark_idle(site: Site, member: Member) -> Member:
    def idle(now: Member) -> Member:
        now = turns.broken_off(site.ledger, now, f"{now.name} was marked idle before it replied.")
        return turns.doing(now, Activity.IDLE, datetime.now(UTC))

    member = _changed(site, member, idle)
    offer(site, member.id)
    return member


def remove(site: Site, member: Member) -> None:
    """Its agent, its pane and its worktree are left alone."""
    require_outsider(site, "change the team")
    with site.ledger.change():
        senders = _erase(site, member)
    after_change(site, senders)


def after_change(site: Site, concerned: Sequence[str]) -> None:
    for identifier in concerned:
        offer(site, identifier)
    snapshots.capture(site)


def folder_of(site: Site, member: Member) -> Path:
    """For the files that its launch needs."""
    return site.folders.state / "members" / member.id


def _changed(site: Site, member: Member, change: Callable[[Member], Member]) -> Member:
    require_outsider(site, "change the team")
    with site.ledger.change():
        if not (now := team.member(site.ledger, member.id)):
            raise NotFoundError("member_not_found", f"`{member.name}` has just been removed.")
        return team.save(site.ledger, change(now))


def _erase(site: Site, member: Member) -> list[str]:
    senders = fail_requests(site.ledger, member, f"{member.name} was removed from the team.")
    team.delete(site.ledger, member.id)
    if not member.seat or is_alive(member.seat.process) is False:  # a running agent still uses those files
        shutil.rmtree(folder_of(site, member), ignore_errors=True)
    return senders
