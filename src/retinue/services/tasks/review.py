"""Asking a read-only agent for a typed answer about a task's work."""

from collections.abc import Iterable
from typing import Any

from msgspec import Struct

from retinue.core.permissions.policy import Decision, PolicySettings
from retinue.core.runs.budget import Budget
from retinue.services.admission.agents import AgentRegistry
from retinue.services.admission.request import RunRequest
from retinue.services.context.app import AppContext
from retinue.services.context.trust import is_trusted

_FINDING = {
    "type": "object",
    "properties": {
        "path": {"type": "string"},
        "line": {"type": ["integer", "null"]},
        "text": {"type": "string", "description": "What is wrong, and how to fix it."},
    },
    "required": ["text"],
}
VERDICT = {
    "type": "object",
    "properties": {
        "verdict": {"enum": ["approve", "reject"]},
        "summary": {"type": "string", "description": "One sentence."},
        "findings": {"type": "array", "items": _FINDING, "maxItems": 50},
        "accepts_flags": {"type": "boolean"},
    },
    "required": ["verdict"],
}


class Choice(Struct, frozen=True):
    candidate: int
    reason: str = ""


def choice_schema(count: int) -> dict[str, Any]:
    fields = {"candidate": {"enum": list(range(1, count + 1))}, "reason": {"type": "string"}}
    return {"type": "object", "properties": fields, "required": ["candidate"]}


def is_confined(app: AppContext, agents: Iterable[str]) -> bool:
    """Return whether the commands of all these agents run in a sandbox."""
    granted = app.config.confinement(app.workspace)
    if not granted.enabled and is_trusted(app, app.workspace):
        return False
    unconfined = {name for name, profile in app.providers.items() if profile.settings.confine is False}
    if not unconfined:
        return True
    registry = AgentRegistry(app, app.workspace, with_team=False)
    return unconfined.isdisjoint(registry.load(registry.find(name)).settings.provider for name in agents)


def reviewer_request(app: AppContext, agent: str, schema: dict[str, Any], budget: Budget) -> RunRequest:
    """Only a sandbox can keep a reviewer's commands from writing."""
    deny = Decision.DENY
    policy = PolicySettings(
        write=deny, external=deny, delegate=deny, exec=None if is_confined(app, [agent]) else deny
    )
    return RunRequest(agent=agent, schema=schema, policy=policy, budget=budget)
