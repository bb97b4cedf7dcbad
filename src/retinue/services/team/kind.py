"""A request to a member, as a kind of run. It has no executor: it is delivered, and answered in a pane."""

from collections.abc import Sequence

from msgspec.structs import replace

from retinue.core.errors import ConflictError, NotFoundError, UsageError
from retinue.core.ports.tools import Tool
from retinue.core.runs.run import PANE, Run, short
from retinue.core.runs.usage import UNKNOWN_USAGE
from retinue.core.team.members import Presence, TeamMember
from retinue.ledger import team
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.request import RunRequest
from retinue.services.admission.spec import Permissions, build_spec
from retinue.services.context.app import AppContext
from retinue.services.context.identity import caller
from retinue.services.context.journal import Journal
from retinue.services.runs.creation import commit_run, require_same_workspace
from retinue.services.runs.interface import Admission, RunDraft, RunKind
from retinue.services.runs.registry import kind_for
from retinue.services.team import replies
from retinue.services.team.delivery.scheduling import handle_absence, try_deliver
from retinue.system.process_info import is_alive


class PaneAdmission(Admission, frozen=True, kw_only=True):
    member: TeamMember


class PaneKind(RunKind):
    def admit(self, app: AppContext, request: RunRequest) -> Admission:
        agents = AgentRegistry(app, app.workspace)
        member = _recipient(app, agents, request)
        if not member:
            return kind_for(app, request, with_team=False).admit(app, request)
        _require_no_settings(member, request)
        sender = None if request.parent else caller(app)
        if sender and sender.id == member.id:
            raise UsageError("asks_itself", f"This is the pane of `{member.name}`, which cannot ask itself.")
        # The spec grants nothing, since a member's actions do not pass through the gate.
        spec = build_spec(agents.load(agents.find(member.name)), None, Permissions())
        return PaneAdmission(kind=self, request=request, spec=spec, driver=None, member=member)

    def submit(self, app: AppContext, admission: Admission, draft: RunDraft) -> Run:
        assert isinstance(admission, PaneAdmission)
        if earlier := admission.request.continues:
            app.require_here(earlier)
            require_same_workspace(app, earlier)
        sender = None if draft.run.parent else caller(app)
        run = replace(
            draft.run,
            kind=PANE,
            member=admission.member.id,
            sender=sender.id if sender else None,
            queued=False,
            usage=UNKNOWN_USAGE,
            detail="Delivery has not been tried yet.",
        )
        claim = commit_run(app, admission, run, draft.prompt)
        if isinstance(claim, Run):
            return claim
        claim.release()
        try_deliver(app, admission.member.id)
        return app.ledger.run(run.id)

    def resume(self, app: AppContext, run: Run, tools: Sequence[Tool]) -> Run:
        return replies.resume(app, run)

    async def cancel(self, app: AppContext, run: Run) -> Run:
        return replies.withdraw(app, run)

    def reconcile(
        self, app: AppContext, run: Run, *, happened: bool, message: str | None, tools: Sequence[Tool]
    ) -> Run:
        return replies.reconcile(app, run, happened=happened)

    def answer(self, app: AppContext, run: Run, text: str, tools: Sequence[Tool]) -> Run:
        message = f"Run {short(run.id)} is a request to a member."
        raise ConflictError("no_question", message, f"Use `retinue reply {short(run.id)} TEXT`.")

    def resume_child(self, parent: Journal, child: Run) -> Run:
        return replies.resume(parent.app, child) if child.reason else child

    def cancel_child(self, parent: Journal, child: Run, *, has_parent_ended: bool) -> None:
        replies.cancel(parent.app, child)

    def preview(self, app: AppContext, request: RunRequest, prompt: str) -> bytes:
        if not _recipient(app, AgentRegistry(app, app.workspace), request):
            return kind_for(app, request, with_team=False).preview(app, request, prompt)
        raise UsageError("unsupported", "A member's own program makes its requests to the model.")


def _recipient(app: AppContext, agents: AgentRegistry, request: RunRequest) -> TeamMember | None:
    """Return the member that a request is for, or None if the name means an agent or its member has left."""
    named = agents.member(request.agent)
    if not (earlier := request.continues):
        return named if named and _is_present(app, named) else None
    if not earlier.member and (not named or earlier.agent == request.agent):
        return None  # A conversation does not pass to a member who has since taken its agent's name.
    member = team.member(app.reader, earlier.member or "")
    is_same = member and agents.member(member.name) and (named == member or request.agent == earlier.agent)
    if earlier.member and not (member and _is_present(app, member)):
        message = f"The member that run {short(earlier.id)} asked has left."
        raise NotFoundError("member_not_found", message, "See `retinue team list`.")
    if not is_same:
        message = f"Run {short(earlier.id)} asked `{earlier.agent}`, and a member's conversation is its own."
        raise UsageError("unsupported", message, "Leave out --continue.")
    return member


def _is_present(app: AppContext, member: TeamMember) -> bool:
    """Return whether a member is still in the team. A temporary one may turn out to have left."""
    if member.saved or member.has_left or (member.seat and is_alive(member.seat.process) is not False):
        return not member.has_left
    from retinue.services.team.presence import check_presence

    check = check_presence(app, member)
    return check.presence is Presence.UNKNOWN or not handle_absence(app, member, check).has_left


def _require_no_settings(member: TeamMember, request: RunRequest) -> None:
    flags = {
        "--model": request.model,
        "--fallback": request.fallback,
        "--allow": request.allow,
        "--api": request.apis,
        "--worktree": request.worktree,
        "--unattended": request.unattended,
        "--schema": request.schema is not None,
        "a budget": request.budget.stated,
        "a tool": request.tools,
    }
    if given := [name for name, value in flags.items() if value]:
        message = f"`{member.name}` is a member, and works under its own settings: {given[0]} cannot apply."
        raise UsageError("unsupported", message, "Leave it out. --wait bounds how long you wait.")
