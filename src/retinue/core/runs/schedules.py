"""A request that is queued again and again."""

from datetime import datetime

from msgspec import Struct

from retinue.core.permissions.policy import Policy
from retinue.core.runs.budget import Budget


class ScheduledRequest(Struct, frozen=True, kw_only=True):
    """What `ask` would be given."""

    agent: str
    prompt: str
    model: str | None = None
    allow: tuple[str, ...] = ()
    apis: tuple[str, ...] = ()
    budget: Budget = Budget()
    unattended: bool = False
    worktree: bool = False


class Upstream(Struct, frozen=True):
    """A workspace as any host can fetch it."""

    url: str
    branch: str
    prefix: str


class Schedule(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    workspace: str
    cron: str
    timezone: str
    order: ScheduledRequest
    due: datetime | None
    """The first occurrence that has not fired. None where there will be no more."""
    upstream: Upstream | None = None
    """In a cluster, each occurrence starts from this branch's tip."""
    policy: Policy | None = None
    """In a cluster, its author's. The host that fires it knows only its own."""
    last_run: str | None = None
    error: str | None = None
    """Why the latest occurrence made no run."""
