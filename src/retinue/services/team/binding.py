"""Binding a member to a pane."""

import os
from datetime import UTC, datetime
from typing import NamedTuple
from uuid import uuid4

from msgspec.structs import replace

from retinue.core.errors import ConflictError, NotFoundError, UsageError
from retinue.core.runs.run import Reason
from retinue.core.team.members import PaneBinding, Presence, Stage, TeamMember
from retinue.core.team.panes import Pane
from retinue.ledger import team
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outsider
from retinue.services.team.delivery import transitions
from retinue.services.team.delivery.absence import vacated
from retinue.services.team.hosts import host_named, locate
from retinue.services.team.members import Traits, after_change, checked_name, holder_of, make_way
from retinue.services.team.presence import sight_all
from retinue.system.process_info import lineage, status_of


class Spot(NamedTuple):
    host: str
    pane: Pane


def own_spot(app: AppContext, other_pane: str | None = None) -> Spot:
    """The caller's pane, which its variables only suggest, or another one of that server."""
    if not (claim := locate(app)):
        raise UsageError("no_pane", "This is not a tmux pane.", "Start `tmux`, and run it in there.")
    host, place = claim
    panes = host_named(app, host).list(place.server)
    if other_pane is not None:
        if not (named := [pane for pane in panes if other_pane in (pane.place.pane, pane.label)]):
            raise NotFoundError(
                "pane_not_found", f"There is no pane `{other_pane}`.", "Give an id such as %3."
            )
        return Spot(host, named[0])
    above = {each.process.pid for each in lineage()}
    if not (own := [pane for pane in panes if pane.pid in above]):
        message = f"The variables name pane {place.pane}, and this process is not inside it."
        raise UsageError("no_pane", message, "Run it in the pane itself, outside any sandbox.")
    return Spot(host, own[0])


def require_vacant(app: AppContext, spot: Spot) -> None:
    there = [one for one in team.members(app.reader) if one.seat and one.seat.place == spot.pane.place]
    for member, sighting in zip(there, sight_all(app, there), strict=True):
        if sighting.presence is not Presence.OFFLINE:
            hint = "Use another pane, or `retinue team rename` or `retinue team remove`."
            raise ConflictError("pane_taken", f"This pane is that of `{member.name}`.", hint)


def applicant(app: AppContext, name: str, traits: Traits) -> tuple[TeamMember, TeamMember | None]:
    """Who would have the name, and who has it now. A saved member comes back, and anybody else is new."""
    require_outsider(app, "change the team")
    former = holder_of(app, name := checked_name(app, name))
    if former and former.saved:
        return traits.given_to(app, former), former
    member = TeamMember(id=str(uuid4()), name=name, folder="", since=datetime.now(UTC))
    return traits.given_to(app, member), former


def take_seat(
    app: AppContext,
    member: TeamMember,
    former: TeamMember | None,
    spot: Spot,
    *,
    is_adopted: bool,
    resumes: bool = False,
) -> TeamMember:
    """A launched member is this very process, which is about to become its agent."""
    ledger, pane = app.ledger, spot.pane
    root, own = status_of(pane.pid), status_of(pane.pid if is_adopted else os.getpid())
    if not (root and own):
        raise ConflictError("pane_hidden", f"The process of pane {pane.label} cannot be seen from here.")
    seat = PaneBinding(
        host=spot.host,
        place=pane.place,
        incarnation=pane.incarnation,
        marker=os.urandom(8).hex(),
        root=root.process,
        process=own.process,
        taken=datetime.now(UTC),
        is_adopted=is_adopted,
        secret_names=None if is_adopted else app.secrets.names,
    )
    host_named(app, spot.host).mark(pane, seat.marker)
    with ledger.change():
        senders = make_way(app, member.name, former, member)
        member = team.save(ledger, replace(vacated(ledger, member, ""), seat=seat, has_left=False))
        if not resumes:
            team.unbind(ledger, member.id)
        for run in team.open_requests(ledger, member.id, Stage.READ):
            if resumes and run.reason is Reason.INTERRUPTED:
                transitions.reopen(ledger, run, Stage.READ, f"{member.name} is back, and is reminded of it.")
    after_change(app, [*senders, member.id])
    return member


def adopt(app: AppContext, name: str, traits: Traits, pane: str | None) -> TeamMember:
    member, former = applicant(app, name, traits)
    require_vacant(app, spot := own_spot(app, pane))
    member = replace(
        member, provider=None, arguments=(), folder=storable(spot.pane.folder, "folder"), branch=None
    )
    return take_seat(app, member, former, spot, is_adopted=True)


def storable(text: str, noun: str) -> str:
    if text.encode(errors="replace").decode() != text:
        raise UsageError("bad_usage", f"The {noun} {text!a} is not UTF-8, so it cannot be recorded.")
    return text
