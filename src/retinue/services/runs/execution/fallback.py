"""Performing a run with its driver, and going on with its fallback if its vendor is unavailable."""

from datetime import UTC, datetime

import msgspec

from retinue.core.ports.drivers import Driver
from retinue.core.runs.events import FellBack
from retinue.core.runs.run import AGENT, Reason, State, Stop, short
from retinue.services.admission.fallback import is_agent
from retinue.services.admission.request import RunRequest
from retinue.services.context import children
from retinue.services.context.journal import FALLBACK_STEP, STEP
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.steps import Steps
from retinue.services.runs.handover import brief_for_fallback

_NEVER = datetime.max.replace(tzinfo=UTC)


async def perform(ctx: LiveRunContext, driver: Driver) -> str:
    """Return the run's answer, or raise `Stop`. A refused key fails only a run that someone waits for."""
    try:
        if ctx.spec.fallback and ctx.journal.run.kind == AGENT:
            return await _with_fallback(ctx, driver, ctx.spec.fallback)
        return await driver.perform(ctx)
    except Stop as stop:
        root = ctx.journal.ancestry[-1].run
        if stop.hold and (root.queued or root.is_task):
            stop.reason = Reason.INTERRUPTED
        raise


async def _with_fallback(ctx: LiveRunContext, driver: Driver, fallback: str) -> str:
    journal = ctx.journal
    # The run's own agent knows nothing of what another has done since, so that one finishes.
    key = children.key_of(journal.run, STEP + FALLBACK_STEP)
    if any((child.key or "").startswith(key) for child in journal.app.ledger.children(ctx.run)):
        return await _hand_over(ctx, fallback)
    try:
        return await driver.perform(ctx)
    except Stop as stop:
        if not (stop.hold and stop.hold.is_vendors):
            raise
        first = stop
    ctx.record(FellBack(fallback, ctx.hide_secrets(first.detail or "")))
    if is_agent(journal.app.at(journal.workspace), fallback):
        return await _hand_over(ctx, fallback)
    other = driver.with_model(fallback)
    try:
        return await other.perform(ctx)
    except Stop as second:
        if not second.hold:
            raise
        raise min(first, second, key=_end_of_hold) from None
    finally:
        await other.close()


async def _hand_over(ctx: LiveRunContext, agent: str) -> str:
    spec = ctx.spec
    schema = msgspec.json.decode(spec.schema) if spec.schema else None
    request = RunRequest(agent=agent, apis=[api.name for api in spec.apis], budget=spec.budget, schema=schema)
    result = await Steps(ctx.journal.app.ledger, ctx).gated(
        FALLBACK_STEP, lambda call: ctx.start_child(call, request, brief_for_fallback(ctx.history()))
    )
    if not (child := children.child_of(ctx.journal, result.call)):
        raise Stop(Reason.CALL_FAILED, f"Its fallback `{agent}` could not be asked. {result.text}")
    if child.state is not State.COMPLETED:
        detail = f"Run {short(child.id)} of its fallback `{agent}` is {child.state}. {child.detail or ''}"
        raise Stop(child.reason or Reason.CANCELLED, detail.strip(), child.output)
    return child.output or ""


def _end_of_hold(stop: Stop) -> tuple[bool, datetime]:
    assert stop.hold
    return stop.hold.needs_person, stop.hold.until or _NEVER
