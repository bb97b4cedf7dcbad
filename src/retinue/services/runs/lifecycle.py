"""What a host can do with a run. Each function checks the caller, then leaves the rest to the run's kind."""

from collections.abc import Sequence

from retinue.core.errors import UsageError
from retinue.core.permissions.approvals import Approval, Verdict
from retinue.core.ports.tools import Tool
from retinue.core.runs.events import SteerRequested
from retinue.core.runs.run import Run, State
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.context.callers import require_outside_run, require_person
from retinue.services.context.texts import checked_message, checked_text
from retinue.services.runs.creation import draft_run
from retinue.services.runs.handover import fallbacks_of
from retinue.services.runs.interface import Admission, ClaimedRun
from retinue.services.runs.registry import kind_for, kind_of


def admit(app: AppContext, request: RunRequest) -> Admission:
    """Check a request and work out its spec, or refuse it. Nothing is recorded or started."""
    return kind_for(app, request).admit(app, request)


def preview(app: AppContext, request: RunRequest, prompt: str) -> bytes:
    """Return the first request that a run would send to its model. It needs no key."""
    return kind_for(app, request).preview(app, request, app.secrets.hide(prompt))


def submit(app: AppContext, admission: Admission, prompt: str, *, key: str | None = None) -> ClaimedRun | Run:
    """Commit a new run. With a `key` that was used for the same request, return that earlier run."""
    prompt = checked_text(app, prompt)
    if admission.request.parent is None:
        require_outside_run(app, "start a run that is not its child")
    return admission.kind.submit(app, admission, draft_run(app, admission, prompt, key))


def resume(app: AppContext, run: Run, tools: Sequence[Tool] = ()) -> ClaimedRun | Run:
    """Continue an interrupted run, repeating nothing. A completed run is returned as it is."""
    require_outside_run(app, "resume a run")
    if run.state is State.COMPLETED:
        return run
    return kind_of(app, run).resume(app, run, tools)


async def cancel(app: AppContext, run: Run) -> Run:
    """Stop a run and return it. If its owner does not respond in time, the request stays on record."""
    require_outside_run(app, "cancel a run this way")
    if run.state is State.CANCELLED:
        return run
    return await kind_of(app, run).cancel(app, run)


def reconcile(
    app: AppContext, run: Run, *, happened: bool, message: str | None, tools: Sequence[Tool] = ()
) -> ClaimedRun | Run:
    """Record what a person found out about the effect that is in doubt, and continue the run."""
    require_outside_run(app, "reconcile a run")
    message = checked_message(app, message)
    return kind_of(app, run).reconcile(app, run, happened=happened, message=message, tools=tools)


def answer(app: AppContext, run: Run, text: str, tools: Sequence[Tool] = ()) -> ClaimedRun | Run:
    """Record a person's answer to the run's question, and continue the run."""
    require_outside_run(app, "answer a question")
    return kind_of(app, run).answer(app, run, checked_text(app, text), tools)


def decide(
    app: AppContext, approval: Approval, verdict: Verdict, tools: Sequence[Tool] = ()
) -> ClaimedRun | Run:
    """Approve or deny a call, and continue the tree of runs that waits for it."""
    from retinue.services.runs.resumption import apply_verdict

    require_outside_run(app, "approve or deny a call")
    if verdict.approved:
        require_person(app, "approve a call")
    return apply_verdict(app, approval, verdict, tools)


def steer(app: AppContext, run: Run, text: str) -> Run:
    """Record a message for a working agent. Its executor hands it over at the next step."""
    require_outside_run(app, "steer a run")
    run = next((each for each in fallbacks_of(app.reader, run.id) if not each.state.ended), run)
    profile = app.providers.get(run.provider)
    if not (profile and profile.capabilities.steer):
        hint = "Let the run end or cancel it, then use `retinue ask --continue`."
        raise UsageError("unsupported", f"`{run.provider}` cannot be steered while it works.", hint)
    app.ledger.post(run.id, SteerRequested(checked_text(app, text)))
    return app.ledger.run(run.id)
