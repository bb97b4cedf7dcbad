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
from retinue.services.context.callers import require_outside_run
from retinue.services.team.delivery import transitions
from retinue.services.team.delivery.absence import mark_offline
from retinue.services.team.hosts import host_named, locate
from retinue.services.team.membership.members import (
    ProfileChanges,
    after_change,
    checked_name,
    claim_name,
    holder_of,
)
from retinue.services.team.presence import check_presences
from retinue.system.process_info import lineage, status_of


class HostedPane(NamedTuple):
    """A pane, with the name of its host."""

    host: str
    pane: Pane


def caller_pane(app: AppContext, other_pane: str | None = None) -> HostedPane:
    """Return the caller's pane, or `other_pane` on the same server.

    Environment variables only suggest the caller's pane. Its process ancestry decides.
    """
    if not (claim := locate(app)):
        raise UsageError("no_pane", "This is not a tmux pane.", "Start `tmux`, and run it in there.")
    host, place = claim
    panes = host_named(app, host).list(place.server)
    if other_pane is not None:
        if not (named := [pane for pane in panes if other_pane in (pane.place.pane, pane.label)]):
            raise NotFoundError(
                "pane_not_found", f"There is no pane `{other_pane}`.", "Give an id such as %3."
            )
        return HostedPane(host, named[0])
    ancestors = {each.process.pid for each in lineage()}
    if not (own := [pane for pane in panes if pane.pid in ancestors]):
        message = f"The variables name pane {place.pane}, and this process is not inside it."
        raise UsageError("no_pane", message, "Run it in the pane itself, outside any sandbox.")
    return HostedPane(host, own[0])


def require_vacant(app: AppContext, hosted: HostedPane) -> None:
    """Raise if the pane is bound to a member that may still be online."""
    occupants = [one for one in team.members(app.reader) if one.seat and one.seat.place == hosted.pane.place]
    for member, check in zip(occupants, check_presences(app, occupants), strict=True):
        if check.presence is not Presence.OFFLINE:
            hint = "Use another pane, or `retinue team rename` or `retinue team remove`."
            raise ConflictError("pane_taken", f"This pane belongs to `{member.name}`.", hint)


def prepare_member(
    app: AppContext, name: str, traits: ProfileChanges
) -> tuple[TeamMember, TeamMember | None]:
    """Return the member that would take `name`, and the name's current holder.

    A saved member keeps its identity. Otherwise the member is new.
    """
    require_outside_run(app, "change the team")
    name = checked_name(app, name)
    former = holder_of(app, name)
    if former and former.saved:
        return traits.apply_to(app, former), former
    member = TeamMember(id=str(uuid4()), name=name, folder="", since=datetime.now(UTC))
    return traits.apply_to(app, member), former


def bind_to_pane(
    app: AppContext,
    member: TeamMember,
    former: TeamMember | None,
    hosted: HostedPane,
    *,
    is_adopted: bool,
    resumes: bool = False,
) -> TeamMember:
    """Bind a member to a pane, and save it.

    A launched member is bound to this process, which is about to become its agent.
    """
    ledger, pane = app.ledger, hosted.pane
    root = status_of(pane.pid)
    own = status_of(pane.pid if is_adopted else os.getpid())
    if not (root and own):
        raise ConflictError("pane_hidden", f"The process of pane {pane.label} cannot be seen from here.")
    binding = PaneBinding(
        host=hosted.host,
        place=pane.place,
        incarnation=pane.incarnation,
        marker=os.urandom(8).hex(),
        root=root.process,
        process=own.process,
        taken=datetime.now(UTC),
        is_adopted=is_adopted,
        secret_names=None if is_adopted else app.secrets.names,
    )
    host_named(app, hosted.host).mark(pane, binding.marker)
    with ledger.change():
        senders = claim_name(app, member.name, former, member)
        member = team.save(ledger, replace(mark_offline(ledger, member, ""), seat=binding, has_left=False))
        if not resumes:
            team.unbind(ledger, member.id)
        for run in team.open_requests(ledger, member.id, Stage.READ):
            if resumes and run.reason is Reason.INTERRUPTED:
                transitions.reopen(ledger, run, Stage.READ, f"{member.name} is back, and is reminded of it.")
    after_change(app, [*senders, member.id])
    return member


def adopt(app: AppContext, name: str, traits: ProfileChanges, pane: str | None) -> TeamMember:
    """Make the agent that already runs in a pane a member."""
    member, former = prepare_member(app, name, traits)
    hosted = caller_pane(app, pane)
    require_vacant(app, hosted)
    member = replace(
        member, provider=None, arguments=(), folder=require_utf8(hosted.pane.folder, "folder"), branch=None
    )
    return bind_to_pane(app, member, former, hosted, is_adopted=True)


def require_utf8(text: str, noun: str) -> str:
    """Return `text`, or raise if it is not valid UTF-8."""
    if text.encode(errors="replace").decode() != text:
        raise UsageError("bad_usage", f"The {noun} {text!a} is not UTF-8, so it cannot be recorded.")
    return text
