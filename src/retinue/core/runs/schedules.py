"""Schedules, which queue a request repeatedly."""

from datetime import datetime
from typing import Any

from msgspec import Struct

from retinue.core.permissions.policy import Policy
from retinue.core.runs.budget import Budget


class ScheduledTask(Struct, frozen=True, kw_only=True):
    """The options of `task` that make a schedule's request a task, or a plan."""

    checks: tuple[str, ...] = ()
    attempts: int | None = None
    review: str | None = None
    base: str | None = None
    best_of: int | None = None
    land: bool = False
    plan: str | None = None
    """The folder of tasks, from the workspace's root. It is read at each occurrence."""
    jobs: int | None = None


class ScheduledRequest(Struct, frozen=True, kw_only=True):
    """The request that a schedule queues, with the options that `ask` takes."""

    agent: str
    prompt: str
    model: str | None = None
    fallback: str | None = None
    allow: tuple[str, ...] = ()
    apis: tuple[str, ...] = ()
    budget: Budget = Budget()
    unattended: bool = False
    worktree: bool = False
    schema: dict[str, Any] | None = None
    task: ScheduledTask | None = None


class Upstream(Struct, frozen=True):
    """The repository, branch and folder from which any host can fetch a workspace."""

    url: str
    branch: str
    prefix: str


class Schedule(Struct, frozen=True, kw_only=True):
    """A request that is queued at each occurrence of a cron expression."""

    id: str
    name: str
    workspace: str
    cron: str
    timezone: str
    order: ScheduledRequest
    due: datetime | None
    """The first occurrence that has not fired, or None if there will be no more."""
    upstream: Upstream | None = None
    """The branch from whose tip each occurrence starts, in a cluster."""
    policy: Policy | None = None
    """The author's policy, in a cluster. The host that fires the schedule knows only its own."""
    last_run: str | None = None
    error: str | None = None
    """The reason why the latest occurrence made no run."""
    planned: datetime | None = None
    """What the clock said when `due` was worked out. An earlier time shows that it has been set back."""
    handled: tuple[tuple[datetime, datetime], ...] = ()
    """The spans of time whose occurrences have fired or been skipped, in order."""
