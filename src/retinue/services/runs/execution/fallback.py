"""Performing a run with its driver, and going on with its fallback if its vendor is unavailable."""

import msgspec

from retinue.core.permissions.policy import Decision, PolicySettings
from retinue.core.ports.drivers import Driver
from retinue.core.runs.events import FellBack, Noted, Steered
from retinue.core.runs.holds import soonest_first
from retinue.core.runs.run import AGENT, Reason, State, Stop, short
from retinue.core.runs.spec import RunSpec
from retinue.services.admission.fallback import is_agent
from retinue.services.admission.request import RunRequest
from retinue.services.context import children
from retinue.services.context.journal import FALLBACK_STEP
from retinue.services.runs.execution.context import LiveRunContext
from retinue.services.runs.execution.delegation import ChildWaits
from retinue.services.runs.execution.steps import Steps
from retinue.services.runs.handover import brief_for_fallback, fallbacks_of
from retinue.services.runs.registry import kind_of

_UNUSABLE = (
    Reason.MODEL_ERROR,
    Reason.PROVIDER_ERROR,
    Reason.PROVIDER_OUTDATED,
    Reason.CONTEXT_OVERFLOW,
    Reason.USAGE_UNKNOWN,
    Reason.CALL_FAILED,
)


async def perform(ctx: LiveRunContext, driver: Driver) -> str:
    """Return the run's answer, or raise `Stop`. A refused key fails only a run that someone waits for."""
    try:
        if ctx.spec.fallback and ctx.journal.run.kind == AGENT:
            return await _with_fallback(ctx, driver)
        return await driver.perform(ctx)
    except Stop as stop:
        if stop.hold and ctx.journal.can_wait:
            stop.reason = Reason.INTERRUPTED
        raise


async def _with_fallback(ctx: LiveRunContext, driver: Driver) -> str:
    journal, fallback = ctx.journal, ctx.spec.fallback
    earlier = fallbacks_of(journal.app.ledger, ctx.run)
    # The run's own agent knows nothing of what another has done since, so that one finishes.
    if earlier and (earlier[-1].usage.turns or earlier[-1].usage.tool_calls):
        return await _hand_over(ctx, children.step_of(earlier[-1]))
    try:
        return await driver.perform(ctx)
    except Stop as stop:
        if isinstance(stop, ChildWaits) or not (stop.hold and stop.hold.is_vendors):
            raise
        first, before = stop, ctx.usage
    ctx.record(FellBack(fallback, ctx.hide_secrets(first.detail or "")))
    is_child = is_agent(journal.app.at(journal.workspace), fallback)
    try:
        if is_child:
            return await _hand_over(ctx, f"{FALLBACK_STEP}-{journal.last_seq}")
        return await _perform_once(ctx, driver.with_model(fallback))
    except Stop as second:
        has_worked = (ctx.usage.turns, ctx.usage.tool_calls) != (before.turns, before.tool_calls)
        if (is_child and has_worked) or not (second.hold or (second.reason in _UNUSABLE and not has_worked)):
            raise
        for child in children.unended(journal.app, ctx.run) if is_child else ():
            kind_of(journal.app, child).cancel_child(journal, child, has_parent_ended=True)
        ctx.record(Noted(ctx.hide_secrets(f"Its fallback `{fallback}` is unavailable too. {second.detail}")))
        raise min(first, second, key=lambda stop: soonest_first(stop.hold)) from None


async def _perform_once(ctx: LiveRunContext, driver: Driver) -> str:
    try:
        return await driver.perform(ctx)
    finally:
        await driver.close()


async def _hand_over(ctx: LiveRunContext, step: str) -> str:
    spec, journal = ctx.spec, ctx.journal
    request = RunRequest(
        agent=spec.fallback,
        apis=[api.name for api in spec.apis],
        budget=spec.budget,
        policy=_limits_of_tools(spec),
        schema=msgspec.json.decode(spec.schema) if spec.schema else None,
    )
    brief = brief_for_fallback(journal.app.ledger, journal.run, spec.definition.prompt)
    ctx.record(*map(Steered, ctx.steering()))
    result = await Steps(journal.app.ledger, ctx).gated(
        step, lambda call: ctx.start_child(call, request, brief)
    )
    if not (child := children.child_of(journal, result.call)):
        raise Stop(Reason.CALL_FAILED, f"Its fallback `{spec.fallback}` could not be asked. {result.text}")
    if child.state is not State.COMPLETED:
        detail = (
            f"Run {short(child.id)} of its fallback `{spec.fallback}` is {child.state}. {child.detail or ''}"
        )
        raise Stop(child.reason or Reason.CANCELLED, detail.strip(), child.output)
    return child.output or ""


def _limits_of_tools(spec: RunSpec) -> PolicySettings:
    """Return the denials that keep another agent to what this one's tools can do."""
    if (tools := spec.definition.settings.tools) is None or "exec" in tools:
        return PolicySettings()
    can_write = not {"write", "edit", "generate"}.isdisjoint(tools)
    return PolicySettings(exec=Decision.DENY, write=None if can_write else Decision.DENY)
