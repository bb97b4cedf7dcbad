"""Checking that a provider can do what a run needs, before anything starts."""

from collections.abc import Sequence

from retinue.core.errors import UsageError
from retinue.core.ports.drivers import Driver
from retinue.core.ports.providers import PROGRAM_CAPABILITIES, Profile
from retinue.core.ports.readiness import execution_blockers
from retinue.core.runs.budget import Budget
from retinue.core.runs.run import Run, short
from retinue.core.runs.spec import RunSpec
from retinue.drivers.registry import DIRECT


def require_route(provider: str, driver: Driver) -> None:
    """Refuse a provider whose program is not installed, or which has no way to reach a model."""
    for blocker in execution_blockers(provider, driver.evidence()):
        code = "provider_missing" if blocker.condition == "installed" else "provider_unavailable"
        raise UsageError(code, blocker.detail, blocker.hint)


def require_capable(profile: Profile, spec: RunSpec, continues: Run | None) -> None:
    """Refuse a provider that cannot start or continue the conversation, or cannot enforce its denials."""
    can = profile.capabilities
    if continues and continues.provider == DIRECT:
        message = f"Run {short(continues.id)} ({continues.agent}) is not a conversation."
        raise UsageError("other_provider", message, "Continue a child of it, or leave out --continue.")
    if continues and continues.provider != profile.id:
        message = (
            f"Run {short(continues.id)} used `{continues.provider}`, so `{profile.id}` cannot continue it."
        )
        raise UsageError("other_provider", message, f"Ask `{continues.agent}`, or start a new conversation.")
    if not (can.continues if continues else can.create):
        message = f"`{profile.id}` cannot {'continue' if continues else 'start'} a conversation."
        raise UsageError("unsupported", message, "Ask it without --continue." if continues else None)
    if not can.asks and spec.policy.denies_any_of(PROGRAM_CAPABILITIES if can.observe else profile.needs):
        message = f"`{profile.id}` is not known to ask before it acts, so denials cannot be kept."
        hint = "if it always asks, say `asks = true`" if can.observe else "list its `capabilities`"
        raise UsageError("policy_unenforceable", message, f"In [providers.{profile.id}], {hint}.")


def require_measurable(profile: Profile, driver: Driver, budgets: Sequence[Budget]) -> None:
    """Refuse a budget that the provider cannot measure. `budgets` is the run's own, then its ancestors'."""
    stated = {
        *budgets[0].stated,
        *(name for budget in budgets for name in budget.stated if name != "context"),
    }
    for limit in sorted(stated):
        if limit not in profile.capabilities.enforceable:
            message = f"{profile.title} does not report what a `{limit}` budget needs, so it cannot be kept."
            hint = f"It can be held to: {', '.join(sorted(profile.capabilities.enforceable))}."
            raise UsageError("budget_unmeasurable", message, hint)
        if not driver.measures(limit):
            message = f"No price is known for `{driver.model}`, so a cost budget cannot be kept."
            hint = "Give it a `price` in a [models.NAME] table of config.toml, or budget tokens instead."
            raise UsageError("budget_unmeasurable", message, hint)
