"""Checking a run's fallback when the run is asked for, since nobody is there when it is needed."""

from difflib import get_close_matches

from retinue.core.errors import UsageError
from retinue.core.permissions.effects import DELEGATE, Capability, Effect
from retinue.core.permissions.policy import Decision
from retinue.core.ports.drivers import Driver
from retinue.core.runs.spec import RunSpec
from retinue.services.admission.agents import AgentRegistry
from retinue.services.context.app import AppContext


def is_agent(app: AppContext, fallback: str) -> bool:
    """Return whether a fallback names an agent. The user's alias for a model comes first."""
    return fallback not in app.config.models and fallback in _agents(app)


def require_delegation(spec: RunSpec) -> None:
    """Refuse a fallback agent that the run could not hand its work to."""
    if spec.policy.decide(Effect(DELEGATE, "", (Capability.DELEGATE,))) is not Decision.ALLOW:
        message = f"The policy does not allow `delegate`, so `{spec.fallback}` could not take over."
        raise UsageError("denied", message, "Allow it, or name a model as the fallback.")


def fallback_driver(app: AppContext, driver: Driver, model: str) -> Driver:
    """Return the driver for a fallback model. A program takes any name, so a misspelt agent is refused."""
    if model not in app.config.models and (near := get_close_matches(model, _agents(app), 1, 0.75)):
        raise UsageError("bad_usage", f"There is no agent `{model}`.", f"Did you mean `{near[0]}`?")
    return driver.with_model(model)


def _agents(app: AppContext) -> list[str]:
    return list(AgentRegistry(app, app.workspace, with_team=False).files)
